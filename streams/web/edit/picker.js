// A box in which to choose an entity, with the choices listed below it.

import { h } from "../core/dom.js";
import { combobox } from "../parts/combobox.js";
import { card } from "../parts/summaries.js";

/**
 * `find(text, signal)` gives summaries. With `creatable`, such as "tag", a text that names none of them is
 * offered too, and is picked as `{ name }`.
 */
export function picker({ label, find, onPick, creatable, listsAtOnce = true }) {
  const { input, list, status, suggest, clear, onInput } = combobox({
    label,
    listLabel: "Choices",
    marksFirst: true,
    async find(text, signal) {
      const found = text || listsAtOnce ? await find(text, signal) : [];
      const isNew = creatable && text && !found.some(({ name }) => name.toLowerCase() === text.toLowerCase());
      return isNew ? [...found, { name: text }] : found;
    },
    draw: (choice) =>
      choice.urn ? card(choice) : h("span", { class: "create" }, `Create the ${creatable} “${choice.name}”`),
    onPick(choice) {
      input.value = "";
      clear();
      onPick(choice);
      onInput();
    },
  });
  // With room kept for the choices, the buttons beneath do not move as they arrive.
  const below = h("div", { class: listsAtOnce && "roomy" }, list, status);
  suggest();
  return { input, element: h("div", { class: "choosing" }, input, below) };
}
