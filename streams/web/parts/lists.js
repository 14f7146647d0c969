// Tables, and lists that stay short however much they hold.

import { button, fill, h } from "../core/dom.js";
import { number } from "../core/words.js";

const STEP = 100;
const WORTH_FILTERING = 12;

/** It is a tab stop, so that the keyboard can scroll one that is wider than the window. */
export function table(headings, rows, attributes) {
  const heading = (text) => h("th", { scope: "col" }, text);
  const cell = (content) => h("td", {}, content);
  const row = (cells) => h("tr", {}, cells.map(cell));
  const parts = [h("thead", {}, h("tr", {}, headings.map(heading))), h("tbody", {}, rows.map(row))];
  return h("div", { class: "sheet", tabindex: 0, ...attributes }, h("table", {}, parts));
}

export const section = (title, ...content) => h("section", {}, h("h2", {}, title), content);

/** A title with a count or a remark beside it, if there is one. */
export const withCount = (title, count) => [title, count && h("span", { class: "count" }, count)];

/** A line of the facts that are there. Each can hold elements. */
export function factLine(facts) {
  const parts = facts.filter(Boolean).map((fact, place) => [place > 0 && " · ", fact]);
  return h("p", { class: "kind" }, parts);
}

export const filterBox = (label, oninput) =>
  h("input", { type: "search", class: "filter", placeholder: label, "aria-label": label, oninput });

/** Draws the first hundred items whose text holds what is typed, and more on request. */
export function filtered(items, { label, textOf, draw }) {
  const body = h("div");
  const box = filterBox(label, () => show(STEP));

  function show(count) {
    const text = box.value.trim().toLowerCase();
    const matching = items.filter((item) => textOf(item).toLowerCase().includes(text));
    const rest = matching.length - count;
    fill(
      body,
      matching.length
        ? draw(matching.slice(0, count))
        : h("p", { class: "muted" }, "Nothing matches the filter."),
      rest > 0 && button(`Show more (${number(rest)} left)`, () => show(count + STEP), { class: "more" }),
    );
  }

  show(STEP);
  return [items.length > WORTH_FILTERING && box, body];
}

/** `turn` is called with the start of the page that is wanted. */
export function pager(start, size, total, turn) {
  if (total <= size && !start) return null;
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    button("Previous", () => turn(Math.max(0, start - size)), { disabled: !start }),
    h(
      "span",
      { class: "muted" },
      `${number(Math.min(start + 1, total))} to ${number(Math.min(start + size, total))} of ${number(total)}`,
    ),
    button("Next", () => turn(start + size), { disabled: start + size >= total }),
  );
}
