// The columns, as a tree that can be filtered. It draws a hundred rows at a time, however many there are.

import { entityAddress } from "../core/address.js";
import { button, byKey, classes, h, onceShown, refill } from "../core/dom.js";
import { columnName, counted, number } from "../core/words.js";
import { columnEditor } from "../edit/column.js";
import { filterBox, section, withCount } from "../parts/lists.js";
import { banner } from "../parts/states.js";
import { ColumnTree, isOfKey, ownName } from "./column-tree.js";
import { columnDescription, columnLabels } from "./labels.js";
import { mention, mentionName, siblingName } from "./mentions.js";

const STEP = 100;
const WORTH_FILTERING = 12;
const ROWS_ABOVE_MARKED = 5;
const MAX_INDENT = 8;

/** `wanted` names a column to open and mark. */
export function columns(entity, wanted) {
  if (!entity.columns.length) return null;
  const tree = new ColumnTree(entity.columns);
  const marked = wanted && tree.find(wanted);
  const body = h("div", { tabindex: "-1" });
  const status = h("span", { class: "muted", role: "status" });
  const box = filterBox("Filter columns", () => show(0, STEP));
  const foldAll = button("", () => setAllOpen(tree.open.size < tree.structs.length), { class: "quiet" });
  let texts, range;

  function matcher() {
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (!words.length) return null;
    texts ??= new Map(entity.columns.map((column) => [column, textOf(column, entity)]));
    return (column) => words.every((word) => texts.get(column).includes(word));
  }

  function show(from, to) {
    range = [from, to];
    const { rows, matching } = tree.rows(matcher());
    const isFiltered = matching !== undefined;
    const draw = (each) => row(each, entity, each.column === marked, !isFiltered && toggle);
    const more = (label, left, start, end, first) =>
      left > 0 &&
      button(`${label} (${number(left)})`, () => extend(start, end, rows[first]), { class: "more" });
    const earlier = Math.max(0, from - STEP);
    status.textContent = isFiltered
      ? `${number(matching)} of ${counted(entity.columns.length, "column")}`
      : "";
    foldAll.textContent = tree.open.size < tree.structs.length ? "Expand all" : "Collapse all";
    foldAll.hidden = isFiltered || !tree.structs.length;
    refill(
      body,
      more("Show earlier columns", from, earlier, to, earlier),
      rows.length ? sheet(rows.slice(from, to), tree.hasKey, draw) : "No column matches the filter.",
      more("Show more columns", rows.length - to, from, to + STEP, to),
    );
  }

  function extend(from, to, firstNew) {
    show(from, to);
    byKey(body, `column ${firstNew.column.name}`).focus();
  }

  function toggle(name) {
    if (!tree.open.delete(name)) tree.open.add(name);
    const place = tree.rows().rows.findIndex((each) => each.column.name === name);
    show(range[0], Math.max(range[1], place + STEP / 2));
  }

  function setAllOpen(isOpen) {
    tree.open = new Set(isOpen ? tree.structs : []);
    show(0, STEP);
  }

  if (marked) tree.reveal(marked);
  const place = tree.rows().rows.findIndex((each) => each.column === marked);
  const start = place < STEP ? 0 : place - ROWS_ABOVE_MARKED;
  show(start, start + STEP);
  if (marked)
    onceShown(body, () => body.querySelector("[aria-current]")?.scrollIntoView({ block: "center" }));
  const hasTools = entity.columns.length > WORTH_FILTERING;
  return section(
    withCount("Columns", number(entity.columns.length)),
    wanted && !marked && banner("", `It has no column “${columnName(wanted)}” now.`),
    hasTools && h("div", { class: "toolbar column-tools" }, box, foldAll, status),
    body,
  );
}

function textOf(column, entity) {
  const labels = (column.labels ?? []).map(({ urn }) => mentionName(urn, entity));
  return [column.name, column.type, column.label, column.description, ...labels].join(" ").toLowerCase();
}

function sheet(rows, hasKey, draw) {
  const heading = (text, attributes) => h("th", { scope: "col", ...attributes }, text);
  const parts = Map.groupBy(rows, (each) => (isOfKey(each.column) ? "Key" : "Value"));
  const part = ([name, some]) =>
    h(
      "tbody",
      {},
      hasKey && h("tr", { class: "part" }, heading(name, { scope: "rowgroup", colspan: 3 })),
      some.map(draw),
    );
  const head = h("thead", {}, h("tr", {}, heading("Name"), heading("Type"), heading("Description")));
  return h("div", { class: "sheet" }, h("table", { class: "column-tree" }, head, [...parts].map(part)));
}

function row({ column, depth, fields, isOpen }, entity, isMarked, toggle) {
  const fold =
    fields > 0 &&
    toggle &&
    button("", () => toggle(column.name), {
      class: "quiet twist",
      "aria-expanded": String(isOpen),
      "aria-label": `${counted(fields, "field")} of ${columnName(column.name)}`,
      "data-key": `fields ${column.name}`,
    });
  const indent = { marginLeft: `${Math.min(depth, MAX_INDENT) * 16}px` };
  const name = h(
    "div",
    { class: "column-name", style: indent },
    fold,
    nameLink(column, entity),
    marks(column),
  );
  const type = h("span", { class: "mono muted clamped", title: column.type }, column.type);
  const nullable = column.nullable && h("span", { class: "kind" }, "nullable");
  const editor = columnEditor(column, entity, holderOf(column, entity));
  return h(
    "tr",
    { class: classes("column-row", { marked: isMarked }), "aria-current": isMarked && "true" },
    h("td", {}, name),
    h("td", {}, h("div", { class: "column-type" }, type, nullable)),
    h("td", {}, columnDescription(column), columnLabels(column, entity), notes(column, entity), editor),
  );
}

/** Gives the sibling that has the column, which is the page's own if it does, and its identity there. */
export function holderOf(column, { urn }) {
  const holders = column.stored_on ?? { [urn]: column.name };
  return urn in holders ? [urn, holders[urn]] : Object.entries(holders)[0];
}

function nameLink(column, entity) {
  const [urn, name] = holderOf(column, entity);
  const href = entityAddress(urn, { tab: "lineage", column: name });
  const attributes = {
    class: "mono",
    href,
    title: "Follow its lineage",
    "data-key": `column ${column.name}`,
  };
  return h("a", attributes, ownName(column));
}

const marks = (column) => [
  column.is_key && !isOfKey(column) && h("span", { class: "badge label" }, "Primary key"),
  column.references && h("span", { class: "badge data" }, "Foreign key"),
  column.is_partition_key && h("span", { class: "badge" }, "Partition key"),
  column.deprecated && h("span", { class: "badge warn" }, "Deprecated"),
];

function notes(column, entity) {
  const note = (...content) => h("p", { class: "kind" }, content);
  const holders = Object.keys(column.stored_on ?? {});
  const isMissingHere = holders.length > 0 && !holders.includes(entity.urn);
  const hasOwnColumns = isMissingHere && entity.urn in (entity.columns[0].stored_on ?? {});
  return [
    column.references?.map((urn) => note("References ", mention(urn, entity))),
    column.reads?.map((urn) => note("From ", mention(urn, entity))),
    hasOwnColumns && note(`Only in the ${siblingName(holders[0], entity)}`),
    column.has_own_page && note(h("a", { href: entityAddress(column.urn) }, "More about this column")),
  ];
}
