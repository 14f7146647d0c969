// Reads the picture that a state asks for.

import { post } from "../core/api.js";
import { keyOf } from "./draft.js";
import { nodesByMember } from "./state.js";

/** The edges of the trail join the others. The columns of open nodes and of the followed one are loaded. */
export async function fetchPicture(state, columns, signal) {
  const picture = await post("lineage", state, signal);
  const nodes = nodesByMember(picture.nodes);
  const wanted = [...state.open, picture.trail && (state.column_of ?? state.urn)].map((urn) =>
    nodes.get(urn),
  );
  await Promise.all([...new Set(wanted)].filter(Boolean).map((node) => columns.load(node, state.at)));
  // A step from one sibling to another lies inside their node.
  const isDrawn = ({ upstream: [from], downstream: [to] }) =>
    from === to || nodes.get(from) !== nodes.get(to);
  const links = new Map();
  for (const link of picture.trail?.links.filter(isDrawn) ?? [])
    if (link.removable || !links.has(keyOf(link))) links.set(keyOf(link), link);
  return { ...picture, edges: [...picture.edges, ...links.values()], edits: [] };
}
