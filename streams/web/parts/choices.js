// A labelled list to choose from, and a tab's choices kept in its address.

import { currentRoute, entityAddress } from "../core/address.js";
import { h } from "../core/dom.js";

/** `options` are pairs of a value and its label. */
export function choice(label, options, current, onChange) {
  const select = h(
    "select",
    { "data-key": `choice ${label}`, onchange: () => onChange(select.value) },
    options.map(([value, text]) => h("option", { value, selected: value === (current ?? "") }, text)),
  );
  return h("label", { class: "field" }, label, select);
}

/** The entity page's present address, with these changes. Null takes a name out. */
export function changedAddress(changes) {
  const { params } = currentRoute();
  return entityAddress(params.get("urn"), { ...Object.fromEntries(params), ...changes });
}
