// The panel beside the graph: a node with its edges, one edge, or a list that is too long to draw.

import { entityAddress } from "../core/address.js";
import { get } from "../core/api.js";
import { button, debounced, h } from "../core/dom.js";
import { capitalised, columnName, dateTime, number, typeName } from "../core/words.js";
import { card, kindOf, link } from "../parts/summaries.js";
import { finder } from "../parts/finder.js";
import { filterBox, filtered, section } from "../parts/lists.js";
import { banner, load } from "../parts/states.js";
import { joinableTypes, keyOf, whyLocked } from "./draft.js";
import { SIDES } from "./state.js";

/** Builds the panel, or returns null if what was selected is no longer in the picture. */
export function panelContent(view) {
  const { edge: key, list, adding } = view.selection;
  const edge = view.picture.edges.find((each) => keyOf(each) === key);
  const node = view.node(view.selection.urn);
  if (!edge && !node) return null;
  const close = button("×", () => view.select(null), {
    class: "quiet close",
    "aria-label": "Close the panel",
  });
  if (edge) return [close, edgePanel(edge, view)];
  const { urn } = node;
  const summary = view.picture.summaries[urn];
  const heading = h("header", {}, card(summary, link(summary)));
  if (adding) return [close, heading, addPanel(summary, adding, view)];
  if (list)
    return [close, heading, list === "columns" ? columnPanel(urn, view) : neighbourPanel(urn, list, view)];
  return [close, heading, nodePanel(node, view)];
}

function nodePanel(node, view) {
  const { urn } = node;
  const locked = whyLocked(view.state, [node]);
  const actions = h(
    "div",
    { class: "toolbar" },
    urn !== view.state.urn && button("Centre here", () => view.recentre(urn)),
    h("a", { class: "button", href: entityAddress(urn, { tab: "impact", at: view.state.at }) }, "Impact"),
  );
  const siblings = node.siblings.map((each) => view.picture.summaries[each.urn]);
  const row = (summary) => h("li", {}, card(summary, link(summary)));
  return [
    actions,
    locked && banner("", locked),
    siblings.length > 0 && section("Siblings", h("ul", { class: "edges" }, siblings.map(row))),
    Object.keys(SIDES).map((side) => sideSection(node, side, view)),
  ];
}

function sideSection(node, side, view) {
  const { word, near, far, expanded } = SIDES[side];
  const { urn } = node;
  const edges = view.picture.edges.filter((edge) => view.node(edge[near]) === node);
  const drawn = new Set(edges.map((edge) => view.node(edge[far]))).size;
  const ofSibling = (summary) => h("p", { class: "note" }, `An edge of ${summary.name} (${kindOf(summary)})`);
  const row = (edge) =>
    h(
      "li",
      {},
      h(
        "div",
        { class: "spread" },
        card(view.picture.summaries[edge[far]]),
        editButton(edge, edge[far], view),
      ),
      edge[near] !== urn && ofSibling(view.picture.summaries[edge[near]]),
      provenance(edge, view, false),
    );
  const { hidden = 0, more } = node[side];
  return section(
    [capitalised(word), h("span", { class: "count" }, counted(drawn + hidden, more))],
    h("ul", { class: "edges" }, edges.map(row)),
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

function editButton(edge, other, view) {
  const { summaries } = view.picture;
  const reason = whyEdgeLocked(edge, view);
  const [label, act] = edge.change ? ["Undo", view.undo] : ["Remove", view.remove];
  const named = {
    "aria-label": `${label} the edge with ${summaries[other].name}`,
    "data-key": `edit ${keyOf(edge)}`,
  };
  return button(label, () => act(edge), {
    class: "quiet",
    disabled: Boolean(reason),
    title: reason,
    ...named,
  });
}

function whyEdgeLocked(edge, view) {
  const [from, to] = [edge.upstream, edge.downstream].map((urn) => view.picture.summaries[urn].type);
  const locked = whyLocked(view.state, [edge.upstream, edge.downstream].map(view.member));
  return (
    locked ??
    (joinableTypes(from, "down").includes(to)
      ? null
      : "An edge between these types can be changed only at its source.")
  );
}

function provenance(edge, { picture: { summaries } }, inFull) {
  const note = (look, ...text) => h("p", { class: `note ${look}` }, text);
  if (edge.change) return note(edge.change, edge.change === "add" ? "Will be added" : "Will be removed");
  if (edge.manual)
    return note(
      "manual",
      `Added by hand${edge.actor ? ` by ${summaries[edge.actor].name}` : ""} on ${dateTime(edge.time)}`,
    );
  return (
    inFull &&
    note(
      "",
      `Ingested. Known since ${dateTime(edge.time)}`,
      edge.via && [", through ", link(summaries[edge.via])],
    )
  );
}

function edgePanel(edge, view) {
  const end = (title, summary) => section(title, card(summary, link(summary)));
  const reason = whyEdgeLocked(edge, view);
  return [
    h("header", {}, h("h2", {}, "Edge")),
    end("From", view.picture.summaries[edge.upstream]),
    end("To", view.picture.summaries[edge.downstream]),
    h("div", { class: "spread" }, provenance(edge, view, true), editButton(edge, edge.upstream, view)),
    reason && banner("", reason),
  ];
}

function addPanel(summary, side, view) {
  const types = joinableTypes(summary.type, side);
  const search = finder({
    label: "Search for an entity to add",
    types,
    separateSiblings: true, // an edge ends at one of them
    onPick: (other) => view.add(summary, side, other),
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

function columnPanel(urn, view) {
  const row = ({ name }) =>
    h(
      "li",
      {},
      button(columnName(name), () => view.follow(urn, name), {
        class: "quiet mono",
        title: `Follow ${columnName(name)}`,
      }),
    );
  const draw = (some) => h("ul", {}, some.map(row));
  return section(
    "Follow a column",
    filtered(view.columns.get(urn), { label: "Filter columns", textOf: (column) => column.name, draw }),
  );
}

function neighbourPanel(urn, side, view) {
  const { word, direction } = SIDES[side];
  const body = h("div");
  const show = () =>
    load(body, async () => {
      const { at, column, separate_siblings } = view.state;
      const asked = { urn, direction, q: box.value, at, separate_siblings: separate_siblings || Boolean(column) };
      return list(await get("neighbours", asked));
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
        card(summary),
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
