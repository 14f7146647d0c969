// Draws the picture: a box for each entity, with its columns if it is open, and a line for each edge.

import { button, classes, h, refill, svg } from "../core/dom.js";
import { columnName, number } from "../core/words.js";
import { icon, kindOf } from "../parts/summaries.js";
import { layOut, placed } from "../parts/layout.js";
import { keyOf } from "./draft.js";
import { SIDES, membersOf } from "./state.js";

// These agree with graph.css.
const [HEAD, ROW, PADDING] = [52, 24, 6];
const [NARROWEST, WIDEST] = [184, 264];
const ROWS = 12;
const WITH_COLUMNS = ["dataset", "chart"];

/** `view` has the state, the picture, the columns that are known, the selection and the actions. */
export function draw(world, view) {
  const { nodes, edges, trail } = view.picture;
  const followed = followedColumns(view);
  const rows = new Map(nodes.map(({ urn }) => [urn, rowsOf(urn, followed.get(urn), view)]));
  const links = trail?.links ?? [];
  const width = widthFor(nodes.map(({ urn }) => view.picture.summaries[urn].name));
  const layout = layOut(
    new Map(nodes.map(({ urn }) => [urn, { width, height: heightOf(rows.get(urn)), port: HEAD / 2 }])),
    [
      ...edges.map(view.ends).map((edge) => [edge.upstream, edge.downstream]),
      ...links.map((link) => [link.upstream[0], link.downstream[0]]),
    ],
    { across: 54, down: 22 },
  );
  const rowMiddle = ([urn, name]) =>
    HEAD + PADDING / 2 + ROW * (rows.get(urn).shown.findIndex((row) => row.name === name) + 0.5);
  const trailLine = ({ upstream, downstream, transformation }) => {
    const d = layout.path(upstream[0], downstream[0], rowMiddle(upstream), rowMiddle(downstream));
    return svg(
      "path",
      { class: "trail", d, "marker-end": "url(#arrow-trail)" },
      transformation && svg("title", {}, transformation),
    );
  };
  const lines = [edges.map((edge) => line(edge, layout, view)), links.map(trailLine)];
  const inReadingOrder = nodes.toSorted(
    (a, b) => layout.box(a.urn).x - layout.box(b.urn).x || layout.box(a.urn).y - layout.box(b.urn).y,
  );
  Object.assign(world.style, { width: `${layout.width}px`, height: `${layout.height}px` });
  world.classList.toggle("following", links.length > 0);
  refill(
    world,
    svg("svg", { class: "lines", "aria-hidden": "true" }, arrowheads(), lines),
    inReadingOrder.map((node) => box(node, rows.get(node.urn), followed.get(node.urn), layout, view)),
  );
  return layout;
}

/** The names of the columns on the trail, by entity. */
function followedColumns({ state, picture }) {
  const followed = new Map();
  const ends = (picture.trail?.links ?? []).flatMap((link) => [link.upstream, link.downstream]);
  if (picture.trail) ends.push([state.column_of ?? state.urn, state.column]);
  for (const [urn, name] of ends) followed.set(urn, (followed.get(urn) ?? new Set()).add(name));
  return followed;
}

/** An open box has its first columns. Those on the trail are always there, even if no schema names them. */
function rowsOf(urn, followed = new Set(), { state, columns }) {
  const isOpen = state.open.includes(urn) && columns.has(urn);
  const known = columns.get(urn) ?? [];
  const listed = known.filter((column, place) => (isOpen && place < ROWS) || followed.has(column.name));
  const unlisted = [...followed].filter((name) => !known.some((column) => column.name === name));
  const shown = [...listed, ...unlisted.map((name) => ({ name }))];
  return { isOpen, shown, rest: isOpen ? known.length - listed.length : 0, isEmpty: isOpen && !shown.length };
}

/** One width for all, so that the boxes line up. A letter takes about 7 pixels, beside the icon and the arrow. */
function widthFor(names) {
  const longest = Math.max(...names.map((name) => name.length));
  return Math.min(WIDEST, Math.max(NARROWEST, 80 + 7 * longest));
}

function heightOf({ shown, rest, isEmpty }) {
  const count = shown.length + (rest || isEmpty ? 1 : 0);
  return HEAD + (count ? count * ROW + PADDING : 0);
}

function box(node, rows, followed, layout, view) {
  const { urn } = node;
  const summary = view.picture.summaries[urn];
  const { removed, exists, deprecated, environment } = summary;
  const note = removed ? "Deleted" : exists ? deprecated && "Deprecated" : "Not ingested";
  const platforms = new Set(membersOf(node).map((each) => view.picture.summaries[each.urn].platform));
  const platform = [...platforms].filter(Boolean).join(" + ");
  const kind = [note, kindOf({ ...summary, platform, environment: environment === "PROD" ? null : environment })]
    .filter(Boolean)
    .join(" · ");
  const name = h(
    "span",
    { class: classes("name", { "keep-end": /^\S*[./]\S*$/.test(summary.name) }) },
    h("bdi", {}, summary.name),
  );
  const head = button(
    [icon(summary), h("span", { class: "lines" }, name, h("span", { class: "kind" }, kind))],
    () => view.select({ urn }),
    {
      class: "head summary",
      title: `${summary.path ?? summary.name}\n${kind}`,
      "aria-label": summary.name,
      "data-key": `node ${urn}`,
      ondblclick: () => view.recentre(urn),
      onkeydown: (event) => view.step(event, urn),
    },
  );
  const toggle = button("", () => view.toggleColumns(urn), {
    class: "toggle",
    title: "Columns",
    "aria-label": `Columns of ${summary.name}`,
    "aria-expanded": String(rows.isOpen),
    "data-key": `columns ${urn}`,
  });
  const looks = { centre: urn === view.state.urn, ghost: summary.removed || !summary.exists, followed };
  return h(
    "div",
    { class: classes("node", looks), "data-urn": urn, style: placed(layout.box(urn)) },
    h("div", { class: "title" }, head, summary.exists && WITH_COLUMNS.includes(summary.type) && toggle),
    columnList(urn, rows, followed, view),
    Object.keys(SIDES).map((side) => node[side].hidden > 0 && handle(node, summary, side, view)),
  );
}

function columnList(urn, { shown, rest, isEmpty }, followed, view) {
  if (!shown.length && !isEmpty) return null;
  const row = ({ name, type }) =>
    button(
      [h("span", {}, columnName(name)), h("span", { class: "type" }, type)],
      () => view.follow(urn, name),
      {
        class: classes("column", { followed: followed?.has(name) }),
        title: `Follow ${columnName(name)}`,
        "aria-label": `Follow ${columnName(name)}`,
        "aria-pressed": String(view.isFollowing(urn, name)),
        "data-key": `column ${urn} ${name}`,
      },
    );
  return h(
    "div",
    { class: "columns" },
    shown.map(row),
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

function line(edge, layout, view) {
  const ends = view.ends(edge);
  const d = layout.path(ends.upstream, ends.downstream, HEAD / 2, HEAD / 2);
  const look = edge.change ?? (edge.manual ? "manual" : "plain");
  return svg(
    "g",
    {
      class: `edge ${look}`,
      "data-edge": keyOf(edge),
      "data-nodes": keyOf(ends),
      onclick: () => view.select({ edge: keyOf(edge) }),
    },
    svg("path", { class: "reach", d }),
    svg("path", { d, "marker-end": `url(#arrow-${look})` }),
  );
}

function arrowheads() {
  const size = {
    viewBox: "0 0 8 8",
    refX: 6,
    refY: 4,
    markerWidth: 8,
    markerHeight: 8,
    markerUnits: "userSpaceOnUse",
  };
  const marker = (look) =>
    svg("marker", { id: `arrow-${look}`, class: look, ...size }, svg("path", { d: "M0 0L8 4L0 8Z" }));
  return svg("defs", {}, ["plain", "manual", "add", "remove", "trail"].map(marker));
}

/** Marks the selection and its edges, with no new layout. */
export function markSelection(world, selection) {
  for (const node of world.querySelectorAll(".node"))
    node.classList.toggle("selected", node.dataset.urn === selection?.urn);
  for (const edge of world.querySelectorAll(".edge")) {
    const { edge: key, nodes } = edge.dataset;
    edge.classList.toggle("selected", key === selection?.edge || JSON.parse(nodes).includes(selection?.urn));
  }
}
