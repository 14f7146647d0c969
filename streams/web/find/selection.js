// Tick boxes on results, and the bar that edits those that are ticked.

import { button, fill, h } from "../core/dom.js";
import { number } from "../core/words.js";
import { detailOf } from "../parts/summaries.js";

// The selection outlives a page of results, and ends when another search is shown.
let current = { search: null, urns: new Set() };

/** `search` names the search, without its page. `actions(urns)` gives the bar's buttons. */
export function selection(search, summaries, actions) {
  if (current.search !== search) current = { search, urns: new Set() };
  const { urns } = current;
  const onPage = summaries.map(({ urn }) => urn);
  const boxes = new Map(summaries.map((summary) => [summary.urn, tickBox(summary)]));
  const all = h("input", {
    type: "checkbox",
    "data-key": "select page",
    onchange: () => select(onPage, all.checked),
  });
  const count = h("b", { role: "status" });
  const buttons = h("div", { class: "toolbar" });
  const label = h("label", {}, all, "Select the page");
  const bar = h("div", { class: "selection toolbar" }, label, count, buttons);

  function tickBox(summary) {
    return h("input", {
      type: "checkbox",
      "aria-label": `Select ${summary.name}`,
      "aria-description": detailOf(summary),
      "data-key": `select ${summary.urn}`,
      onchange: ({ target }) => select([summary.urn], target.checked),
    });
  }

  function select(some, isSelected) {
    for (const urn of some) urns[isSelected ? "add" : "delete"](urn);
    const here = onPage.filter((urn) => urns.has(urn)).length;
    const elsewhere = urns.size > here ? `, ${number(urns.size - here)} not on this page` : "";
    for (const [urn, box] of boxes) box.checked = urns.has(urn);
    all.checked = here > 0 && here === onPage.length;
    all.indeterminate = here > 0 && !all.checked;
    count.textContent = urns.size ? `${number(urns.size)} selected${elsewhere}` : "";
    bar.classList.toggle("active", urns.size > 0);
    fill(buttons, urns.size > 0 && [actions([...urns]), button("Clear", clear, { class: "quiet" })]);
  }

  function clear() {
    select([...urns], false);
    all.focus();
  }

  select([], true);
  return { bar, boxOf: (urn) => h("label", { class: "selector" }, boxes.get(urn)) };
}
