// One node of the picture: what it shows, how much room that takes, and its element.

import { button, classes, h } from "../core/dom.js";
import { columnName, dotted, number } from "../core/words.js";
import { healthMarks, icon, kindOf, withFacts } from "../parts/summaries.js";
import { placed } from "../parts/layout.js";
import { SIDES, rowKey } from "./state.js";

// These agree with graph.css.
const [HEAD, ROW, PADDING] = [52, 24, 6];
const FONTS = { name: "550 13px", column: "550 12.5px", small: "11px", mark: "500 11px" };
const AROUND = { name: 58, toggle: 18, column: 34, marks: 64, mark: 20 };
const [NARROWEST, WIDEST, WIDEST_TYPE] = [168, 640, 110];
const ROWS = 12;
const WITH_COLUMNS = ["dataset", "chart"];

const ruler = document.createElement("canvas").getContext("2d");

/** `joined` names the node's columns at which an edge ends. The result is also a box for `layOut`. */
export function measured(node, joined, view) {
  const summary = view.summary(node);
  const marks = healthMarks(summary).filter(Boolean);
  const hasToggle = summary.exists && WITH_COLUMNS.includes(summary.type);
  const shown = { node, summary, marks, hasToggle, kind: kindLine(summary), ...rowsOf(node, joined, view) };
  const count = shown.rows.length + (shown.rest || shown.isEmpty ? 1 : 0);
  const height = HEAD + (count ? count * ROW + PADDING : 0);
  return { ...shown, width: widthOf(shown), height, port: HEAD / 2 };
}

/** How far below the top of the node a line meets that column. */
export function rowMiddle({ node, rows }, name) {
  const place = rows.findIndex((row) => rowKey(node, row.name) === rowKey(node, name));
  return HEAD + PADDING / 2 + ROW * (place + 0.5);
}

function kindLine(summary) {
  const { removed, exists, deprecated, environment } = summary;
  const note = removed ? "Deleted" : exists ? deprecated && "Deprecated" : "Not ingested";
  const kind = kindOf({ ...summary, environment: environment === "PROD" ? null : environment });
  return withFacts(dotted([note, kind]), summary.qualifiers);
}

/** An open node has its first columns. Those with an edge are always there, even if no schema names them. */
function rowsOf(node, joined, { state, columns }) {
  const known = columns.of(node) ?? [];
  const isOpen = state.open.includes(node.urn) && Boolean(columns.of(node));
  const wanted = new Map(joined.map((name) => [rowKey(node, name), name]));
  const all = known.map((column) => ({ ...column, isJoined: wanted.delete(rowKey(node, column.name)) }));
  const listed = all.filter((column, place) => column.isJoined || (isOpen && place < ROWS));
  const rows = [...listed, ...[...wanted.values()].map((name) => ({ name, isJoined: true }))];
  return { isOpen, rows, rest: isOpen ? known.length - listed.length : 0, isEmpty: isOpen && !rows.length };
}

function widthOf({ summary, kind, hasToggle, rows, marks }) {
  const { fontFamily } = getComputedStyle(document.body);
  function length(text, font) {
    ruler.font = `${FONTS[font]} ${fontFamily}`;
    return ruler.measureText(text.slice(0, 300)).width;
  }
  const row = ({ name, type = "" }) =>
    AROUND.column + length(columnName(name), "column") + Math.min(WIDEST_TYPE, length(type, "small"));
  const wanted = Math.max(
    AROUND.name +
      (hasToggle ? AROUND.toggle : 0) +
      Math.max(length(summary.name, "name"), length(kind, "small")),
    marks.reduce((sum, mark) => sum + AROUND.mark + length(mark.textContent, "mark"), AROUND.marks),
    ...rows.map(row),
  );
  return Math.ceil(Math.min(WIDEST, Math.max(NARROWEST, wanted)));
}

export function nodeElement(shown, box, view) {
  const { node, summary, kind, marks, rows } = shown;
  const { urn } = node;
  const name = h(
    "span",
    { class: classes("name", { "keep-end": /^\S*[./]\S*$/.test(summary.name) }) },
    h("bdi", {}, summary.name),
  );
  const head = button(
    [icon(summary), h("span", { class: "lines" }, name, h("span", { class: "kind" }, kind))],
    (event) => view.press(event, urn),
    {
      class: "head summary",
      title: `${summary.path ?? summary.name}\n${kind}`,
      "aria-label": summary.name,
      "aria-description": [kind, ...marks.map((mark) => mark.textContent)].join(", "),
      "data-key": `node ${urn}`,
      ondblclick: () => view.recentre(urn),
      onkeydown: (event) => view.step(event, urn),
    },
  );
  const toggle = button("", () => view.toggleColumns(urn), {
    class: "toggle",
    title: "Columns",
    "aria-label": `Columns of ${summary.name}`,
    "aria-expanded": String(shown.isOpen),
    "data-key": `columns ${urn}`,
  });
  const looks = {
    centre: node === view.node(view.state.urn),
    ghost: summary.removed || !summary.exists,
    followed: rows.some((row) => row.isJoined),
  };
  return h(
    "div",
    { class: classes("node", looks), "data-urn": urn, style: placed(box) },
    h("div", { class: "title" }, head, shown.hasToggle && toggle),
    marks.length > 0 && h("div", { class: "marks" }, marks),
    columnList(shown, view),
    Object.keys(SIDES).map((side) => node[side].hidden > 0 && handle(node, summary, side, view)),
  );
}

function columnList({ node, rows, rest, isEmpty }, view) {
  if (!rows.length && !isEmpty) return null;
  const { urn } = node;
  const row = ({ name, type, isJoined }) =>
    button(
      [h("span", {}, columnName(name)), h("span", { class: "type" }, type)],
      () => view.pressColumn(node, name),
      {
        class: classes("column", { followed: isJoined }),
        title: columnName(name),
        "aria-label": `Follow ${columnName(name)}`,
        "aria-pressed": String(view.isFollowing(node, name)),
        "data-key": `column ${urn} ${name}`,
      },
    );
  return h(
    "div",
    { class: "columns" },
    rows.map(row),
    rest > 0 &&
      button(`${number(rest)} more…`, () => view.select({ urn, list: "columns" }), { class: "column muted" }),
    isEmpty && h("p", { class: "column muted" }, "No columns are known"),
  );
}

function handle(node, summary, side, view) {
  const { hidden, more } = node[side];
  const label = `${more ? "Over " : ""}${number(hidden)} more ${SIDES[side].word} of ${summary.name}`;
  return button(`${more ? ">" : "+"}${number(hidden)}`, () => view.expand(node, side), {
    class: `handle ${side}`,
    title: label,
    "aria-label": label,
  });
}
