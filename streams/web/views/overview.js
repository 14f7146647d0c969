// The Overview tab: what an entity is, who answers for it, and what belongs to it.

import { address } from "../core/address.js";
import { h } from "../core/dom.js";
import { typeName } from "../core/words.js";
import { entityActions } from "../edit/entity.js";
import { columns } from "../overview/columns.js";
import { details, largeFacts, properties, shortFacts } from "../overview/facts.js";
import * as labels from "../overview/labels.js";
import { members } from "../overview/members.js";
import { section } from "../parts/lists.js";
import { banner, later } from "../parts/states.js";

export async function overviewTab(entity, params, signal) {
  const summary = entity.summaries[entity.urn];
  const listMembers = () => members(entity, params.get("apart"), signal);
  const urn = section("URN", h("p", { class: "mono muted urn" }, entity.urn));
  if (!summary.exists) {
    const list = later(async () => (await listMembers()) ?? nothingRefersTo(summary));
    return layout(onlyMentioned(summary), urn, list);
  }
  const { owners, domain, tags, terms, links, structuredProperties } = labels;
  return layout(
    [labels.deprecation(entity), labels.description(entity)],
    [[owners, domain, tags, terms, links, structuredProperties, entityActions].map((it) => it(entity)), urn],
    [
      shortFacts(entity),
      columns(entity, params.get("column")),
      largeFacts(entity),
      later(listMembers),
      properties(entity),
      details(entity),
    ],
  );
}

/** The side's facts come second, which is where a narrow window shows them. */
function layout(lead, side, rest) {
  return h(
    "div",
    { class: "with-facts" },
    h("div", {}, lead),
    h("aside", { class: "facts", "aria-label": "Owners and labels" }, side),
    h("div", {}, rest),
  );
}

function onlyMentioned({ type }) {
  const kind = typeName(type).replace(/^[A-Z](?![A-Z])/, (first) => first.toLowerCase());
  return banner("", `This ${kind} is only known by name. It was never ingested, or has been erased.`);
}

function nothingRefersTo({ name }) {
  const search = h(
    "a",
    { class: "underlined", href: address("search", { q: name }) },
    `Search for “${name}”`,
  );
  return h("p", { class: "muted" }, "Nothing belongs to it now. ", search);
}
