// An entity's page: its heading, and the tab that the address names.

import { currentRoute, entityAddress, setTitle } from "../core/address.js";
import { get } from "../core/api.js";
import { button, h } from "../core/dom.js";
import { resultsTab } from "../health/tests.js";
import { healthTab } from "../health/view.js";
import { lineageTab } from "../lineage/view.js";
import { mention, siblingName } from "../overview/mentions.js";
import { factLine } from "../parts/lists.js";
import { badges, icon, kindOf } from "../parts/summaries.js";
import { later, notify } from "../parts/states.js";
import { usageTab } from "../usage/view.js";
import { historyTab } from "./history.js";
import { impactTab } from "./impact.js";
import { overviewTab } from "./overview.js";
import { runsTab } from "./runs.js";

const USAGE_TYPES = ["dataset", "dashboard", "chart"];
const RUN_TYPES = ["dataset", "dataJob", "dataFlow", "mlModel"];

const hasLineage = (entity) => entity.has_lineage;

// Each tab's label and view, and whether it can hold anything, given the entity and its summary.
const TABS = new Map([
  ["overview", ["Overview", overviewTab]],
  ["lineage", ["Lineage", lineageTab, hasLineage]],
  ["impact", ["Impact", impactTab, hasLineage]],
  ["health", ["Health", healthTab, (entity) => entity.possible_aspects.includes("incidentsSummary")]],
  ["results", ["Results", resultsTab, (_, { type }) => type === "assertion"]],
  ["usage", ["Usage", usageTab, (_, { type }) => USAGE_TYPES.includes(type)]],
  ["runs", ["Runs", runsTab, (_, { type }) => RUN_TYPES.includes(type)]],
  ["history", ["History", historyTab]],
]);

export async function entityView(params, signal) {
  const entity = await get("entity", { urn: params.get("urn"), apart: params.get("apart") }, signal);
  const summary = entity.summaries[entity.urn];
  const [table, column] = entity.mentioned_columns[entity.urn] ?? [];
  if (table && !summary.exists && entity.summaries[table].exists) {
    location.replace(entityAddress(table, { column }));
    return null;
  }
  const offered = new Map([...TABS].filter(([, [, , applies]]) => applies?.(entity, summary) ?? true));
  const tab = offered.has(params.get("tab")) ? params.get("tab") : "overview";
  const [, drawTab] = offered.get(tab);
  setTitle(summary.name);
  const body = later(() => drawTab(entity, params, signal), { class: tab === "lineage" ? "stage" : "page" });
  const sides = tab === "overview" && siblings(entity, summary);
  const bar = h("div", { class: "entity-bar" }, tabs(entity.urn, offered, tab), sides);
  return [h("header", { class: "entity" }, breadcrumbs(entity), heading(entity, summary), bar), body];
}

function breadcrumbs(entity) {
  const [table, column] = entity.mentioned_columns[entity.urn] ?? [];
  const step = (each) => {
    const element = each.startsWith("urn:li:") ? mention(each, entity) : each;
    if (each === table && element.href) element.href = entityAddress(table, { column });
    return h("li", {}, element);
  };
  return (
    entity.parents.length > 0 &&
    h("nav", { class: "breadcrumbs", "aria-label": "Breadcrumbs" }, h("ol", {}, entity.parents.map(step)))
  );
}

function heading(entity, summary) {
  const shown = entity.group.length > 1 ? summary : { ...summary, sibling_platforms: [] };
  const lines = [h("h1", {}, summary.name, badges(summary)), factLine([kindOf(shown), summary.path])];
  const copy =
    navigator.clipboard &&
    button("Copy URN", () => copyUrn(summary.urn), { class: "quiet last copy", title: summary.urn });
  return h("div", { class: "summary" }, icon(summary), h("div", { class: "lines" }, lines), copy);
}

function copyUrn(urn) {
  navigator.clipboard.writeText(urn).then(
    () => notify("The URN is copied."),
    () => notify("The browser did not allow copying. The URN is on the Overview tab."),
  );
}

/** Switches between a group of siblings and each one alone. */
function siblings(entity, summary) {
  if (!summary.siblings.length) return null;
  const group = [entity.urn, ...summary.siblings].sort();
  const isApart = entity.group.length === 1;
  const choice = (label, href, isCurrent) =>
    h("a", { href, "aria-current": isCurrent && "true", "data-key": `sibling ${label}` }, label);
  const alone = (urn) =>
    choice(
      siblingName(urn, { ...entity, group }),
      entityAddress(urn, { apart: 1 }),
      isApart && urn === entity.urn,
    );
  const together = choice("Together", entityAddress(entity.urn), !isApart);
  return h("nav", { class: "siblings", "aria-label": "Siblings" }, together, group.map(alone));
}

function tabs(urn, offered, current) {
  const tab = ([name, [label]]) => {
    // A view can change the address without being drawn again, so the link follows it when it is used.
    const target = () => entityAddress(urn, { tab: name === "overview" ? null : name, ...carried() });
    const update = (event) => event.currentTarget.setAttribute("href", target());
    const events = { onpointerenter: update, onfocus: update, onclick: update };
    const attributes = {
      href: target(),
      "aria-current": name === current && "page",
      "data-key": `tab ${name}`,
    };
    return h("a", { ...attributes, ...events }, label);
  };
  return h("nav", { class: "tabs", "aria-label": "Views of this entity" }, [...offered].map(tab));
}

/** What stays chosen from one tab to the next. */
function carried() {
  const { params } = currentRoute();
  const column = params.has("column_of") ? null : params.get("column");
  return { column, at: params.get("at"), apart: params.get("apart") };
}
