// A search box that suggests entities while one types, in a list that floats over the page.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { combobox } from "./combobox.js";

export function finder({ label, types = [], separateSiblings, onPick, onSubmit }) {
  const leaving = (action) => (chosen) => {
    input.blur();
    action(chosen);
  };
  const { input, list, status, clear } = combobox({
    label,
    listLabel: "Suggestions",
    find,
    onPick: leaving(onPick),
    onSubmit: onSubmit && leaving(onSubmit),
  });

  async function find(q, signal) {
    if (!q || document.activeElement !== input) return null;
    return (await get("suggestions", { q, type: types, separate_siblings: separateSiblings }, signal))
      .results;
  }

  function onkeydown(event) {
    if (event.key !== "Escape" || event.isComposing || (list.hidden && !status.firstChild)) return;
    clear();
    event.preventDefault();
    event.stopPropagation();
  }

  input.addEventListener("blur", clear);
  return { input, close: clear, element: h("div", { class: "finder", onkeydown }, input, list, status) };
}
