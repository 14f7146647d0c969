import { entityAddress } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { columnName, humanised, number } from "../core/words.js";
import { card, chip, link } from "../parts/summaries.js";
import { filtered, section, table } from "../parts/lists.js";
import { banner, emptyState, later } from "../parts/states.js";

export async function overviewTab(entity, _, signal) {
  const summary = entity.summaries[entity.urn];
  if (!summary.exists) {
    const lineage = h("a", { href: entityAddress(entity.urn, { tab: "lineage" }) }, "See its lineage");
    return emptyState(
      "This entity is not in the catalogue",
      "Lineage mentions it, but it was never ingested, or has been erased.",
      lineage,
    );
  }
  const content = [
    summary.deprecated && entity.deprecation_note && banner("warn", `Deprecated: ${entity.deprecation_note}`),
    section(
      "Description",
      h(
        "p",
        { class: entity.description ? "prose" : "muted" },
        entity.description ?? "It has no description.",
      ),
    ),
    entity.columns.length > 0 && columns(entity),
    later(() => members(entity.urn, signal)),
    entity.properties.length > 0 && properties(entity),
  ];
  return h("div", { class: "with-facts" }, h("div", {}, content), facts(entity));
}

function columns({ urn, columns, summaries }) {
  const row = (column) => [
    [
      h(
        "a",
        {
          class: "mono",
          href: entityAddress(urn, { tab: "lineage", column: column.name }),
          title: "Follow its lineage",
        },
        columnName(column.name),
      ),
      column.is_key && h("span", { class: "badge" }, "Key"),
    ],
    h("span", { class: "mono muted clamped", title: column.type }, column.type),
    [h("span", { class: "prose" }, column.description), column.labels.map((label) => chip(summaries[label]))],
  ];
  const draw = (some) => table(["Name", "Type", "Description"], some.map(row));
  const textOf = (column) => `${column.name} ${column.description ?? ""}`;
  return section(
    withCount("Columns", number(columns.length)),
    filtered(columns, { label: "Filter columns", textOf, draw }),
  );
}

async function members(urn, signal) {
  const { results, has_more } = await get("members", { urn }, signal);
  if (!results.length) return null;
  const draw = (some) =>
    h(
      "ul",
      { class: "sheet rows" },
      some.map((summary) => h("li", {}, card(summary, link(summary)))),
    );
  const list = filtered(results, {
    label: "Filter entities",
    textOf: (summary) => `${summary.name} ${summary.urn}`,
    draw,
  });
  return section(withCount("Entities", `${has_more ? "the first " : ""}${number(results.length)}`), list);
}

function properties({ properties, summaries }) {
  const named = properties.map(([name, value]) => [nameOf(name, summaries) ?? name, value]);
  const draw = (some) =>
    table(
      ["Name", "Value"],
      some.map(([name, value]) => [name, h("div", { class: "prose value" }, value)]),
    );
  return section(
    "Properties",
    filtered(named, { label: "Filter properties", textOf: (pair) => pair.join(" "), draw }),
  );
}

function facts({ urn, owners, domains, tags, terms, summaries }) {
  const fact = (title, items) => section(title, items.length ? items : h("p", { class: "muted" }, "None"));
  const chips = (urns) => urns.map((each) => chip(summaries[each]));
  const owner = ([who, kind]) =>
    h(
      "p",
      {},
      chip(summaries[who]),
      kind !== "NONE" && h("span", { class: "kind" }, nameOf(kind, summaries) ?? humanised(kind)),
    );
  return h(
    "aside",
    { class: "facts" },
    fact("Owners", owners.map(owner)),
    fact("Domain", chips(domains)),
    fact("Tags", chips(tags)),
    fact("Terms", chips(terms)),
    section("URN", h("p", { class: "mono muted urn" }, urn)),
  );
}

const nameOf = (text, summaries) => (Object.hasOwn(summaries, text) ? summaries[text].name : null);

const withCount = (title, count) => [title, h("span", { class: "count" }, count)];
