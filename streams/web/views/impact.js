// Everything downstream of an entity or of one of its columns, with the owners to tell.

import { entityAddress, numberIn, remember } from "../core/address.js";
import { download, get } from "../core/api.js";
import { button, h } from "../core/dom.js";
import { capitalised, columnName, counted, number, sentence } from "../core/words.js";
import { card, chip, link } from "../parts/summaries.js";
import { filtered, table } from "../parts/lists.js";
import { banner, emptyState, load, notify } from "../parts/states.js";
import { timePicker } from "../parts/time-picker.js";

export async function impactTab(entity, params, signal) {
  const { urn } = entity;
  const asked = { column: params.get("column"), at: numberIn(params, "at") };
  const body = h("div");
  const show = () => load(body, async () => affected(await get("impact", { urn, ...asked }, signal), asked));

  function change(changes) {
    Object.assign(asked, changes);
    remember(entityAddress(urn, { tab: "impact", ...asked }));
    show();
  }

  function save() {
    const name = `impact-${entity.summaries[urn].name.replace(/[^\p{L}\p{N}_.-]+/gu, "-").slice(0, 80)}.csv`;
    download("impact", { urn, ...asked, format: "csv" }, name).catch((error) =>
      notify(sentence(error.message)),
    );
  }

  const names = new Set([...entity.columns.map((column) => column.name), asked.column].filter(Boolean));
  const options = [...names].map((name) =>
    h("option", { value: name, selected: name === asked.column }, columnName(name)),
  );
  const column = h(
    "select",
    { onchange: () => change({ column: column.value }) },
    h("option", { value: "" }, "Any column"),
    options,
  );
  const controls = [
    names.size > 0 && h("label", { class: "field" }, "A change to", column),
    timePicker(asked.at, (at) => change({ at })),
    button("Download CSV", save, { class: "last" }),
  ];
  show();
  return [h("div", { class: "toolbar" }, controls), body];
}

function affected({ total, warnings, results, summaries }, { column }) {
  if (!total && warnings.length) return emptyState("Nothing that you can read is downstream", ...warnings);
  if (!total)
    return emptyState("Nothing is downstream", "No lineage that the catalogue knows of leads on from here.");
  const ofColumn = ({ certainty, columns }) => [
    h("span", { class: `badge ${certainty === "certain" ? "warn" : ""}` }, capitalised(certainty)),
    h("span", { class: "mono" }, columns.map(columnName).join(", ")),
  ];
  const row = (each) => [
    card(summaries[each.urn], link(summaries[each.urn])),
    each.degree,
    [...new Set(each.owners.map((owner) => owner.urn))].map((owner) => chip(summaries[owner])),
    ...(column ? ofColumn(each) : []),
  ];
  const headings = ["Entity", "Hops", "Owners", ...(column ? ["Impact", "Columns"] : [])];
  const draw = (some) => table(headings, some.map(row));
  const textOf = ({ urn, owners }) =>
    [urn, summaries[urn].name, ...owners.map((owner) => summaries[owner.urn].name)].join(" ");
  return h(
    "section",
    {},
    h("h2", {}, `${counted(total, "entity", "entities")} downstream`),
    warnings.map((warning) => banner("warn", warning)),
    results.some((each) => each.certainty === "possible") &&
      h("p", { class: "muted" }, "Possible means that it may read the column, but no column lineage says so."),
    total > results.length &&
      banner("", `The first ${number(results.length)} are listed here. The CSV holds them all.`),
    filtered(results, { label: "Filter by name or owner", textOf, draw }),
  );
}
