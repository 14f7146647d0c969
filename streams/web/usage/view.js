// The Usage tab: a table's size, queries and columns, or a dashboard's or chart's views.

import { remember } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { columnName, counted, number } from "../core/words.js";
import { mention } from "../overview/mentions.js";
import { changedAddress, choice } from "../parts/choices.js";
import { section, withCount } from "../parts/lists.js";
import { banner, load } from "../parts/states.js";
import { age, date } from "../parts/times.js";
import { timeChart } from "./chart.js";
import { columnsSection, meter } from "./columns.js";

const RANGES = [
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "A year"],
  ["all", "All time"],
];
const DEFAULT_RANGE = "90";
const DAILY = {
  totalSqlQueries: "Queries a day",
  viewsCount: "Views a day",
  executionsCount: "Executions a day",
  uniqueUserCount: "Users a day",
};
const TOTALS = {
  viewsCount: "Views in all",
  executionsCount: "Executions in all",
  favoritesCount: "Favourites",
};

export function usageTab(entity, params, signal) {
  const { urn } = entity;
  const range = RANGES.some(([value]) => value === params.get("days")) ? params.get("days") : DEFAULT_RANGE;
  const isTable = entity.summaries[urn].type === "dataset";
  const body = h("div");

  function show(days) {
    const asked = { urn, days: days === "all" ? null : days, apart: params.get("apart") };
    load(body, async () => {
      const found = await get("usage", asked, signal);
      return [isTable && sizes(found), use(found, isTable), found.columns && columnsSection(found.columns)];
    });
  }

  function change(days) {
    remember(changedAddress({ days: days === DEFAULT_RANGE ? null : days }));
    show(days);
  }

  show(range);
  const note = h("span", { class: "kind" }, "Counted back from the newest report");
  return [h("div", { class: "toolbar" }, choice("Range", RANGES, range, change), note), body];
}

function sizes({ sizes: all, is_cut_off: isCutOff }) {
  const chart = (title, ofPartitions, field, options) => {
    const some = all.filter((each) => each[field] !== null && (each.partition !== null) === ofPartitions);
    const points = some.map((each) => ({ time: each.time, value: each[field], note: each.partition }));
    return points.length > 0 && timeChart(title, points, options);
  };
  const charts = [
    chart("Rows", false, "rows"),
    chart("Rows in each partition", true, "rows", { kind: "dots" }),
    chart("Stored size", false, "bytes", { format: bytes, tick: bytes }),
    chart("Size of each partition", true, "bytes", { kind: "dots", format: bytes, tick: bytes }),
  ].filter(Boolean);
  const none = all.length
    ? "The profiles in this range have no row count or size."
    : "No profile has been reported. A connector sends them when its profiling is on.";
  return section(
    withCount("Size", newest(all.at(-1)?.time)),
    isCutOff && banner("", `Only the profiles since ${date(all[0].time)} are drawn. There are older ones.`),
    charts.length ? h("div", { class: "charts" }, charts) : h("p", { class: "muted" }, none),
  );
}

function use({ use: used, totals, mentions }, isTable) {
  const charts = (titles, series, kind) =>
    Object.entries(titles)
      .filter(([name]) => series?.[name])
      .map(([name, title]) =>
        timeChart(
          title,
          series[name].map(([time, value]) => ({ time, value })),
          { kind },
        ),
      );
  const users =
    used?.user_count > used?.users.length ? `Top users, of ${number(used.user_count)}` : "Top users";
  const cards = [
    ...charts(DAILY, used?.daily, "daily"),
    ...charts(TOTALS, totals, "line"),
    ranking(users, used?.users, (urn) => mention(urn, mentions)),
    ranking("Most queried columns", used?.columns, (name) => h("span", { class: "mono" }, columnName(name))),
  ].filter(Boolean);
  const times = [used?.daily ?? {}, totals].flatMap(Object.values).map((series) => series.at(-1)[0]);
  const none = "No usage has been reported, which does not mean that nobody uses it.";
  return [
    section(
      withCount(isTable ? "Queries" : "Views", times.length > 0 && newest(Math.max(...times), "UTC")),
      cards.length ? h("div", { class: "charts" }, cards) : h("p", { class: "muted" }, none),
    ),
    used?.queries.length > 0 &&
      section("Top queries", h("ol", { class: "sheet rows" }, used.queries.map(query))),
  ];
}

const newest = (time, timeZone) => time !== undefined && `Up to ${date(time, timeZone)}, ${age(time)}`;

function ranking(title, counts, nameOf) {
  if (!counts?.length) return null;
  const item = ([key, count]) =>
    h("li", {}, nameOf(key), meter(count / counts[0][1], "data"), h("span", {}, number(count)));
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", {}, title),
    h("ol", { class: "ranking" }, counts.map(item)),
  );
}

const query = ([text, days]) =>
  h(
    "li",
    { class: "query" },
    h("pre", { tabindex: text.length > 300 || text.split("\n").length > 8 ? 0 : null }, text),
    h("span", { class: "kind" }, `A top query on ${counted(days, "day")}`),
  );

function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1)) / 3), 5);
  const figure = (count / 1000 ** power).toLocaleString("en", { maximumSignificantDigits: 3 });
  return `${figure} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}
