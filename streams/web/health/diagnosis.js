// What `diagnose` finds on an entity and upstream of it, and what it could not see.

import { remember } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { columnName, counted, dateTime, humanised, number, typeName } from "../core/words.js";
import { mention, mentionChip } from "../overview/mentions.js";
import { changedAddress, choice } from "../parts/choices.js";
import { factLine } from "../parts/lists.js";
import { banner, load } from "../parts/states.js";
import { DAY } from "../parts/times.js";

const WINDOWS = [["", "The last 24 hours"], ...[3, 7, 30, 90].map((n) => [`${n}d`, `The last ${n} days`])];
const LABELS = { FAILING_ASSERTION: "Failing test", UNUSUAL_ROW_COUNT: "Odd row count" };
const FAILURES = ["FAILED_RUN", "FAILING_ASSERTION", "DELETED", "COLUMN_DROPPED"];
const RELATED = { assertion: "The test", incident: "The incident", dataProcessInstance: "The run" };
const SHOWN_UNFOLDED = 8;

/** `since` in the address is a number of days, such as `7d`, or a time in ms. */
export function diagnosisSection(entity, params, signal) {
  const since = /^(\d{1,4}d|\d{1,15})$/.test(params.get("since")) ? params.get("since") : "";
  const asked = { since, column: params.get("column") };
  const body = h("div");
  const show = () => load(body, async () => report(await get("diagnosis", query(entity, asked), signal)));
  const change = (name) => (value) => {
    asked[name] = value;
    remember(changedAddress(asked));
    show();
  };
  const own = since.endsWith("d")
    ? `The last ${counted(parseInt(since), "day")}`
    : `Since ${dateTime(+since)}`;
  const windows = WINDOWS.some(([value]) => value === since) ? WINDOWS : [...WINDOWS, [since, own]];
  const names = new Set([...entity.columns.map((column) => column.name), asked.column].filter(Boolean));
  const columns = [["", "Any column"], ...[...names].map((name) => [name, columnName(name)])];
  const controls = [
    choice("Window", windows, since, change("since")),
    names.size > 0 && choice("Column", columns, asked.column, change("column")),
  ];
  show();
  const title = h("h2", {}, "What happened here and upstream");
  return h(
    "section",
    {},
    h("div", { class: "titled" }, title, h("div", { class: "toolbar" }, controls)),
    body,
  );
}

/** A column of a group is asked for on a sibling that has it, as that one spells it. */
function query(entity, { since, column }) {
  const holders = entity.columns.find((each) => each.name === column)?.stored_on ?? {};
  const urn = entity.urn in holders ? entity.urn : (Object.keys(holders)[0] ?? entity.urn);
  const time = since.endsWith("d") ? Math.max(0, Date.now() - parseInt(since) * DAY) : since;
  return { urn, column: holders[urn] ?? column, since: time };
}

function report({ findings, total, gaps, upstreams, since, mentions }) {
  const reach = upstreams ? `here or in ${counted(upstreams, "upstream")}` : "here, and no upstream is known";
  const nothing = `Since ${dateTime(since)}, nothing was found ${reach}.`;
  const cause = (each) => h("li", {}, finding(each, mentions, true), consequences(each, mentions));
  return [
    total > findings.length &&
      banner("", `These are the first ${findings.length} of ${number(total)} findings.`),
    findings.length
      ? h("ol", { class: "sheet rows", "aria-label": "Findings" }, findings.map(cause))
      : h("p", { class: "muted" }, nothing),
    gaps.length > 0 &&
      h(
        "div",
        { class: "gaps" },
        h("h3", {}, "What could not be seen"),
        gaps.map((each) => gap(each, mentions)),
      ),
  ];
}

function consequences({ consequences: following, total }, mentions) {
  if (!total) return null;
  const rest = total > following.length && `, of which the first ${following.length} are here`;
  return h(
    "details",
    { class: "folded consequences" },
    h("summary", {}, `${counted(total, "finding follows", "findings follow")} from this`, rest),
    h(
      "ol",
      {},
      following.map((each) => h("li", {}, finding(each, mentions, false))),
    ),
  );
}

function finding(found, mentions, isCause) {
  const { kind, entity, path, related } = found;
  const tone = found.is_over ? "" : FAILURES.includes(kind) ? "bad" : "warn";
  const summary = mentions.summaries[entity];
  const facts = [
    summary && [summary.platform, summary.subtype ?? typeName(summary.type)].filter(Boolean).join(" "),
    h("time", {}, dateTime(found.time)),
    found.is_over && "It is over",
    found.is_older && "Began before the window",
    found.certainty && `${found.certainty === "certain" ? "Reaches" : "May reach"} the column`,
    related && relatedLink(related, mentions),
  ];
  const owners = [...new Set(found.owners.map((owner) => owner.urn))].map((urn) =>
    mentionChip(urn, mentions),
  );
  const steps = path.map((urn) => h("li", {}, mention(urn, mentions)));
  const lines = [
    h("p", {}, h("b", {}, mention(entity, mentions)), " ", found.message),
    factLine(facts),
    isCause && path.length > 1 && h("ol", { class: "path", "aria-label": "Path" }, steps),
  ];
  return h(
    "div",
    { class: "finding" },
    h("span", { class: `badge ${tone}` }, LABELS[kind] ?? humanised(kind)),
    h("div", {}, lines),
    h("div", { class: "owners" }, owners.length ? owners : h("span", { class: "kind" }, "No owner")),
  );
}

function relatedLink(urn, mentions) {
  const element = mention(urn, mentions);
  const label = RELATED[mentions.summaries[urn]?.type];
  if (label && !element.href) return null;
  if (label) element.textContent = label;
  return element;
}

function gap({ message, entities, total }, mentions) {
  const chips = entities.map((urn) => mentionChip(urn, mentions));
  const rest = [
    chips.slice(SHOWN_UNFOLDED),
    total > chips.length && `and ${number(total - chips.length)} more`,
  ];
  return h(
    "div",
    {},
    h("p", {}, message),
    chips.slice(0, SHOWN_UNFOLDED),
    total > SHOWN_UNFOLDED &&
      h("details", {}, h("summary", {}, `${number(total - SHOWN_UNFOLDED)} more`), rest),
  );
}
