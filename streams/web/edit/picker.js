// A box in which to choose an entity, with the choices listed below it.

import { debounced, fill, h } from "../core/dom.js";
import { sentence } from "../core/words.js";
import { card } from "../parts/summaries.js";

let made = 0;

/**
 * `find(text, signal)` gives summaries. With `creatable`, such as "tag", a text that names none of them is
 * offered too, and is picked as `{ name }`. Enter picks the marked choice; in an empty box it saves.
 */
export function picker({ label, find, onPick, creatable, listsAtOnce = true }) {
  const id = `picker-${++made}`;
  const list = h("ul", {
    id,
    role: "listbox",
    "aria-label": "Choices",
    tabindex: "-1",
    onmousedown: keepFocus,
  });
  const status = h("p", { class: "kind", role: "status" });
  const suggestSoon = debounced(suggest);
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
  });
  let [choices, marked, request, isOutdated, picksFirst] = [[], -1, null, false, false];

  function onInput() {
    request?.abort();
    [isOutdated, picksFirst] = [true, false];
    mark(-1);
    suggestSoon();
  }

  async function suggest() {
    const text = input.value.trim();
    request?.abort();
    request = new AbortController();
    try {
      const found = text || listsAtOnce ? await find(text, request.signal) : [];
      const isNew = creatable && text && !found.some(({ name }) => name.toLowerCase() === text.toLowerCase());
      show(isNew ? [...found, { name: text }] : found, text && "Nothing matches.");
    } catch (error) {
      if (error.name !== "AbortError") show([], sentence(error.message));
    }
  }

  function show(found, otherwise) {
    const option = (choice, place) =>
      h(
        "li",
        { id: `${id}-${place}`, role: "option", onclick: () => pick(choice) },
        choice.urn
          ? card(choice)
          : h("span", { class: "create" }, `Create the ${creatable} “${choice.name}”`),
      );
    [choices, isOutdated] = [found, false];
    fill(list, found.map(option));
    fill(status, !found.length && otherwise);
    list.hidden = !found.length;
    input.setAttribute("aria-expanded", found.length > 0);
    mark(found.length && input.value.trim() ? 0 : -1);
    // An Enter that came before the choices creates nothing unseen.
    if (picksFirst && found[0]?.urn) pick(found[0]);
    picksFirst = false;
  }

  function mark(place) {
    marked = place;
    [...list.children].forEach((option, each) => option.setAttribute("aria-selected", each === place));
    input.setAttribute("aria-activedescendant", place < 0 ? "" : `${id}-${place}`);
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function pick(choice) {
    [input.value, picksFirst] = ["", false];
    show([]);
    onPick(choice);
    onInput();
  }

  function onKey(event) {
    if (event.isComposing || event.ctrlKey || event.metaKey) return;
    const count = isOutdated ? 0 : choices.length;
    if (event.key === "Enter" && marked >= 0) pick(choices[marked]);
    else if (event.key === "Enter" && input.value.trim()) picksFirst = isOutdated;
    else if (event.key === "ArrowDown" && count) mark((marked + 1) % count);
    else if (event.key === "ArrowUp" && count) mark((marked < 1 ? count : marked) - 1);
    else return;
    event.preventDefault();
  }

  // With room kept for the choices, the buttons beneath do not move as they arrive.
  const below = h("div", { class: listsAtOnce && "roomy" }, list, status);
  list.hidden = true;
  suggest();
  return { input, element: h("div", { class: "choosing" }, input, below) };
}

function keepFocus(event) {
  event.preventDefault();
}
