// The editor of a deprecation: of an entity, of a column, or of several entities.

import { get } from "../core/api.js";
import { button, fill, h } from "../core/dom.js";
import { card } from "../parts/summaries.js";
import { field, hintOf, openEditor } from "./dialog.js";
import { editable, mutate, passedOver, placesFor, readLabels, resources } from "./mutations.js";
import { picker } from "./picker.js";

const ASPECT = "deprecation";

export function editDeprecation(subject) {
  return openEditor("Deprecation", subject.name, async ({ changed, run, signal }) => {
    const labels = await readLabels(subject, signal);
    const members = editable(labels, ASPECT).flatMap(([, group]) => group);
    const holders = members.filter((each) => each in labels.deprecations && labels.writable.includes(each));
    const now = (subject.urns.length === 1 && labels.deprecations[holders[0]]) || {};
    const note = h("textarea", { rows: 3 }, now.note);
    const day = now.decommissionTime ? dayOf(now.decommissionTime) : "";
    const date = h("input", { type: "date", value: day, max: "9999-12-31" });
    const chosen = h("div", { class: "spread" });
    const { input, element } = picker({
      label: "Find its replacement",
      listsAtOnce: false,
      find: async (q, ending) => (await get("suggestions", { q }, ending)).results,
      onPick: (summary) => replaceBy(summary),
    });
    let replacement;

    function replaceBy(summary) {
      const clear = () => (replaceBy(), input.focus());
      replacement = summary?.urn;
      fill(chosen, summary && [card(summary), button("Remove", clear, { class: "quiet" })]);
      chosen.hidden = !summary;
      changed();
    }

    function save() {
      const typed = date.value ? new Date(`${date.value}T00:00`).getTime() : undefined;
      const decommissionTime = day && date.value === day ? now.decommissionTime : typed;
      const fields = { deprecated: true, note: note.value.trim(), decommissionTime, replacement };
      return update(placesFor(labels, ASPECT, holders), fields);
    }

    replaceBy(labels.summaries[now.replacement]);
    const end = () => run(() => update(holders, { deprecated: false }));
    const skipped = passedOver(labels, ASPECT);
    return {
      content: [
        skipped && hintOf(skipped),
        field("Note", note),
        field("To be removed on", date),
        h("div", { class: "control" }, h("span", {}, "Replaced by"), chosen, element),
      ],
      actions: [holders.length > 0 && button("End the deprecation", end)],
      saveLabel: now.deprecated ? "Save" : "Deprecate",
      state: () => [note.value, date.value, replacement],
      save,
    };
  });
}

async function update(urns, fields) {
  const input = { ...fields, resources: resources(urns) };
  await mutate("batchUpdateDeprecation", "BatchUpdateDeprecationInput", input);
}

/** As a date input wants it, in the browser's time zone. */
const dayOf = (millis) => new Date(millis).toLocaleDateString("sv");
