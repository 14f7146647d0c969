// A search box that suggests entities while one types.

import { get } from "../core/api.js";
import { debounced, fill, h } from "../core/dom.js";
import { sentence } from "../core/words.js";
import { card } from "./summaries.js";

let made = 0;

/** Enter picks the marked suggestion. With none marked it calls `onSubmit`, or else picks the first. */
export function finder({ label, types = [], separateSiblings, onPick, onSubmit }) {
  const id = `finder-${++made}`;
  const list = h("ul", {
    id,
    role: "listbox",
    "aria-label": "Suggestions",
    hidden: true,
    onmousedown: keepFocus,
  });
  const input = h("input", {
    type: "text",
    role: "combobox",
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": label,
    "aria-controls": id,
    "aria-autocomplete": "list",
    "aria-expanded": "false",
    oninput: onInput,
    onkeydown: onKey,
    onblur: close,
  });
  const suggestSoon = debounced(suggest);
  let summaries = [];
  let marked = -1;
  let request;
  let isOutdated = false;
  let picksFirst = false;

  /** The suggestions for the previous text stay in sight until the next arrive, but no key chooses one. */
  function onInput() {
    request?.abort();
    mark(-1);
    [summaries, isOutdated, picksFirst] = [[], true, false];
    suggestSoon();
  }

  async function suggest() {
    const q = input.value.trim();
    if (!q || document.activeElement !== input) return close();
    request?.abort();
    request = new AbortController();
    try {
      const asked = { q, type: types, separate_siblings: separateSiblings };
      open((await get("suggestions", asked, request.signal)).results, "Nothing matches.");
    } catch (error) {
      if (error.name !== "AbortError") open([], sentence(error.message));
    }
  }

  function open(found, otherwise) {
    const option = (summary, place) =>
      h("li", { id: `${id}-${place}`, role: "option", onclick: () => pick(summary) }, card(summary));
    summaries = found;
    list.setAttribute("role", found.length ? "listbox" : "status");
    fill(
      list,
      found.length ? found.map(option) : h("li", { class: "muted", role: "presentation" }, otherwise),
    );
    setOpen(true);
    if (picksFirst && found.length) pick(found[0]);
    [isOutdated, picksFirst] = [false, false];
  }

  function close() {
    request?.abort();
    [summaries, isOutdated, picksFirst] = [[], false, false];
    fill(list);
    setOpen(false);
  }

  function setOpen(isOpen) {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    mark(-1);
  }

  function mark(place) {
    marked = place;
    summaries.forEach((_, each) => list.children[each].setAttribute("aria-selected", each === place));
    input.setAttribute("aria-activedescendant", place < 0 ? "" : `${id}-${place}`);
  }

  function pick(summary) {
    input.blur();
    onPick(summary);
  }

  function onEnter() {
    if (marked >= 0) pick(summaries[marked]);
    else if (onSubmit) {
      input.blur();
      onSubmit(input.value.trim());
    } else if (isOutdated) picksFirst = true;
    else if (summaries.length) pick(summaries[0]);
  }

  function onKey(event) {
    if (event.isComposing) return;
    if (event.key === "Enter") onEnter();
    else if (event.key === "Escape" && !list.hidden) close();
    else if (event.key === "ArrowDown" && summaries.length) mark((marked + 1) % summaries.length);
    else if (event.key === "ArrowUp" && summaries.length) mark((marked < 1 ? summaries.length : marked) - 1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return { input, close, element: h("div", { class: "finder" }, input, list) };
}

function keepFocus(event) {
  event.preventDefault();
}
