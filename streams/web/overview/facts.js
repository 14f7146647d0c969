// What an entity's producer sent: its main facts, its properties, and all else by aspect.

import { h } from "../core/dom.js";
import { number } from "../core/words.js";
import { filtered, section } from "../parts/lists.js";
import { mentionRow, siblingName } from "./mentions.js";
import { definitions, firstOf, value } from "./values.js";

const LARGE_KINDS = ["code", "markdown", "list", "table", "record"];
const INGESTIONS = "Ingestions";
const NO_RUN_ID = "no-run-id-provided";
const TONES = new Map(
  Object.entries({ Success: "good", Passing: "good", Failure: "bad", Failing: "bad", Error: "warn" }),
);

export const withCount = (title, count) => [title, h("span", { class: "count" }, count)];

const isLarge = (fact) => LARGE_KINDS.includes(fact.value[0]);

/** In a group, says which sibling a fact is from. */
const source = (fact, entity) =>
  entity.group.length > 1 && h("span", { class: "count" }, siblingName(fact.stored_on, entity));

/** The facts that fit on a line. */
export function shortFacts(entity) {
  const pair = (fact) => {
    const tone = ["Outcome", "Status"].includes(fact.title) && TONES.get(fact.value[1]);
    const shown = tone ? h("span", { class: `badge ${tone}` }, fact.value[1]) : value(fact.value, entity);
    return [[fact.title, source(fact, entity)], shown];
  };
  const facts = entity.facts.filter((fact) => !isLarge(fact));
  return facts.length > 0 && section("About", definitions(facts.map(pair), "sheet"));
}

export function largeFacts(entity) {
  return entity.facts.filter(isLarge).map((fact) => {
    const [kind, content] = fact.value;
    const title = [kind === "list" ? withCount(fact.title, number(content.length)) : fact.title];
    const rows = (some) =>
      h(
        "ul",
        { class: "sheet rows entities" },
        some.map((item) =>
          h("li", {}, item[0] === "entity" ? mentionRow(item[1], entity) : value(item, entity)),
        ),
      );
    const drawn = kind === "list" ? firstOf(content, rows) : value(fact.value, entity);
    return section(
      [title, source(fact, entity)],
      kind === "record" ? h("div", { class: "sheet" }, drawn) : drawn,
    );
  });
}

export function properties(entity) {
  return [...Map.groupBy(entity.properties, (fact) => fact.stored_on).values()].map((facts) =>
    section(
      ["Properties", source(facts[0], entity)],
      filtered(facts, {
        label: "Filter properties",
        textOf: (fact) => `${fact.title} ${fact.value[1]}`,
        draw: (some) =>
          definitions(
            some.map((fact) => [fact.title, value(fact.value, entity)]),
            "sheet",
          ),
      }),
    ),
  );
}

/** Each aspect is drawn when it is opened. Those of an entity that has little else start open. */
export function details(entity) {
  const hasLittle = !entity.columns.length && entity.details.length <= 4;
  const aspect = (fact) => {
    const labels = fact.value[1].map(([label]) => label).join(", ");
    const title = [h("b", {}, fact.title), source(fact, entity), h("span", { class: "kind" }, labels)];
    const draw = () =>
      element.open && element.children.length === 1 && element.append(value(fact.value, entity));
    const element = h(
      "details",
      { open: hasLittle && fact.title !== INGESTIONS, ontoggle: draw },
      h("summary", {}, title),
    );
    draw();
    return element;
  };
  const all = [...entity.details, ...ingestions(entity)];
  return all.length > 0 && section("Details", h("div", { class: "sheet aspects" }, all.map(aspect)));
}

/** The loads that wrote the entity's current aspects, as one more of its details. */
function ingestions({ urn, ingestions }) {
  const named = ingestions.filter(({ run_id }) => run_id !== NO_RUN_ID);
  const pairs = named.map(({ run_id, time }) => [run_id, ["time", time]]);
  return pairs.length ? [{ title: INGESTIONS, value: ["record", pairs], stored_on: urn }] : [];
}
