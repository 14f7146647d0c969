// Draws the values that projections/views/readable.py makes of any aspect.

import { button, h } from "../core/dom.js";
import { counted, dateTime, duration, number } from "../core/words.js";
import { table } from "../parts/lists.js";
import { markdown, webLink } from "../parts/markdown.js";
import { mention } from "./mentions.js";

const FOLD_LINES = 14;
const FOLD_CHARACTERS = 1200;
const FIRST_ITEMS = 10;
const MORE_ITEMS = 200;

const time = (millis) => h("time", {}, dateTime(millis));

const KINDS = {
  text: (text) => folded(text, h("span", { class: "prose" }, text)),
  markdown: (text) => folded(text, markdown(text)),
  code: (text) => folded(text, h("pre", { class: "code" }, text)),
  address: (text) => webLink(/^https?:/i.test(text) ? text : `mailto:${text}`, text),
  entity: mention,
  time,
  duration,
  stamp: ([millis, actor], entity) => [time(millis), actor && [" by ", value(actor, entity)]],
  withheld: (reason) => h("span", { class: "muted" }, reason),
  record: (pairs, entity) => definitions(pairs.map(([label, each]) => [label, value(each, entity)])),
  list: (items, entity) =>
    firstOf(items, (some) =>
      h(
        "ul",
        { class: "values" },
        some.map((each) => h("li", {}, value(each, entity))),
      ),
    ),
  table([headings, rows], entity) {
    const cells = (row) => row.map((cell) => cell && value(cell, entity));
    return firstOf(rows, (some) => table(headings, some.map(cells)));
  },
};

export const value = ([kind, content], entity) => KINDS[kind](content, entity);

export function definitions(pairs, className = "") {
  const pair = ([label, content]) => h("div", {}, h("dt", {}, label), h("dd", {}, content));
  return h("dl", { class: `pairs ${className}` }, pairs.map(pair));
}

/** Cuts a long text's element short, until it is asked for. */
export function folded(text, element, lines = FOLD_LINES, characters = FOLD_CHARACTERS) {
  const count = text.split("\n").length;
  if (count <= lines && text.length <= characters) return element;
  const more = count > lines ? `Show all ${counted(count, "line")}` : "Show all";
  const box = h("div", { class: "fold closed", onfocusin: () => setOpen(true) }, element);
  const toggle = button(more, () => setOpen(box.classList.contains("closed")), {
    class: "quiet unfold",
    "aria-expanded": "false",
  });

  function setOpen(isOpen) {
    box.classList.toggle("closed", !isOpen);
    toggle.setAttribute("aria-expanded", isOpen);
    toggle.textContent = isOpen ? "Show less" : more;
  }

  return h("div", {}, box, toggle);
}

/** Draws the first items, and more on request. */
export function firstOf(items, draw, first = FIRST_ITEMS) {
  // A button for only one or two more would take as much room as they do.
  let count = items.length <= first + 2 ? items.length : first;
  let drawn = draw(items.slice(0, count));
  const label = () => `Show more (${number(items.length - count)} left)`;
  const more = button(label(), showMore, { class: "quiet unfold", hidden: count >= items.length });
  const whole = h("div", { tabindex: "-1" }, drawn, more);

  function showMore() {
    count += MORE_ITEMS;
    drawn.replaceWith((drawn = draw(items.slice(0, count))));
    more.textContent = label();
    if (count < items.length) return;
    whole.focus({ preventScroll: true });
    more.hidden = true;
  }

  return whole;
}
