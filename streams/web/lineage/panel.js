// The panel beside the graph: a node with its edges, one edge, or a list that is too long to draw.

import { entityAddress } from "../core/address.js";
import { get } from "../core/api.js";
import { button, debounced, h } from "../core/dom.js";
import { capitalised, number, typeName } from "../core/words.js";
import { card, link } from "../parts/summaries.js";
import { finder } from "../parts/finder.js";
import { filterBox, section, withCount } from "../parts/lists.js";
import { banner, load } from "../parts/states.js";
import { columnChoices, trailPanel } from "./column-panel.js";
import { joinableTypes, keyOf, whyLocked } from "./draft.js";
import { edgeList, edgePanel, endCard } from "./edges.js";
import { SIDES, membersOf, viewOf } from "./state.js";

/** Builds the panel, or returns null if what was selected is no longer in the picture. */
export function panelContent(view) {
  const { edge: key, trail, list, adding } = view.selection;
  const close = button("×", () => view.select(null), {
    class: "quiet close",
    "aria-label": "Close the panel",
  });
  if (trail) return view.picture.trail && [close, trailPanel(view)];
  const edge = view.picture.edges.find((each) => keyOf(each) === key);
  if (edge) return [close, edgePanel(edge, view)];
  const node = view.node(view.selection.urn);
  if (!node) return null;
  const summary = view.summary(node);
  const heading = h("header", {}, card(summary, link(summary)));
  if (adding) return [close, heading, addPanel(summary, adding, view)];
  if (list)
    return [
      close,
      heading,
      list === "columns" ? columnPanel(node, view) : neighbourPanel(node.urn, list, view),
    ];
  return [close, heading, nodePanel(node, view)];
}

function nodePanel(node, view) {
  const { urn } = node;
  const locked = whyLocked(view.state, [node]);
  const actions = h(
    "div",
    { class: "toolbar" },
    urn !== view.state.urn && button("Centre here", () => view.recentre(urn)),
    h("a", { class: "button", href: entityAddress(urn, { tab: "impact", ...viewOf(view.state) }) }, "Impact"),
  );
  const row = (member) => h("li", {}, endCard(member.urn, view, link));
  return [
    actions,
    locked && banner("", locked),
    node.siblings.length > 0 && section("Siblings", h("ul", { class: "edges" }, membersOf(node).map(row))),
    Object.keys(SIDES).map((side) => sideSection(node, side, view)),
  ];
}

function sideSection(node, side, view) {
  const { word, near, far, expanded } = SIDES[side];
  const { urn } = node;
  const edges = view.picture.edges.filter((edge) => view.node(edge[near]) === node);
  const drawn = new Set(edges.map((edge) => view.node(edge[far]))).size;
  const { hidden = 0, more } = node[side];
  return section(
    withCount(capitalised(word), counted(drawn + hidden, more)),
    edgeList(edges, side, view),
    h(
      "div",
      { class: "toolbar" },
      addButton(node, side, view),
      hidden > 0 &&
        button(`${capitalised(counted(hidden, more))} more…`, () => view.select({ urn, list: side })),
      view.state[expanded].includes(urn) && button("Collapse", () => view.collapse(urn, side)),
    ),
  );
}

/** A wide node's neighbours are not counted to the end. */
function counted(count, more) {
  return more ? `over ${number(count)}` : number(count);
}

export function addButton(node, side, view) {
  const summary = view.picture.summaries[node.urn];
  const reason =
    whyLocked(view.state, [node]) ??
    (summary.exists ? null : "An entity must be ingested before an edge can be added to it.") ??
    (joinableTypes(summary.type, side).length
      ? null
      : `Nothing can be added ${SIDES[side].word} of a ${typeName(summary.type).toLowerCase()} by hand.`);
  return button(`Add ${SIDES[side].word}`, () => view.select({ urn: node.urn, adding: side }), {
    disabled: Boolean(reason),
    title: reason,
  });
}

function addPanel(summary, side, view) {
  const types = joinableTypes(summary.type, side);
  const search = finder({
    label: "Search for an entity to add",
    types,
    separateSiblings: true, // an edge ends at one of them
    onPick: (other) => view.editor.add(summary, side, other),
  });
  const kinds = new Intl.ListFormat("en", { type: "disjunction" }).format(
    types.map((type) => typeName(type).toLowerCase()),
  );
  return section(
    `Add ${SIDES[side].word}`,
    h("p", { class: "muted" }, `Choose a ${kinds}. Nothing changes until you save.`),
    search.element,
  );
}

function columnPanel(node, view) {
  const choices = columnChoices(view.columns.of(node) ?? [], "Follow", (name) => view.follow(node, name));
  return section("Follow a column", choices);
}

function neighbourPanel(urn, side, view) {
  const { word, direction } = SIDES[side];
  const body = h("div");
  const show = () =>
    load(body, async () => {
      const { at, separate_siblings } = view.state;
      return list(await get("neighbours", { urn, direction, q: box.value, at, separate_siblings }));
    });
  const box = filterBox(`Filter what is ${word}`, debounced(show));

  function row(summary) {
    const isPinned = view.state.pin.includes(summary.urn);
    const isDrawn = Boolean(view.node(summary.urn));
    const onchange = () => view.pin(summary.urn);
    return h(
      "li",
      {},
      h(
        "label",
        { class: "field" },
        h("input", { type: "checkbox", checked: isDrawn, disabled: isDrawn && !isPinned, onchange }),
        card(view.state.separate_siblings ? { ...summary, sibling_platforms: [] } : summary),
      ),
    );
  }

  function list({ total, more, results }) {
    const note =
      total > results.length
        ? `The first ${results.length} of ${counted(total, more)}. Type to find another.`
        : !total && "Nothing matches the filter.";
    return [h("p", { class: "muted" }, note), h("ul", { class: "edges" }, results.map(row))];
  }

  show();
  return section(`Choose what to draw ${word}`, box, body);
}
