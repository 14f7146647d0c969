// An edge in the panel: where it came from, and the button that removes it.

import { button, h } from "../core/dom.js";
import { columnName, dateTime } from "../core/words.js";
import { card, link } from "../parts/summaries.js";
import { section } from "../parts/lists.js";
import { banner } from "../parts/states.js";
import { entityOf, isOfColumns, joinableTypes, keyOf, whyLocked } from "./draft.js";
import { SIDES } from "./state.js";

export function edgePanel(edge, view) {
  const reason = whyEdgeLocked(edge, view);
  return [
    h("header", {}, h("h2", {}, isOfColumns(edge) ? "Column edge" : "Edge")),
    section("From", endCard(edge.upstream, view, link)),
    section("To", endCard(edge.downstream, view, link)),
    edge.transformation && section("Transformation", h("pre", { tabindex: 0 }, edge.transformation)),
    h("div", { class: "spread" }, provenance(edge, view, true), editButton(edge, edge.upstream, view)),
    reason && banner("", reason),
  ];
}

/** Lists a node's or a column's edges on one side, each by its other end. */
export function edgeList(edges, side, view) {
  const { near, far } = SIDES[side];
  function row(edge) {
    const own = entityOf(edge[near]);
    const { platform } = view.picture.summaries[own];
    return h(
      "li",
      {},
      h("div", { class: "spread" }, endCard(edge[far], view), editButton(edge, edge[far], view)),
      view.node(own).siblings.length > 0 &&
        h("p", { class: "note", title: own }, `An edge of the ${platform} sibling`),
      provenance(edge, view, false),
    );
  }
  return h("ul", { class: "edges" }, edges.map(row));
}

/** An edge ends at one entity, so its card leaves out the siblings' platforms. */
export function endCard(end, view, named = (summary) => summary.name) {
  const summary = { ...view.picture.summaries[entityOf(end)], sibling_platforms: [] };
  if (!Array.isArray(end)) return card(summary, named(summary));
  return card(summary, [columnName(end[1]), h("span", { class: "of" }, " of ", named(summary))]);
}

function editButton(edge, other, view) {
  const reason = whyEdgeLocked(edge, view);
  const [label, act] = edge.change ? ["Undo", view.editor.undo] : ["Remove", view.editor.remove];
  const column = isOfColumns(edge) ? `${columnName(other[1])} of ` : "";
  return button(label, () => act(edge), {
    class: "quiet last",
    disabled: Boolean(reason),
    title: reason,
    "aria-label": `${label} the edge with ${column}${view.picture.summaries[entityOf(other)].name}`,
    "data-key": `edit ${keyOf(edge)}`,
  });
}

function whyEdgeLocked(edge, view) {
  const urns = [edge.upstream, edge.downstream].map(entityOf);
  const [from, to] = urns.map((urn) => view.picture.summaries[urn].type);
  const locked = whyLocked(view.state, urns.map(view.member));
  if (locked || edge.change) return locked;
  if (isOfColumns(edge))
    return edge.removable ? null : "A job's or a chart's column edge can be changed only at its source.";
  return joinableTypes(from, "down").includes(to)
    ? null
    : "An edge between these types can be changed only at its source.";
}

function provenance(edge, { picture: { summaries } }, inFull) {
  const note = (look, ...text) => h("p", { class: `note ${look}` }, text);
  if (edge.change) return note(edge.change, edge.change === "add" ? "Will be added" : "Will be removed");
  if (isOfColumns(edge)) return null;
  const since = dateTime(edge.time);
  if (edge.manual)
    return note(
      "manual",
      `Added by hand${edge.actor ? ` by ${summaries[edge.actor].name}` : ""} on ${since}`,
    );
  return (
    inFull &&
    note("", `Ingested. Known since ${since}`, edge.via && [", through ", link(summaries[edge.via])])
  );
}
