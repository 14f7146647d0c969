// Chooses a moment in the past, in the browser's time zone. Null is now.

import { button, h } from "../core/dom.js";

export function timePicker(at, onChange) {
  const input = h("input", { type: "datetime-local", step: 1, value: at === null ? null : localText(at) });
  const now = button("Now", () => choose(null), { class: "quiet", hidden: at === null });

  function choose(moment) {
    now.hidden = moment === null;
    if (moment === null) input.value = "";
    onChange(moment);
  }

  input.addEventListener("change", () => {
    // While a year is being typed, the field passes through 0002, 0020 and 0202.
    const moment = new Date(input.value).getTime();
    if (moment >= 0) choose(moment);
    else if (!input.value && !input.validity.badInput) choose(null);
  });
  return h("span", { class: "field" }, h("label", { class: "field" }, "As of", input), now);
}

function localText(millis) {
  const offset = new Date(millis).getTimezoneOffset() * 60_000;
  return new Date(millis - offset).toISOString().slice(0, 19);
}
