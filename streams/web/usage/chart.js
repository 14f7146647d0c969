// A small chart of one count over time, with the same values as a table.

import { fill, h, svg } from "../core/dom.js";
import { dateTime, dotted, number } from "../core/words.js";
import { filtered, table } from "../parts/lists.js";
import { stepper } from "../parts/stepper.js";
import { date, DAY } from "../parts/times.js";
import { timeTicks, unbroken, valueTicks } from "./scales.js";

const [HEIGHT, TOP, BOTTOM, LEFT, RIGHT] = [150, 8, 24, 50, 12];
const TICK_ROOM = 100;
const MAX_DOTS = 40;

const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * `points` have a `time`, a `value` and perhaps a `note`, oldest first. `kind` is "line", "dots", or "daily"
 * for a bar on each day in UTC.
 */
export function timeChart(title, points, { kind = "line", format = number, tick = compact } = {}) {
  const when = ({ time, note }) => dotted([note, kind === "daily" ? date(time, "UTC") : dateTime(time)]);
  const readout = h("p", { class: "readout" });
  const plot = h("div", { class: "plot" });
  let places = [];
  let cursor;

  function show(place, isMarked = true) {
    fill(
      readout,
      h("b", {}, format(points[place].value)),
      " ",
      h("span", { class: "kind" }, when(points[place])),
    );
    cursor?.setAttribute("visibility", isMarked ? "visible" : "hidden");
    cursor?.setAttribute("transform", `translate(${places[place][0]})`);
    cursor?.lastChild.setAttribute("cy", places[place][1]);
  }

  function point(event) {
    const { left, top } = plot.getBoundingClientRect();
    // The height only decides between points of about the same time.
    const away = ([x, y]) => Math.abs(x + left - event.clientX) + Math.abs(y + top - event.clientY) / 1000;
    const distances = places.map(away);
    if (places.length) choose(distances.indexOf(Math.min(...distances)));
  }

  const figure = (...content) =>
    h("figure", { class: "chart" }, h("figcaption", {}, title), readout, content);
  const rest = () => show(points.length - 1, false);
  rest();
  if (points.length === 1) return figure(h("p", { class: "kind" }, "The only report in this range"));

  const describe = (place) => `${format(points[place].value)}, ${when(points[place])}`;
  const choose = stepper(plot, { label: title, count: points.length, describe, onChoose: show });
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointerleave", () => document.activeElement !== plot && rest());
  plot.addEventListener("focus", () => choose());
  plot.addEventListener("blur", rest);
  new ResizeObserver(() => {
    if (!plot.clientWidth) return;
    const drawn = drawing(points, plot.clientWidth, kind, tick);
    ({ places, cursor } = drawn);
    fill(plot, drawn.picture);
  }).observe(plot);
  const row = (each) => [when(each), format(each.value)];
  return figure(plot, asTable(title, points, row));
}

function drawing(points, width, kind, tick) {
  const [first, last] = [points[0].time, points.at(-1).time];
  const ticks = valueTicks(Math.max(...points.map((each) => each.value)));
  const [room, base] = [width - LEFT - RIGHT, HEIGHT - BOTTOM];
  const slot = kind === "daily" ? Math.min(room / ((last - first) / DAY + 1), 40) : 12;
  const share = (time) => (last === first ? 0.5 : (time - first) / (last - first));
  const x = (time) => LEFT + slot / 2 + share(time) * (room - slot);
  const y = (value) => base - (Math.max(value, 0) / ticks.at(-1)) * (base - TOP);
  const dot = ({ time, value }) => svg("circle", { cx: x(time), cy: y(value), r: 2.5 });
  const bar = ({ time, value }) => {
    // A reported zero gets a sliver, unlike a day with no report.
    const [wide, high] = [Math.max(slot * 0.7, 1), Math.max(base - y(value), 1)];
    return svg("rect", { x: x(time) - wide / 2, y: base - high, width: wide, height: high });
  };
  const line = (part) => [
    svg("polyline", { points: part.map(({ time, value }) => `${x(time)},${y(value)}`).join(" ") }),
    (part.length === 1 || points.length <= MAX_DOTS) && part.map(dot),
  ];
  const marks = kind === "line" ? unbroken(points).map(line) : points.map(kind === "daily" ? bar : dot);
  const level = (value) => [
    svg("line", { x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, tick(value)),
  ];
  const moment = ([time, label]) => [
    svg("line", { x1: x(time), x2: x(time), y1: base, y2: base + 4 }),
    svg(
      "text",
      { x: Math.min(x(time), width - label.length * 3.3), y: HEIGHT - 6, "text-anchor": "middle" },
      label,
    ),
  ];
  const times = timeTicks(first, last, Math.max(room / TICK_ROOM, 2), kind === "daily");
  const mark = [svg("line", { y1: TOP, y2: base }), svg("circle", { r: 4 })];
  const cursor = svg("g", { class: "cursor", visibility: "hidden" }, mark);
  const picture = svg(
    "svg",
    { width, height: HEIGHT, "aria-hidden": "true" },
    svg("g", { class: "axes" }, ticks.map(level), times.map(moment)),
    svg("g", { class: "marks" }, marks),
    cursor,
  );
  return { picture, cursor, places: points.map(({ time, value }) => [x(time), y(value)]) };
}

function asTable(title, points, row) {
  const body = h("div");
  const draw = (some) => table(["Time", title], some);
  const listed = () => ({ label: "Filter by time", textOf: ([time]) => time, draw });
  const ontoggle = () => body.firstChild || fill(body, filtered(points.map(row).reverse(), listed()));
  return h(
    "details",
    { ontoggle },
    h("summary", { "aria-label": `Show as a table: ${title}` }, "Show as a table"),
    body,
  );
}
