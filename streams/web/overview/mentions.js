// The entities that a page mentions. One is a link only if it has a page that the reader may open.

import { entityAddress } from "../core/address.js";
import { h } from "../core/dom.js";
import { columnName } from "../core/words.js";
import { detailOf, icon, qualifier } from "../parts/summaries.js";

/** A column is named after its table, unless that is this page's. Its link leads to its row there. */
function target(urn, entity) {
  const [holder, column] = entity.mentioned_columns[urn] ?? [urn];
  const summary = entity.summaries[holder];
  const table = entity.group?.includes(holder) ? "" : `${summary.name}.`;
  return {
    summary,
    name: column === undefined ? summary.name : table + columnName(column),
    href: !entity.unlinked.includes(holder) && entityAddress(holder, { column }),
  };
}

export function mention(urn, entity) {
  const { name, href } = target(urn, entity);
  return h(href ? "a" : "span", { href, title: urn }, name);
}

export function mentionChip(urn, entity) {
  const { summary, name, href } = target(urn, entity);
  const label = h("span", {}, name, qualifier(summary));
  return h(href ? "a" : "span", { class: "chip", href, title: urn }, icon(summary), label);
}

/** With its icon and its kind, by which things of one name can be told apart. */
export function mentionRow(urn, entity) {
  const { summary } = target(urn, entity);
  const isColumn = Object.hasOwn(entity.mentioned_columns, urn);
  const kind = isColumn ? "Column" : detailOf(summary);
  const lines = [h("span", { class: "name" }, mention(urn, entity)), h("span", { class: "kind" }, kind)];
  return h("span", { class: "summary" }, icon(summary), h("span", { class: "lines" }, lines));
}

export const mentionName = (urn, entity) => target(urn, entity).name;

/** Names one of a group of siblings, such as "dbt model". */
export function siblingName(urn, { summaries, group }) {
  const nameOf = ({ platform, subtype }) => [platform, subtype?.toLowerCase()].filter(Boolean).join(" ");
  const name = nameOf(summaries[urn]);
  const isShared = group.some((other) => other !== urn && nameOf(summaries[other]) === name);
  return isShared ? `${name} ${summaries[urn].path ?? summaries[urn].name}` : name;
}
