// A text box with a list of choices that follows what is typed. Its users decide where the list stands.

import { debounced, fill, h } from "../core/dom.js";
import { sentence } from "../core/words.js";
import { card } from "./summaries.js";

let made = 0;

/**
 * `find(text, signal)` gives the choices, or null if none are wanted. Enter picks the marked one. With none
 * marked it calls `onSubmit`, or else picks the first.
 */
export function combobox({ label, listLabel, find, draw = card, marksFirst, onPick, onSubmit }) {
  const id = `combobox-${++made}`;
  const list = h("ul", {
    id,
    role: "listbox",
    "aria-label": listLabel,
    tabindex: -1,
    hidden: true,
    onmousedown: (event) => event.preventDefault(), // keeps the focus in the box
  });
  const status = h("p", { class: "kind", role: "status" });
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
  const suggestSoon = debounced(suggest);
  let [choices, marked, request, isOutdated, picksFirst] = [[], -1, null, false, false];

  /** The choices for the previous text stay in sight until the next arrive, but no key chooses one. */
  function onInput() {
    request?.abort();
    [choices, isOutdated, picksFirst] = [[], true, false];
    mark(-1);
    suggestSoon();
  }

  async function suggest() {
    const text = input.value.trim();
    request?.abort();
    request = new AbortController();
    try {
      const found = await find(text, request.signal);
      show(found ?? [], found && text && "Nothing matches.");
    } catch (error) {
      if (error.name !== "AbortError") show([], sentence(error.message));
    }
  }

  function show(found, otherwise) {
    const option = (choice, place) =>
      h("li", { id: `${id}-${place}`, role: "option", onclick: () => onPick(choice) }, draw(choice));
    // An Enter that came before the choices takes only an entity, and so creates nothing unseen.
    const awaited = picksFirst && found[0]?.urn;
    [choices, isOutdated, picksFirst] = [found, false, false];
    fill(list, found.map(option));
    fill(status, !found.length && otherwise);
    list.hidden = !found.length;
    input.setAttribute("aria-expanded", found.length > 0);
    mark(marksFirst && found.length && input.value.trim() ? 0 : -1);
    if (awaited) onPick(found[0]);
  }

  function clear() {
    request?.abort();
    show([]);
  }

  function mark(place) {
    marked = place;
    [...list.children].forEach((option, each) => option.setAttribute("aria-selected", each === place));
    input.setAttribute("aria-activedescendant", place < 0 ? "" : `${id}-${place}`);
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function onEnter(text) {
    if (marked >= 0) onPick(choices[marked]);
    else if (onSubmit) onSubmit(text);
    else if (isOutdated) picksFirst = true;
    else if (choices.length) onPick(choices[0]);
  }

  function onKey(event) {
    if (event.isComposing || event.ctrlKey || event.metaKey) return;
    const [text, count] = [input.value.trim(), choices.length];
    // In an empty box, Enter is left to the form.
    if (event.key === "Enter" && (marked >= 0 || onSubmit || text)) onEnter(text);
    else if (event.key === "ArrowDown" && count) mark((marked + 1) % count);
    else if (event.key === "ArrowUp" && count) mark((marked < 1 ? count : marked) - 1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return { input, list, status, suggest, clear, onInput };
}
