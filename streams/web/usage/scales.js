// The ticks of a chart's axes, and where its line breaks.

import { DAY } from "../parts/times.js";

const HOUR = DAY / 24;
const SHORT_STEPS = [HOUR / 60, HOUR / 12, HOUR / 4, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR];
const DAY_STEPS = [1, 2, 7, 14].map((days) => days * DAY);
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 600];

/** Round whole numbers, from 0 to the first that is at least `most`. */
export function valueTicks(most) {
  const rough = Math.max(most / 4, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => each >= rough);
  return Array.from({ length: Math.max(Math.ceil(most / step), 1) + 1 }, (_, place) => place * step);
}

/** At most about `count` round times with their labels: in UTC for whole days, and else local. */
export function timeTicks(first, last, count, isDaily) {
  const offset = isDaily ? 0 : -new Date(last).getTimezoneOffset() * 60_000;
  const [from, to] = [first + offset, last + offset];
  const rough = (to - from) / count;
  const step = [...(isDaily ? [] : SHORT_STEPS), ...DAY_STEPS].find((each) => each >= rough);
  const ticks = step ? multiples(from, to, step) : months(from, to, rough);
  const day = { day: "numeric", month: "short" };
  const hour = { ...day, hour: "numeric", minute: "2-digit" };
  const parts = !step ? { month: "short", year: "numeric" } : step < DAY ? hour : day;
  const label = (time, shown) => new Date(time).toLocaleString(undefined, { ...shown, timeZone: "UTC" });
  if (first === last || !ticks.length) return [[first, label(from, { ...day, year: "numeric" })]];
  return ticks.map((time) => [time - offset, label(time, parts)]);
}

function multiples(from, to, step) {
  const start = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - start + 1 }, (_, place) => (start + place) * step);
}

function months(from, to, rough) {
  const step = MONTH_STEPS.find((each) => each * 30 * DAY >= rough) ?? MONTH_STEPS.at(-1);
  const monthOf = (time) => new Date(time).getUTCFullYear() * 12 + new Date(time).getUTCMonth();
  const starts = multiples(monthOf(from), monthOf(to), step).map((it) =>
    Date.UTC(Math.floor(it / 12), it % 12),
  );
  return starts.filter((time) => time >= from);
}

/** Splits the points where none was reported for far longer than usual, so that no line is made up there. */
export function unbroken(points) {
  const gaps = points.slice(1).map((point, place) => point.time - points[place].time);
  const usual = gaps.toSorted((a, b) => a - b)[Math.floor((gaps.length - 1) / 2)];
  const parts = [[points[0]]];
  gaps.forEach((gap, place) => {
    if (gap > Math.max(2.5 * usual, 1.5 * DAY)) parts.push([]);
    parts.at(-1).push(points[place + 1]);
  });
  return parts;
}
