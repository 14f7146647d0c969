// A test's results: a strip of the recent ones, and the details of one.

import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { dateTime } from "../core/words.js";
import { webLink } from "../parts/markdown.js";
import { stepper } from "../parts/stepper.js";

const RESULTS = new Map([
  ["FAILURE", ["Failed", "bad"]],
  ["ERROR", ["Could not run", "warn"]],
  ["SUCCESS", ["Passed", "good"]],
  ["INIT", ["Starting", "unknown"]],
]);
// The server's limit on one request.
const MAX_TESTS = 100;

const lookOf = (result) => RESULTS.get(result.type) ?? ["No result", "unknown"];

export const resultBadge = (result) => h("span", { class: `badge ${lookOf(result)[1]}` }, lookOf(result)[0]);

export const hasFailed = (result) => ["FAILURE", "ERROR"].includes(result.type);

/** Maps each test that has results to its last ones, newest first. */
export async function readResults(urns, count, signal) {
  const found = new Map();
  for (let start = 0; start < urns.length; start += MAX_TESTS) {
    const { results } = await post(
      "test-results",
      { urns: urns.slice(start, start + MAX_TESTS), count },
      signal,
    );
    for (const [urn, its] of Object.entries(results)) found.set(urn, its);
  }
  return found;
}

/** Gives the strip, and an element that shows the result chosen on it: at first, the latest if it failed. */
export function strip(name, newestFirst) {
  const results = newestFirst.toReversed();
  const describe = (place) => `${lookOf(results[place])[0]}, ${dateTime(results[place].time)}`;
  const cell = (result, place) =>
    h("span", { class: lookOf(result)[1], title: describe(place), onclick: () => choose(place) });
  const cells = results.map(cell);
  const element = h("div", { class: "strip" }, cells);
  const chosen = h("div", { class: "result" });

  function onChoose(place) {
    cells.forEach((each, at) => each.classList.toggle("chosen", at === place));
    const result = results[place];
    fill(chosen, h("p", {}, resultBadge(result), h("time", {}, dateTime(result.time))), details(result));
  }

  const choose = stepper(element, { label: `Results of ${name}`, count: results.length, describe, onChoose });
  const latest = results.findLastIndex((result) => result.type);
  if (latest >= 0 && hasFailed(results[latest])) choose(latest);
  return [element, chosen];
}

export function details({ details: pairs, address }) {
  const pair = ([name, text]) => h("div", {}, h("dt", {}, name), h("dd", {}, webLink(text)));
  const all = address ? [...pairs, ["Report", address]] : pairs;
  return all.length > 0 && h("dl", { class: "measures" }, all.map(pair));
}
