// What an entity's producer sent: its main facts, its properties, and all else by aspect.

import { h } from "../core/dom.js";
import { number } from "../core/words.js";
import { filtered, section, withCount } from "../parts/lists.js";
import { mentionRow, siblingName } from "./mentions.js";
import { definitions, firstOf, value } from "./values.js";

const LARGE_KINDS = ["code", "markdown", "list", "table", "record"];
const TONES = new Map(
  Object.entries({ Success: "good", Passing: "good", Failure: "bad", Failing: "bad", Error: "warn" }),
);

const isLarge = (fact) => LARGE_KINDS.includes(fact.value[0]);

/** In a group, adds which sibling the fact is from. */
const sourced = (title, fact, entity) =>
  withCount(title, entity.group.length > 1 && siblingName(fact.stored_on, entity));

/** The facts that fit on a line. */
export function shortFacts(entity) {
  const pair = (fact) => {
    const tone = ["Outcome", "Status"].includes(fact.title) && TONES.get(fact.value[1]);
    const shown = tone ? h("span", { class: `badge ${tone}` }, fact.value[1]) : value(fact.value, entity);
    return [sourced(fact.title, fact, entity), shown];
  };
  const facts = entity.facts.filter((fact) => !isLarge(fact));
  return facts.length > 0 && section("About", definitions(facts.map(pair), "sheet"));
}

export function largeFacts(entity) {
  return entity.facts.filter(isLarge).map((fact) => {
    const [kind, content] = fact.value;
    const title = withCount(fact.title, kind === "list" && number(content.length));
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
      sourced(title, fact, entity),
      kind === "record" ? h("div", { class: "sheet" }, drawn) : drawn,
    );
  });
}

export function properties(entity) {
  return [...Map.groupBy(entity.properties, (fact) => fact.stored_on).values()].map((facts) =>
    section(
      sourced("Properties", facts[0], entity),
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
    const title = [sourced(h("b", {}, fact.title), fact, entity), h("span", { class: "kind" }, labels)];
    const draw = () =>
      element.open && element.children.length === 1 && element.append(value(fact.value, entity));
    const element = h("details", { open: hasLittle, ontoggle: draw }, h("summary", {}, title));
    draw();
    return element;
  };
  const all = entity.details.map(aspect);
  return all.length > 0 && section("Details", h("div", { class: "sheet aspects" }, all));
}
