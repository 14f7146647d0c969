// Times that say how old they are.

import { h } from "../core/dom.js";
import { dateTime } from "../core/words.js";

export const DAY = 86_400_000;

const UNITS = { year: 365 * DAY, month: 30 * DAY, day: DAY, hour: 3_600_000, minute: 60_000 };
const RELATIVE = new Intl.RelativeTimeFormat("en");

/** "3 days ago" */
export function age(millis) {
  const elapsed = Date.now() - millis;
  const [unit, length] = Object.entries(UNITS).find(([, each]) => Math.abs(elapsed) >= each) ?? [];
  return unit ? RELATIVE.format(-Math.trunc(elapsed / length), unit) : "just now";
}

export const ageOf = (millis) => h("time", { title: dateTime(millis) }, age(millis));

export const date = (millis, timeZone) =>
  new Date(millis).toLocaleDateString(undefined, { dateStyle: "medium", timeZone });
