// Each version of each aspect, newest first, as sentences and as what differs.

import { entityAddress, numberIn } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, dateTime, humanised, number } from "../core/words.js";
import { emptyState } from "../parts/states.js";

const STEP = 50;
const SENTENCES = 6;
const SHOWN_AT_ONCE = 4;
const ONE_LINE = 100;

export async function historyTab({ urn, summaries: known }, params, signal) {
  if (!known[urn].exists)
    return emptyState("It has no history", "An entity's history begins when it is first ingested.");
  const count = numberIn(params, "count", STEP);
  const { results, has_more, summaries } = await get("history", { urn, count }, signal);
  const older = entityAddress(urn, { tab: "history", count: count + STEP });
  return [
    h(
      "ol",
      { class: "sheet rows history" },
      results.map((each) => version(urn, each, summaries[each.actor])),
    ),
    has_more &&
      h("p", { class: "pager" }, h("a", { href: older, "data-key": "older" }, "Show older changes")),
  ];
}

function version(urn, { aspect, version, time, summary, differences, changes, earlier_pruned }, actor) {
  const when = h(
    "div",
    { class: "kind" },
    h("time", {}, dateTime(time)),
    h("p", { title: actor.urn }, actor.name),
    h("a", { href: entityAddress(urn, { tab: "lineage", at: time }) }, "Lineage then"),
  );
  const unsaid = summary.length - SENTENCES;
  const what = h(
    "div",
    {},
    h("h2", {}, humanised(aspect), h("span", { class: "count" }, `version ${version}`)),
    summary.slice(0, SENTENCES).map((text) => h("p", {}, text)),
    unsaid > 0 && h("p", { class: "muted" }, `And ${number(unsaid)} more.`),
    earlier_pruned && h("p", { class: "muted" }, "Earlier versions are no longer kept."),
    changes > 0 &&
      h(
        "details",
        { open: version > 1 && changes <= SHOWN_AT_ONCE },
        h("summary", {}, counted(changes, "difference")),
        differences.map(difference),
        changes > differences.length &&
          h("p", { class: "muted" }, `Only the first ${differences.length} are shown.`),
      ),
  );
  return h("li", {}, when, what);
}

function text(value) {
  const line = typeof value === "string" ? value : JSON.stringify(value);
  return typeof value === "string" || line.length <= ONE_LINE ? line : JSON.stringify(value, null, 2);
}

function difference({ op, path, before, after }) {
  return h(
    "div",
    { class: "difference mono" },
    h("p", { class: "muted" }, path),
    op !== "add" && h("del", {}, text(before)),
    op !== "remove" && h("ins", {}, text(after)),
  );
}
