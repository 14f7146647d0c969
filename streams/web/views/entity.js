// An entity's page: its heading, and the tab that the address names.

import { entityAddress, setTitle } from "../core/address.js";
import { get } from "../core/api.js";
import { button, h } from "../core/dom.js";
import { lineageTab } from "../lineage/view.js";
import { badges, icon, kindOf, link } from "../parts/summaries.js";
import { later, notify } from "../parts/states.js";
import { historyTab } from "./history.js";
import { impactTab } from "./impact.js";
import { overviewTab } from "./overview.js";
import { runsTab } from "./runs.js";

const TABS = new Map([
  ["overview", ["Overview", overviewTab]],
  ["lineage", ["Lineage", lineageTab]],
  ["impact", ["Impact", impactTab]],
  ["runs", ["Runs", runsTab]],
  ["history", ["History", historyTab]],
]);

export async function entityView(params, signal) {
  const entity = await get("entity", { urn: params.get("urn") }, signal);
  const summary = entity.summaries[entity.urn];
  const tab = TABS.has(params.get("tab")) ? params.get("tab") : "overview";
  const [, drawTab] = TABS.get(tab);
  setTitle(summary.name);
  const body = later(() => drawTab(entity, params, signal), { class: tab === "lineage" ? "stage" : "page" });
  return [h("header", { class: "entity" }, heading(entity, summary), tabs(entity.urn, tab)), body];
}

function heading(entity, summary) {
  const parent = entity.parent && [" · in ", link(entity.summaries[entity.parent])];
  const lines = [
    h("h1", {}, summary.name, badges(summary)),
    h("p", { class: "kind" }, kindOf(summary), summary.path && ` · ${summary.path}`, parent),
  ];
  const copy =
    navigator.clipboard &&
    button("Copy URN", () => copyUrn(summary.urn), { class: "quiet last", title: summary.urn });
  return h("div", { class: "summary" }, icon(summary), h("div", { class: "lines" }, lines), copy);
}

function copyUrn(urn) {
  navigator.clipboard.writeText(urn).then(
    () => notify("The URN is copied."),
    () => notify("The browser did not allow copying. The URN is on the Overview tab."),
  );
}

function tabs(urn, current) {
  const tab = ([name, [label]]) => {
    const href = entityAddress(urn, { tab: name === "overview" ? null : name });
    return h("a", { href, "aria-current": name === current && "page", "data-key": `tab ${name}` }, label);
  };
  return h("nav", { class: "tabs", "aria-label": "Views of this entity" }, [...TABS].map(tab));
}
