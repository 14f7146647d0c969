// Edits that are not saved yet. They outlive the view, so that one can move around the graph while editing.

import { post, session } from "../core/api.js";
import { nodesByMember } from "./state.js";

const edits = new Map();
const summaries = {};

export const keyOf = (edge) => JSON.stringify([edge.upstream, edge.downstream]);

export const draft = {
  count: (change) => [...edits.values()].filter((edit) => !change || edit.change === change).length,

  add(upstream, downstream) {
    Object.assign(summaries, { [upstream.urn]: upstream, [downstream.urn]: downstream });
    const edge = { upstream: upstream.urn, downstream: downstream.urn, change: "add" };
    edits.set(keyOf(edge), edge);
  },

  remove: ({ upstream, downstream }) =>
    edits.set(keyOf({ upstream, downstream }), { upstream, downstream, change: "remove" }),
  undo: (edge) => edits.delete(keyOf(edge)),
  cancel: () => edits.clear(),

  async save() {
    const links = (change) => [...edits.values()].filter((edit) => edit.change === change);
    const outcome = await post("lineage/edits", { add: links("add"), remove: links("remove") });
    edits.clear();
    return outcome;
  },

  /** The picture as it will be, with `change` set on each edge that differs. */
  applyTo(picture) {
    const nodes = nodesByMember(picture.nodes);
    const edges = new Map(picture.edges.map((edge) => [keyOf(edge), edge]));
    for (const [key, edit] of edits) {
      const ends = [edit.upstream, edit.downstream];
      if (!edges.has(key) && (edit.change === "remove" || !ends.some((urn) => nodes.has(urn)))) continue;
      if (!edges.has(key) && nodes.get(edit.upstream) === nodes.get(edit.downstream)) continue;
      edges.set(key, { ...edges.get(key), ...edit });
      for (const urn of ends)
        if (!nodes.has(urn)) nodes.set(urn, { urn, up: {}, down: {}, editable: true, siblings: [] });
    }
    return {
      ...picture,
      nodes: [...new Set(nodes.values())],
      edges: [...edges.values()],
      summaries: { ...summaries, ...picture.summaries },
    };
  },
};

/** The types that can be joined to this one on that side. */
export function joinableTypes(type, side) {
  const [own, other] = side === "up" ? [1, 0] : [0, 1];
  return session.joinable_types.filter((pair) => pair[own] === type).map((pair) => pair[other]);
}

/** Why these nodes' lineage cannot be edited, or null if it can. */
export function whyLocked(state, nodes) {
  if (!session.may_edit_lineage) return "Editing is off: your token lacks the edit-lineage privilege.";
  if (state.at !== null) return "Editing is off: the past cannot be changed. Choose Now to edit.";
  if (nodes.some((node) => !node.editable))
    return "Editing is off: your token's edit-lineage privilege does not cover this.";
  return null;
}

addEventListener("beforeunload", (event) => edits.size && event.preventDefault());
