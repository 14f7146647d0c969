// Each version of each aspect of an entity and its siblings, newest first, as sentences and as what differs.

import { entityAddress, numberIn } from "../core/address.js";
import { get, post } from "../core/api.js";
import { button, fill, h } from "../core/dom.js";
import { counted, dateTime, humanised, number, sentence } from "../core/words.js";
import { refresh } from "../frame.js";
import { siblingName } from "../overview/mentions.js";
import { table } from "../parts/lists.js";
import { dismissNotice, emptyState, notify } from "../parts/states.js";
import { link } from "../parts/summaries.js";

const STEP = 50;
const SHOWN_AT_ONCE = 4;
const ONE_LINE = 100;
const SYSTEM_USER = "urn:li:corpuser:__datahub_system";
const NO_RUN = "no-run-id-provided";
const TITLES = new Map([
  ["globalTags", "Tags"],
  ["glossaryTerms", "Terms"],
  ["institutionalMemory", "Links"],
  ["schemaMetadata", "Columns"],
  ["editableSchemaMetadata", "Edits of columns"],
  ["lineageProvenance", "Edits and owners of lineage"],
]);

const titleOf = (aspect) => TITLES.get(aspect) ?? humanised(aspect);

export async function historyTab(entity, params, signal) {
  const { urn } = entity;
  if (!entity.summaries[urn].exists)
    return emptyState("It has no history", "An entity's history begins when it is first ingested.");
  const [count, apart] = [numberIn(params, "count", STEP), params.get("apart")];
  const { results, has_more, summaries } = await get("history", { urn, count, apart }, signal);
  const older = entityAddress(urn, { tab: "history", count: count + STEP, apart });
  return [
    ingestions(entity.ingestions),
    h(
      "ol",
      { class: "sheet rows history" },
      results.map((each) => version(each, entity, summaries)),
    ),
    has_more &&
      h("p", { class: "pager" }, h("a", { href: older, "data-key": "older" }, "Show older changes")),
  ];
}

/** The loads that wrote the entity's current aspects. */
function ingestions(loads) {
  if (loads.every(({ run_id: run }) => run === NO_RUN)) return null;
  const row = ({ run_id: run, time, aspects }) => [
    run === NO_RUN ? h("span", { class: "muted" }, "None given") : h("span", { class: "mono" }, run),
    h("time", {}, dateTime(time)),
    aspects.toSorted().join(", "),
  ];
  return h(
    "details",
    { class: "folded ingestions" },
    h("summary", {}, "Ingestions that wrote the current aspects"),
    table(["Run id", "Last change", "Aspects"], loads.map(row)),
  );
}

function version(change, entity, summaries) {
  const { urn, aspect, version, time, sentences, unsaid, differences, changes } = change;
  const when = h(
    "div",
    { class: "kind" },
    h("time", {}, dateTime(time)),
    author(change, summaries),
    entity.has_lineage && h("a", { href: entityAddress(urn, { tab: "lineage", at: time }) }, "Lineage then"),
  );
  const where =
    entity.group.length > 1 && entity.group.includes(urn) && ` of the ${siblingName(urn, entity)}`;
  const said = sentences.map((each) => h("p", { class: "said" }, spoken(each, summaries)));
  const problem = h("p", { class: "problem", role: "alert" });
  const what = h(
    "div",
    {},
    h("h2", {}, titleOf(aspect), h("span", { class: "count" }, `version ${version}`, where)),
    said,
    unsaid > 0 && h("p", { class: "muted" }, `And ${number(unsaid)} more.`),
    change.earlier_pruned && h("p", { class: "muted" }, "Earlier versions are no longer kept."),
    problem,
    changes > 0 &&
      h(
        "details",
        { open: version > 1 && changes <= SHOWN_AT_ONCE && !JSON.stringify(differences).includes("urn:li:") },
        h("summary", {}, counted(changes, "difference")),
        differences.map(difference),
        changes > differences.length &&
          h("p", { class: "muted" }, `Only the first ${differences.length} are shown.`),
      ),
  );
  const undo = change.may_undo && undoButton(change, said[0].textContent, problem);
  return h("li", {}, when, h("div", { class: "change" }, what, undo));
}

function author({ actor, pipeline, run_id: run }, summaries) {
  const load = pipeline ? `Pipeline ${pipeline}` : run !== NO_RUN && `Run ${run}`;
  const person = actor === SYSTEM_USER ? !load && "System" : summaries[actor].name;
  return [person && h("p", { title: actor }, person), load && h("p", {}, load)];
}

/** Only what is stored is a link: nothing else may be left that mentions the rest. */
function spoken(parts, summaries) {
  const name = (summary) => (summary.exists ? link(summary) : h("b", { title: summary.urn }, summary.name));
  const isClosed = typeof parts.at(-1) === "string" && /[.?!…]”?$/.test(parts.at(-1));
  return [parts.map((part) => (part.urn ? name(summaries[part.urn]) : part)), !isClosed && "."];
}

function undoButton({ urn, aspect, version, time }, said, problem) {
  let isWaiting = false;
  async function undo() {
    if (isWaiting) return;
    isWaiting = true;
    dismissNotice();
    fill(problem);
    try {
      await post("undo", { urn, aspect, version, time });
      await refresh();
      notify("It is undone. The newest entry shows that.");
    } catch (error) {
      const outcome = error.status ? "It was not undone" : "It may not have been undone";
      fill(problem, sentence(`${outcome}: ${error.message}`));
    }
    isWaiting = false;
  }
  return button("Undo", undo, {
    "aria-label": `Undo: ${said}`,
    "data-key": `undo ${urn} ${aspect} ${version}`,
  });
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
