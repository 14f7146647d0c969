// Results and facets. With no text it is the front page, and lists everything.

import { address, go, numberIn, setTitle } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, number, typeName } from "../core/words.js";
import { card, link } from "../parts/summaries.js";
import { filtered, pager } from "../parts/lists.js";
import { emptyState } from "../parts/states.js";

const FACETS = {
  type: "Type",
  platform: "Platform",
  environment: "Environment",
  owner: "Owner",
  tag: "Tag",
  domain: "Domain",
};
const FIRST_VALUES = 6;

export async function searchView(params, signal) {
  const chosen = Object.fromEntries(Object.keys(FACETS).map((name) => [name, params.getAll(name)]));
  const asked = { q: params.get("q") ?? "", ...chosen };
  const start = numberIn(params, "start", 0);
  setTitle(asked.q || "Catalogue");
  const found = await get("search", { ...asked, start }, signal);
  const isFiltered = Object.values(chosen).some((values) => values.length);
  if (!found.total && !isFiltered) return nothingFound(asked.q);

  const heading = h(
    "div",
    { class: "heading" },
    h("h1", {}, asked.q ? `Results for “${asked.q}”` : "Catalogue"),
    h("span", { class: "muted" }, counted(found.total, "entity", "entities")),
    isFiltered && h("a", { class: "last", href: address("search", { q: asked.q }) }, "Clear filters"),
  );
  const results = found.total
    ? h(
        "ol",
        { class: "sheet rows results" },
        found.results.map((hit) => result(found.summaries[hit.urn], hit.description)),
      )
    : emptyState("Nothing matches these filters", "Clear a filter to see more.");
  const turn = (to) => go(address("search", { ...asked, start: to || null }));
  return h(
    "div",
    { class: "page with-facets" },
    h("div", {}, heading, results, pager(start, found.page_size, found.reachable, turn)),
    h(
      "aside",
      { class: "facets", "aria-label": "Filters" },
      Object.keys(FACETS).map((name) => facet(name, found, asked)),
    ),
  );
}

function nothingFound(text) {
  if (text) return emptyState(`Nothing matches “${text}”`, "Try fewer words, or the beginning of a name.");
  return emptyState(
    "The catalogue is empty",
    "Load a file with `streams ingest FILE`, or the sample with `streams up --demo`.",
  );
}

function result(summary, description) {
  return h("li", {}, card(summary, link(summary)), description && h("p", { class: "excerpt" }, description));
}

function facet(name, found, asked) {
  const { values = [], truncated } = found.facets[name] ?? {};
  const isChosen = ({ value }) => asked[name].includes(value);
  const unmatched = asked[name].filter((value) => !values.some((each) => each.value === value));
  const all = [...values, ...unmatched.map((value) => ({ value, count: 0 }))];
  if (!all.length) return null;

  const nameOf = ({ value }) => (name === "type" ? typeName(value) : (found.summaries[value]?.name ?? value));
  function choice(each) {
    const next = isChosen(each)
      ? asked[name].filter((value) => value !== each.value)
      : [...asked[name], each.value];
    const onchange = () => go(address("search", { ...asked, [name]: next }));
    const box = h("input", {
      type: "checkbox",
      checked: isChosen(each),
      "data-key": `${name} ${each.value}`,
      onchange,
    });
    return h(
      "label",
      { title: each.value },
      box,
      h("span", {}, nameOf(each)),
      h("span", { class: "count" }, number(each.count)),
    );
  }

  const first = all.filter((each, place) => place < FIRST_VALUES || isChosen(each));
  const rest = all.filter((each) => !first.includes(each));
  const more = h(
    "details",
    {},
    h("summary", {}, `${rest.length} more`),
    filtered(rest, {
      label: `Find a ${FACETS[name].toLowerCase()}`,
      textOf: nameOf,
      draw: (some) => some.map(choice),
    }),
    truncated && h("p", { class: "muted" }, "Narrow the search to see rarer values."),
  );
  return h("fieldset", {}, h("legend", {}, FACETS[name]), first.map(choice), rest.length > 0 && more);
}
