// Draws the picture: a box for each node, and a line for each edge between entities or columns.

import { refill, svg } from "../core/dom.js";
import { layOut } from "../parts/layout.js";
import { isOfColumns, keyOf } from "./draft.js";
import { measured, nodeElement, rowMiddle } from "./node.js";

// Names are cut only where the picture would have to shrink below this scale, and only to this width.
const [SCALE, NARROWEST] = [0.8, 340];

/** `view` has the state, the picture, the columns that are known, the selection and the actions. */
export function draw(world, view) {
  const { nodes, edges } = view.picture;
  const joined = joinedColumns(view);
  const boxes = new Map(nodes.map((node) => [node.urn, measured(node, joined.get(node), view)]));
  const layout = layOut(
    boxes,
    edges.map(view.ends).map((ends) => [ends.upstream, ends.downstream]),
    { across: 54, down: 22, room: innerWidth / SCALE, narrowest: NARROWEST },
  );
  // Lines can share a lane, so those that say the most are drawn last.
  const height = (edge) => 2 * Boolean(edge.change) + isOfColumns(edge);
  const lines = edges
    .toSorted((a, b) => height(a) - height(b))
    .map((edge) => line(edge, boxes, layout, view));
  const inReadingOrder = [...boxes.keys()].sort(
    (a, b) => layout.box(a).x - layout.box(b).x || layout.box(a).y - layout.box(b).y,
  );
  Object.assign(world.style, { width: `${layout.width}px`, height: `${layout.height}px` });
  world.classList.toggle("following", edges.some(isOfColumns));
  refill(
    world,
    svg("svg", { class: "lines", "aria-hidden": "true" }, arrowheads(), lines),
    inReadingOrder.map((urn) => nodeElement(boxes.get(urn), layout.box(urn), view)),
  );
  return layout;
}

/** The names of the columns that are followed or have an edge, by node. */
function joinedColumns({ state, picture, node, followedNode }) {
  const joined = new Map(picture.nodes.map((each) => [each, []]));
  const ends = picture.edges.filter(isOfColumns).flatMap((edge) => [edge.upstream, edge.downstream]);
  for (const [urn, name] of ends) joined.get(node(urn)).push(name);
  if (picture.trail) joined.get(followedNode()).push(state.column);
  return joined;
}

function line(edge, boxes, layout, view) {
  const ends = view.ends(edge);
  const middle = (side) => (isOfColumns(edge) ? rowMiddle(boxes.get(ends[side]), edge[side][1]) : undefined);
  const d = layout.path(ends.upstream, ends.downstream, middle("upstream"), middle("downstream"));
  const look = edge.change ?? (isOfColumns(edge) ? "trail" : edge.manual ? "manual" : "plain");
  return svg(
    "g",
    {
      class: `edge ${look}`,
      "data-edge": keyOf(edge),
      "data-nodes": keyOf(ends),
      onclick: () => view.select({ edge: keyOf(edge) }),
    },
    edge.transformation && svg("title", {}, edge.transformation),
    svg("path", { class: "reach", d }),
    svg("path", { class: look, d, "marker-end": `url(#arrow-${look})` }),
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
