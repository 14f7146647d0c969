// The facts that people edit, each drawn by a function of its own.

import { h } from "../core/dom.js";
import { dateTime, humanised } from "../core/words.js";
import { withEditor } from "../edit/entity.js";
import { section } from "../parts/lists.js";
import { markdown, webLink } from "../parts/markdown.js";
import { banner } from "../parts/states.js";
import { mention, mentionChip, mentionName } from "./mentions.js";
import { folded } from "./values.js";

/** An entity whose type cannot have the aspect gets no section for it. */
function fact(entity, aspect, title, items) {
  if (!entity.possible_aspects.includes(aspect)) return null;
  return withEditor(section(title, items.length ? items : h("p", { class: "muted" }, "None")), entity);
}

const chips = (labels, entity) => labels.map(({ urn }) => mentionChip(urn, entity));

export function description(entity) {
  const { description: text, can_be_described } = entity;
  if (!text && !can_be_described) return null;
  const drawn = section(
    "Description",
    text ? folded(text, markdown(text), 30, 3000) : h("p", { class: "muted" }, "It has no description."),
  );
  return can_be_described ? withEditor(drawn, entity) : drawn;
}

export function deprecation(entity) {
  if (!entity.deprecation) return null;
  const { note, decommission_time: time, replacement } = entity.deprecation;
  const lines = [
    h("b", {}, "Deprecated"),
    note && markdown(note),
    time && h("p", {}, "To be removed on ", h("time", {}, dateTime(time))),
    replacement && h("p", {}, "Replaced by ", mention(replacement, entity)),
  ];
  return banner("warn", h("div", {}, lines));
}

export function owners(entity) {
  const kindName = (kind) =>
    kind.startsWith("urn:li:")
      ? mentionName(kind, entity)
      : humanised(kind.replace("DATAOWNER", "DATA_OWNER"));
  const owner = ({ urn, kind }) =>
    h("p", {}, mentionChip(urn, entity), kind !== "NONE" && h("span", { class: "kind" }, kindName(kind)));
  return fact(entity, "ownership", "Owners", entity.owners.map(owner));
}

export const domain = (entity) => fact(entity, "domains", "Domain", chips(entity.domains, entity));

export const tags = (entity) => fact(entity, "globalTags", "Tags", chips(entity.tags, entity));

export const terms = (entity) => fact(entity, "glossaryTerms", "Terms", chips(entity.terms, entity));

export function links(entity) {
  const link = ({ url, label }) => {
    const drawn = webLink(url, label || url);
    // An address that cannot be followed is still shown.
    return h("p", {}, drawn, typeof drawn === "string" && label && h("span", { class: "kind" }, ` ${url}`));
  };
  return fact(entity, "institutionalMemory", "Links", entity.links.map(link));
}

export function structuredProperties(entity) {
  const items = entity.structured_properties.map((each) => structuredProperty(each, entity));
  return fact(entity, "structuredProperties", "Structured properties", items);
}

export function structuredProperty({ urn, values }, entity) {
  const one = (each) => (String(each).startsWith("urn:li:") ? mention(each, entity) : webLink(String(each)));
  const list = values.map((each, place) => [place > 0 && ", ", one(each)]);
  return h("p", { class: "property" }, h("span", { class: "muted" }, mention(urn, entity), ": "), list);
}

export function columnDescription({ description: text, label }) {
  return [label && h("p", { class: "muted" }, label), text && folded(text, markdown(text))];
}

export const columnLabels = (column, entity) => [
  chips(column.labels ?? [], entity),
  column.structured_properties?.map((each) => structuredProperty(each, entity)),
];
