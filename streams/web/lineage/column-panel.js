// The panel of the followed column: its edges, and the choice of a column to join it to.

import { button, h } from "../core/dom.js";
import { capitalised, columnName, number } from "../core/words.js";
import { kindOf, link } from "../parts/summaries.js";
import { filtered, section, withCount } from "../parts/lists.js";
import { banner, load } from "../parts/states.js";
import { isOfColumns, whyLocked } from "./draft.js";
import { edgeList, endCard } from "./edges.js";
import { SIDES } from "./state.js";

export function trailPanel(view) {
  const node = view.followedNode();
  const { adding } = view.selection;
  const locked = whyLocked(view.state, [node]);
  return [
    h("header", {}, endCard([node.urn, view.state.column], view, link)),
    locked && banner("", locked),
    adding ? addSection(adding, view) : Object.keys(SIDES).map((side) => sideSection(side, view)),
  ];
}

/** A node's columns as buttons, with a filter if they are many. */
export function columnChoices(columns, verb, onPick) {
  const row = ({ name }) =>
    h(
      "li",
      {},
      button(columnName(name), () => onPick(name), {
        class: "quiet mono",
        title: `${verb} ${columnName(name)}`,
      }),
    );
  const draw = (some) => h("ul", { class: "choices" }, some.map(row));
  return filtered(columns, { label: "Filter columns", textOf: (column) => column.name, draw });
}

/** The drawn datasets that the followed column can be joined to: the nearest on that side first. */
export function joinableNodes(side, view) {
  const { near, far } = SIDES[side];
  const own = view.followedNode();
  const ends = view.picture.edges.map(view.ends);
  const reached = new Set([own.urn]);
  for (const urn of reached) for (const edge of ends) if (edge[near] === urn) reached.add(edge[far]);
  const canJoin = (node) => node !== own && node.editable && isStoredDataset(node, view);
  return [...new Set([...[...reached].map(view.node), ...view.picture.nodes])].filter(canJoin);
}

function isStoredDataset(node, view) {
  const { type, exists } = view.summary(node);
  return type === "dataset" && exists;
}

function sideSection(side, view) {
  const { word, near } = SIDES[side];
  const node = view.followedNode();
  const edges = view.picture.edges.filter(
    (edge) => isOfColumns(edge) && view.isFollowing(view.node(edge[near][0]), edge[near][1]),
  );
  const reason =
    whyLocked(view.state, [node]) ??
    (isStoredDataset(node, view) ? null : "Only the columns of ingested datasets can be joined by hand.") ??
    (joinableNodes(side, view).length ? null : "No other dataset is drawn. Add or show one first.");
  return section(
    withCount(`${capitalised(word)} columns`, number(edges.length)),
    edgeList(edges, side, view),
    button(`Add ${word} column`, () => view.select({ trail: true, adding: side }), {
      disabled: Boolean(reason),
      title: reason,
    }),
  );
}

function addSection(side, view) {
  const nodes = joinableNodes(side, view);
  const body = h("div");
  const option = (node) => h("option", {}, `${view.summary(node).name} (${kindOf(view.summary(node))})`);
  const choice = h("select", { "aria-label": "Dataset", onchange: show }, nodes.map(option));

  function show() {
    const node = nodes[choice.selectedIndex];
    load(body, async () => {
      const columns = await view.columns.load(node);
      if (!columns.length) return h("p", { class: "muted" }, "No columns are known.");
      return columnChoices(columns, "Join to", (name) => view.editor.addColumn(side, node, name));
    });
  }

  if (nodes.length) show();
  return section(
    `Add ${SIDES[side].word} column`,
    h("p", { class: "muted" }, "Choose one here, or press it in the graph. Nothing changes until you save."),
    choice,
    body,
  );
}
