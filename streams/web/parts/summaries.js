// Shows an entity's summary: its icon, name and badges.

import { entityAddress } from "../core/address.js";
import { h, svg } from "../core/dom.js";
import { counted, dotted, typeName } from "../core/words.js";

const PERSON = "M8 8a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5ZM3 13.5c.5-4.5 9.5-4.5 10 0";
const RUN = "M5 3v10l8-5Z";
const FOLDER = "M2 4h4l1.5 1.5H14V13H2Z";
const STACK = "M2.5 3h11v4h-11ZM2.5 9h11v4h-11ZM5 5h.01M5 11h.01";
// The drawing and the colour of each type.
const LOOKS = new Map(
  Object.entries({
    dataset: ["M2.5 3h11v10h-11ZM2.5 6.5h11M6.5 6.5V13", "data"],
    container: [FOLDER, "plain"],
    dataJob: [RUN, "job"],
    dataProcessInstance: [RUN, "plain"],
    dataFlow: ["M2 3h4v4H2ZM10 9h4v4h-4ZM6 5h6v4", "job"],
    chart: ["M4 13V8M8 13V3M12 13V6", "report"],
    dashboard: ["M2.5 3h11v10h-11ZM7 3v10M7 8h6.5", "report"],
    tag: ["M2.5 2.5h5l6 6-5 5-6-6ZM5.5 5.5h.01", "label"],
    glossaryTerm: ["M4 2.5h8v11l-4-3-4 3Z", "label"],
    glossaryNode: [FOLDER, "label"],
    dataPlatform: [STACK, "plain"],
    dataPlatformInstance: [STACK, "plain"],
    domain: [
      "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11ZM2.5 8h11M8 2.5c-3 3-3 8 0 11 3-3 3-8 0-11",
      "label",
    ],
    corpuser: [PERSON, "plain"],
    corpGroup: [PERSON, "plain"],
  }),
);
const OTHER = ["M8 2l5.5 3v6L8 14l-5.5-3V5Z", "plain"];

export function icon(summary) {
  const [path, colour] = LOOKS.get(summary.type) ?? OTHER;
  return h(
    "span",
    { class: `icon ${colour}`, "aria-hidden": "true" },
    svg("svg", { viewBox: "0 0 16 16" }, svg("path", { d: path })),
  );
}

/** Says what the entity is, such as "Snowflake · View · PROD". */
export function kindOf(summary) {
  const platforms = [...new Set([summary.platform, ...summary.sibling_platforms])].filter(Boolean);
  return dotted([platforms.join(" + "), summary.subtype ?? typeName(summary.type), summary.environment]);
}

/** Its kind, and where it is or what else tells it from others of its name. */
export const detailOf = (summary) =>
  withFacts(kindOf(summary), [summary.path, summary.context, ...summary.qualifiers]);

/** Adds to a line of facts those that it lacks. */
export function withFacts(line, facts) {
  const present = new Set(line.split(/ [·+] /));
  return dotted([line, ...new Set(facts.filter((fact) => !present.has(fact)))]);
}

/** For a name that stands alone, as in a chip. It is drawn only if the view has another of that name. */
export const qualifier = ({ qualifiers }) =>
  qualifiers.length > 0 && h("span", { class: "qualifier" }, ` ${dotted(qualifiers)}`);

export function badges(summary) {
  return [
    summary.removed && h("span", { class: "badge bad" }, "Deleted"),
    summary.deprecated && h("span", { class: "badge warn" }, "Deprecated"),
    healthMarks(summary),
  ];
}

export const healthMarks = ({ failing_tests: tests, open_incidents: incidents }) => [
  tests > 0 && h("span", { class: "badge bad" }, counted(tests, "failing test")),
  incidents > 0 && h("span", { class: "badge warn" }, counted(incidents, "open incident")),
];

export const link = (summary, params) =>
  h("a", { href: entityAddress(summary.urn, params), title: summary.urn }, summary.name);

export const chip = (summary) =>
  h(
    "a",
    { class: "chip", href: entityAddress(summary.urn), title: summary.urn },
    icon(summary),
    h("span", {}, summary.name, qualifier(summary)),
  );

/** Draws the icon beside two lines. `name` can be a link. */
export function card(summary, name = summary.name) {
  const detail = detailOf(summary);
  const lines = [
    h("span", { class: "name" }, name, badges(summary)),
    h("span", { class: "kind", title: detail }, detail),
  ];
  return h("span", { class: "summary" }, icon(summary), h("span", { class: "lines" }, lines));
}
