// The controls above the graph, and the messages that float over it.

import { entityAddress } from "../core/address.js";
import { button, h } from "../core/dom.js";
import { capitalised, columnName, counted, dateTime } from "../core/words.js";
import { banner } from "../parts/states.js";
import { timePicker } from "../parts/time-picker.js";
import { draft, whyLocked } from "./draft.js";
import { addButton } from "./panel.js";
import { HOP_CHOICES, SIDES } from "./state.js";

export function viewControls(view) {
  function hops(side) {
    const choices = [...new Set([...HOP_CHOICES, view.state[side]])];
    const option = (count) =>
      h(
        "option",
        { value: count, selected: count === view.state[side] },
        count ? counted(count, "hop") : "None",
      );
    const onchange = (event) => view.change({ [side]: Number(event.target.value) });
    return h(
      "label",
      { class: "field" },
      capitalised(SIDES[side].word),
      h("select", { onchange }, choices.map(option)),
    );
  }
  const siblings = h(
    "select",
    { onchange: (event) => view.change({ separate_siblings: event.target.value === "Apart" }) },
    h("option", {}, "Together"),
    h("option", { selected: view.state.separate_siblings }, "Apart"),
  );
  return [
    Object.keys(SIDES).map(hops),
    timePicker(view.state.at, (at) => view.change({ at })),
    h("label", { class: "field", title: "Such as a dbt model and its table" }, "Siblings", siblings),
  ];
}

export function editControls(view) {
  const centre = view.node(view.state.urn);
  return [
    h("span", { class: "muted" }, whyLocked(view.state, [centre])),
    Object.keys(SIDES).map((side) => addButton(centre, side, view)),
  ];
}

export function messages(view) {
  const { state, picture } = view;
  const centre = view.node(state.urn);
  const isAlone = picture.nodes.length === 1 && !centre.up.hidden && !centre.down.hidden;
  return [
    state.at === null && draft.count() > 0 && unsaved(view),
    view.problem && h("div", { class: "banner bad", role: "alert" }, view.problem),
    state.at !== null && banner("warn", `Lineage as it stood on ${dateTime(state.at)}`),
    picture.narrowed &&
      banner("warn", "This may be incomplete: the lineage goes on through entities that your token cannot read."),
    picture.trail && following(view),
    isAlone &&
      !picture.narrowed &&
      banner(
        "",
        state.at === null
          ? "No lineage is known. Ingest some, or add an edge by hand."
          : "It had no lineage then. Try a later time.",
      ),
  ];
}

function unsaved(view) {
  const part = (change, verb) =>
    draft.count(change) > 0 && `${counted(draft.count(change), "edge")} to ${verb}`;
  const text = [part("add", "add"), part("remove", "remove")].filter(Boolean).join(", ");
  return banner(
    "",
    h("span", {}, text),
    button("Cancel", view.cancel),
    button("Save", view.save, { class: "primary", "data-key": "save" }),
  );
}

function following(view) {
  const { state, picture } = view;
  const { links, cut_off } = picture.trail;
  const urn = state.column_of ?? state.urn;
  const outcome = cut_off
    ? ". Only the nearest columns are drawn"
    : !links.length && ". It has no column lineage";
  return banner(
    "",
    h("span", {}, "Following ", h("b", {}, columnName(state.column)), ` of ${picture.summaries[urn].name}`, outcome),
    h("a", { href: entityAddress(urn, { tab: "impact", column: state.column, at: state.at }) }, "Its impact"),
    button("Stop", () => view.follow(urn, state.column), { class: "quiet" }),
  );
}

export function legend() {
  const key = (look, label) => h("span", { class: `key ${look}` }, label);
  return h(
    "div",
    { class: "legend" },
    key("plain", "Ingested"),
    key("manual", "Added by hand"),
    key("trail", "Column"),
  );
}
