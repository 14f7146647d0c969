// Everything downstream of an entity or of one of its columns, with the owners to tell.

import { entityAddress, numberIn, remember } from "../core/address.js";
import { download, get } from "../core/api.js";
import { button, debounced, fill, h } from "../core/dom.js";
import { capitalised, columnName, counted, dateTime, number, sentence } from "../core/words.js";
import { card, chip, link } from "../parts/summaries.js";
import { filterBox, table } from "../parts/lists.js";
import { banner, emptyState, load, notify } from "../parts/states.js";
import { timePicker } from "../parts/time-picker.js";

const STEP = 100;

export async function impactTab(entity, params, signal) {
  const { urn } = entity;
  const asked = {
    column: params.get("column"),
    at: numberIn(params, "at"),
    filter: params.get("filter"),
    apart: params.get("apart") && 1,
  };
  const body = h("div", { class: "impact" });
  const column = h("select", { onchange: () => change({ column: column.value }) });
  const columnField = h("label", { class: "field", hidden: true }, "A change to", column);
  const filter = filterBox(
    "Filter by name or owner",
    debounced(() => change({ filter: filter.value.trim() }, true), 250),
  );
  filter.value = asked.filter ?? "";
  const columnsAt = new Map();

  function show() {
    const question = { urn, ...asked };
    load(body, async () => {
      const columns = await offerColumns(question);
      const found = await get("impact", question, signal);
      return [question.at !== null && past(question.at, columns.kept), affected(found, question)];
    });
  }

  async function offerColumns({ at, apart }) {
    if (!columnsAt.has(at)) columnsAt.set(at, await get("columns", { urn, at, apart }, signal));
    if (at === asked.at) {
      const names = new Set(
        [...columnsAt.get(at).columns.map((it) => it.name), asked.column].filter(Boolean),
      );
      const option = (name) =>
        h("option", { value: name, selected: name === asked.column }, columnName(name));
      fill(column, h("option", { value: "" }, "Any column"), [...names].map(option));
      columnField.hidden = !names.size;
    }
    return columnsAt.get(at);
  }

  /** Typing makes no step in the browser's history. */
  function change(changes, isTyping) {
    if (signal.aborted) return;
    const target = entityAddress(urn, { tab: "impact", ...Object.assign(asked, changes) });
    if (isTyping) history.replaceState(history.state, "", target);
    else remember(target);
    show();
  }

  function save() {
    const name = `impact-${entity.summaries[urn].name.replace(/[^\p{L}\p{N}_.-]+/gu, "-").slice(0, 80)}.csv`;
    download("impact", { urn, ...asked, filter: filter.value, format: "csv" }, name).catch((error) =>
      notify(sentence(error.message)),
    );
  }

  show();
  const controls = [
    columnField,
    timePicker(asked.at, (at) => change({ at })),
    filter,
    button("Download CSV", save, { class: "last" }),
  ];
  return [h("div", { class: "toolbar impact-controls" }, controls), body];
}

function past(at, areColumnsKept) {
  const columns = areColumnsKept ? "" : " Its columns of that time are no longer kept.";
  return banner("warn", `Impact as it stood on ${dateTime(at)}, with today's owners.${columns}`);
}

function affected({ total, matching, warnings, results, summaries }, { column, at, apart }) {
  if (!total && warnings.length) return emptyState("Nothing that you can read is downstream", ...warnings);
  if (!total)
    return emptyState("Nothing is downstream", "No lineage that the catalogue knows of leads on from here.");
  const ofColumn = ({ certainty, columns }) => [
    h("span", { class: `badge ${certainty === "certain" ? "warn" : ""}` }, capitalised(certainty)),
    h("span", { class: "mono" }, columns.map(columnName).join(", ")),
  ];
  const named = (summary) =>
    card(apart ? { ...summary, sibling_platforms: [] } : summary, link(summary, { at }));
  const row = (each) => [
    named(summaries[each.urn]),
    h("span", { class: "hops" }, each.degree),
    [...new Set(each.owners.map((owner) => owner.urn))].map((owner) => chip(summaries[owner])),
    ...(column ? ofColumn(each) : []),
  ];
  const headings = ["Entity", "Hops", "Owners", ...(column ? ["Impact", "Columns"] : [])];
  const list = h("div");
  const draw = (count) =>
    fill(
      list,
      table(headings, results.slice(0, count).map(row)),
      results.length > count &&
        button(`Show more (${number(results.length - count)} left)`, () => draw(count + STEP), {
          class: "more",
        }),
    );
  const share = matching < total ? `${number(matching)} of ` : "";
  return h(
    "section",
    {},
    h("h2", {}, `${share}${counted(total, "entity", "entities")} downstream`),
    warnings.map((warning) => banner("warn", warning)),
    results.some((each) => each.certainty === "possible") &&
      h(
        "p",
        { class: "muted" },
        "Possible means that it may read the column, but no column lineage says so.",
      ),
    matching > results.length &&
      banner("", `The first ${number(results.length)} are listed here. The CSV holds them all.`),
    matching ? draw(STEP) : h("p", { class: "muted" }, "Nothing matches the filter."),
  );
}
