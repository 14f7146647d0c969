// Each column's nulls and distinct values, from the newest profile that has columns.

import { h } from "../core/dom.js";
import { columnName, dateTime, dotted, number } from "../core/words.js";
import { filtered, section, table, withCount } from "../parts/lists.js";

const UNKNOWN = "Not measured";

export function columnsSection({ time, part, columns }) {
  const row = (column) => [
    h("span", { class: "mono" }, columnName(column.name)),
    measure(column.nulls, column.null_share, "warn"),
    measure(column.distinct, column.distinct_share, "data"),
    values(column),
  ];
  const draw = (some) => table(["Column", "Nulls", "Distinct values", "Values"], some.map(row));
  const list = filtered(columns, { label: "Filter the columns", textOf: (column) => column.name, draw });
  return section(
    withCount("Columns", `Profiled ${dateTime(time)}`),
    part && h("p", { class: "muted caption" }, `These figures are not of the whole table, but of ${part}.`),
    h("div", { class: "profiled" }, list),
  );
}

/** A bar that is `share` full. */
export const meter = (share, tone) =>
  h("span", { class: `meter ${tone}` }, share > 0 && h("span", { style: { width: `${share * 100}%` } }));

function measure(count, share, tone) {
  if (count === undefined && share === undefined) return h("span", { class: "kind" }, UNKNOWN);
  const figures = [count !== undefined && number(count), " ", h("span", { class: "kind" }, percent(share))];
  return h("div", { class: "measure" }, h("span", {}, figures), share !== undefined && meter(share, tone));
}

/** Only none is 0%, and only all is 100%. */
function percent(share) {
  if (share === undefined) return null;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
}

function values({ min, max, mean, median, samples }) {
  const rounded = (text) => (/^-?\d+\.\d{5,}$/.test(text) && Math.abs(text) >= 1 ? (+text).toFixed(2) : text);
  const range = min !== undefined && max !== undefined && `${min} to ${max}`;
  const more = dotted([mean && `Mean ${rounded(mean)}`, median && `Median ${rounded(median)}`]);
  const examples = samples && `Such as ${samples.join(", ")}`;
  return [h("p", {}, range), h("p", { class: "kind" }, more || examples)];
}
