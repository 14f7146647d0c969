// The pipeline, read again every two seconds while the page is in view.

import { setTitle } from "../core/address.js";
import { get } from "../core/api.js";
import { fill, h, refill } from "../core/dom.js";
import { counted, dateTime, number, sentence } from "../core/words.js";
import { section } from "../parts/lists.js";
import { banner, withCode } from "../parts/states.js";
import { failureList } from "./failures.js";
import { flow } from "./flow.js";
import { hookTable, loopSection, workerTable } from "./tables.js";

const INTERVAL = 2000;
// Longer than the server waits for the search engine, so that it can name that as the cause.
const LATE_SECONDS = 8;
const MOST_PROBLEMS = 6;

export async function pipelineView(params, signal) {
  setTitle("Pipeline");
  let status = await get("status", {}, signal);
  const [warnings, loops, hooks, workers] = [h("div"), h("div"), h("div"), h("div")];
  const state = h("span", { role: "status" });
  const diagram = h("div", { class: "sheet flow", tabindex: 0, role: "group", "aria-label": "Diagram" });
  const failures = failureList(params, signal);
  const page = h(
    "div",
    { class: "page wide pipeline" },
    h("div", { class: "heading" }, h("h1", {}, "Pipeline"), state),
    warnings,
    diagram,
    loops,
    section("Failed records", failures.element),
    section("Hooks", hooks),
    section("Workers", workers),
  );

  function show(earlier) {
    const count = status.problems.length + status.loops.length;
    page.classList.remove("outdated");
    update(state, count ? badge("bad", counted(count, "problem")) : badge("good", "Live"));
    update(warnings, warningsOf(status));
    fill(diagram, flow(status, earlier));
    update(loops, loopSection(status));
    update(hooks, hookTable(status.hooks));
    update(workers, workerTable(status.workers));
  }

  function showOutdated(cause) {
    const since = dateTime(status.clock * 1000);
    page.classList.add("outdated");
    update(state, badge("bad", "Not live"));
    update(warnings, banner("bad", `These figures are of ${since}. ${sentence(cause)} Trying again.`));
  }

  async function read() {
    const late = setTimeout(showOutdated, LATE_SECONDS * 1000, "the server is not answering");
    try {
      const [earlier, askedAt] = [status, performance.now()];
      status = await get("status", {}, signal);
      show(earlier);
      failures.follow(status, askedAt);
    } catch (error) {
      if (!signal.aborted) showOutdated(error.message);
    }
    clearTimeout(late);
  }

  async function poll() {
    if (!document.hidden) await read();
    if (!signal.aborted) setTimeout(poll, INTERVAL);
  }

  show();
  setTimeout(poll, INTERVAL);
  return page;
}

const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** Leaves alone what has not changed, so that its text can be selected and is not announced again. */
function update(element, content) {
  const drawn = h("div", {}, content);
  if (drawn.textContent === element.textContent) return;
  const left = element.querySelector(".sheet")?.scrollLeft;
  refill(element, [...drawn.childNodes]);
  element.querySelector(".sheet")?.scrollTo(left, 0);
}

function warningsOf({ problems }) {
  const shown = problems.slice(0, MOST_PROBLEMS).map(({ cause, cure }) => `${sentence(cause)} ${cure}`);
  if (problems.length > shown.length) shown.push(`\`streams status\` lists all ${number(problems.length)}.`);
  return shown.map((text) => banner("bad", h("span", {}, withCode(text))));
}
