// The runs of a job or flow, or those that used a dataset.

import { go, numberIn } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, dateTime, duration, number } from "../core/words.js";
import { mention } from "../overview/mentions.js";
import { changedAddress } from "../parts/choices.js";
import { pager, section, table } from "../parts/lists.js";
import { webLink } from "../parts/markdown.js";
import { banner } from "../parts/states.js";
import { link } from "../parts/summaries.js";

const OUTCOMES = new Map([
  ["FAILURE", ["Failure", "bad"]],
  ["UP_FOR_RETRY", ["Up for retry", "warn"]],
  ["STARTED", ["Not ended", "data"]],
  ["SUCCESS", ["Success", "good"]],
  ["SKIPPED", ["Skipped", ""]],
  ["UNKNOWN", ["Unknown", ""]],
]);
const NO_RUNS =
  "No run has been reported. Runs arrive from OpenLineage events and from DataHub's plug-ins, " +
  "such as Airflow's.";

export async function runsTab({ urn }, params, signal) {
  const outcome = OUTCOMES.has(params.get("outcome")) ? params.get("outcome") : null;
  const asked = { outcome, start: numberIn(params, "start", 0), batch: params.get("batch") };
  const found = await get("runs", { urn, ...asked, apart: params.get("apart") }, signal);
  return section("Job runs", runs(urn, found, asked));
}

function runs(urn, { results, outcomes, total, older, page_size, mentions }, { outcome, start, batch }) {
  const all = Object.values(outcomes).reduce((sum, count) => sum + count, 0);
  if (!all && !batch && !older) return h("p", { class: "muted" }, NO_RUNS);
  const hasJobs = results.some((run) => run.job && run.job !== urn);
  const row = (run) => [
    [link(run), source(run.address)],
    [badge(run.outcome), run.attempt > 1 && h("span", { class: "aside" }, `Attempt ${run.attempt}`)],
    run.started && h("time", {}, dateTime(run.started)),
    run.duration !== null && h("time", {}, duration(run.duration)),
    ...(hasJobs ? [run.job && mention(run.job, mentions)] : []),
  ];
  const headings = ["Run", "Outcome", "Started", "Took", ...(hasJobs ? ["Job"] : [])];
  return [
    filters(outcomes, all, outcome),
    (older || batch) && batches(all, batch, older),
    results.length
      ? table(headings, results.map(row))
      : h("p", { class: "muted" }, total ? "This page has no runs." : "None of these runs has that outcome."),
    pager(start, page_size, total, (to) => go(changedAddress({ start: to || null }))),
  ];
}

function source(address) {
  const element = address && webLink(address, "At its source");
  return element?.href && h("span", { class: "aside" }, element);
}

function badge(outcome) {
  const [label, tone] = OUTCOMES.get(outcome) ?? OUTCOMES.get("UNKNOWN");
  return h("span", { class: `badge ${tone}` }, label);
}

function filters(outcomes, all, current) {
  const filter = (outcome, label, count) => {
    const href = changedAddress({ outcome, start: null });
    const attributes = {
      href,
      "aria-current": outcome === current && "true",
      "data-key": `outcome ${label}`,
    };
    return h("a", attributes, label, " ", h("span", { class: "count" }, number(count)));
  };
  const offered = [...OUTCOMES].filter(([name]) => outcomes[name] || name === current || name === "FAILURE");
  return h(
    "nav",
    { class: "segments", "aria-label": "Outcomes" },
    filter(null, "All", all),
    offered.map(([name, [label]]) => filter(name, label, outcomes[name] ?? 0)),
  );
}

function batches(count, batch, older) {
  const to = (label, next) => h("a", { href: changedAddress({ batch: next, start: null }) }, label);
  const which = batch ? counted(count, "older run") : `the newest ${counted(count, "run")}`;
  return banner(
    "",
    h("span", {}, `The counts and the list are of ${which}.`),
    batch && to("Newest runs", null),
    older && to("Older runs", older),
  );
}
