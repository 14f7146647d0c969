// The pipeline, read again every two seconds while the page is in view.

import { setTitle } from "../core/address.js";
import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { number, sentence } from "../core/words.js";
import { section, table } from "../parts/lists.js";
import { banner, withCode } from "../parts/states.js";
import { failureList } from "./failures.js";
import { flow } from "./flow.js";

const INTERVAL = 2000;
const MOST_PROBLEMS = 6;

export async function pipelineView(params, signal) {
  setTitle("Pipeline");
  let status = await get("status", {}, signal);
  const [warnings, diagram, workers] = [h("div"), h("div", { class: "sheet flow" }), h("div")];
  const failures = failureList(params, signal);

  function show(earlier) {
    fill(warnings, warningsOf(status));
    fill(diagram, flow(status, earlier));
    fill(workers, workerTable(status.workers));
  }

  async function poll() {
    try {
      const earlier = status;
      if (!document.hidden) status = await get("status", {}, signal);
      if (status !== earlier) show(earlier);
      failures.expect(status.failed);
    } catch (error) {
      fill(
        warnings,
        banner("bad", `These figures are out of date. ${sentence(error.message)} Trying again.`),
      );
    }
    if (!signal.aborted) setTimeout(poll, INTERVAL);
  }

  show();
  setTimeout(poll, INTERVAL);
  const heading = h(
    "div",
    { class: "heading" },
    h("h1", {}, "Pipeline"),
    h("span", { class: "muted" }, "Live, every 2 seconds"),
  );
  return h(
    "div",
    { class: "page wide" },
    heading,
    warnings,
    diagram,
    section("Failed records", failures.element),
    section("Workers", workers),
  );
}

function warningsOf({ problems }) {
  const shown = problems.slice(0, MOST_PROBLEMS).map(({ cause, cure }) => `${cause} ${cure}`);
  if (problems.length > shown.length) shown.push(`\`streams status\` lists all ${number(problems.length)}.`);
  return shown.map((text) => banner("bad", h("span", {}, withCode(text))));
}

function workerTable(workers) {
  if (!workers.length) return h("p", { class: "muted" }, "None is running.");
  const row = ({ role, host, pid, partitions, records, problem }) => [
    role,
    h("span", { class: "mono" }, `${host}, pid ${pid}`),
    number(partitions),
    number(records),
    problem
      ? h("span", { class: "problem" }, sentence(problem))
      : h("span", { class: "badge good" }, "Running"),
  ];
  return table(["Role", "Process", "Partitions", "Records read", "State"], workers.map(row));
}
