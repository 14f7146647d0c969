// What the lineage view shows, as its address holds it.

import { entityAddress, numberIn } from "../core/address.js";

export const HOP_CHOICES = [0, 1, 2, 3, 4, 5, 10, 20];
const DEFAULT_HOPS = 2;

export const SIDES = {
  up: { word: "upstream", direction: "UPSTREAM", expanded: "expand_up", near: "downstream", far: "upstream" },
  down: {
    word: "downstream",
    direction: "DOWNSTREAM",
    expanded: "expand_down",
    near: "upstream",
    far: "downstream",
  },
};

export function readState(urn, params) {
  return {
    urn,
    up: numberIn(params, "up", DEFAULT_HOPS),
    down: numberIn(params, "down", DEFAULT_HOPS),
    at: numberIn(params, "at"),
    separate_siblings: Boolean(params.get("apart")),
    column: params.get("column"),
    column_of: params.get("column_of"),
    open: params.getAll("open"),
    pin: params.getAll("pin"),
    expand_up: params.getAll("expand_up"),
    expand_down: params.getAll("expand_down"),
  };
}

/** The part of the address that other tabs share. */
export const viewOf = ({ at, separate_siblings }) => ({ at, apart: separate_siblings ? 1 : null });

export function addressOf({ urn, up, down, at, separate_siblings, ...rest }) {
  const unlessDefault = (hops) => (hops === DEFAULT_HOPS ? null : hops);
  const shown = { up: unlessDefault(up), down: unlessDefault(down), ...viewOf({ at, separate_siblings }) };
  return entityAddress(urn, { tab: "lineage", ...shown, ...rest });
}

/** The entities that a node stands for: its own, then its siblings. An edge can end at any of them. */
export const membersOf = (node) => [node, ...node.siblings];

/** Each entity's node, by the entity's URN. */
export const nodesByMember = (nodes) =>
  new Map(nodes.flatMap((node) => membersOf(node).map(({ urn }) => [urn, node])));

/** Tells a node's columns apart. Those of siblings are the same in any letter case. */
export const rowKey = (node, name) => (node.siblings.length ? name.toLowerCase() : name);

export const toggled = (list, item) =>
  list.includes(item) ? list.filter((each) => each !== item) : [...list, item];
