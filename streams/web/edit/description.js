// The editor of a description. If another was saved meanwhile, it shows both and asks which to keep.

import { get, post } from "../core/api.js";
import { button, debounced, fill, h } from "../core/dom.js";
import { markdown } from "../parts/markdown.js";
import { field, openEditor } from "./dialog.js";
import { subjectOf } from "./mutations.js";

const REFUSED = 422;

export function editDescription(entity, column, name = subjectOf(entity).name) {
  const { apart } = subjectOf(entity);
  return openEditor("Edit description", name, ({ changed }) => {
    let seen = (column ?? entity).description ?? "";
    const box = h("textarea", { rows: 8, oninput: debounced(showPreview, 250) });
    const preview = h("section", { class: "preview", "aria-label": "Preview", tabindex: "0" });
    const conflict = h("div");

    function showPreview() {
      const text = box.value.trim();
      const nothing = "With no text, the description from the source is shown, if it has one.";
      fill(preview, text ? markdown(text) : h("p", { class: "muted" }, nothing));
    }

    async function save() {
      const text = box.value.trim();
      if (text === seen.replaceAll("\r", "").trim() && !conflict.firstChild) return "Nothing was changed.";
      try {
        await post("description", { urn: entity.urn, column: column?.name, text, seen, apart });
      } catch (error) {
        if (error.status !== REFUSED) throw error;
        const now = await get("entity", { urn: entity.urn, apart });
        const described = column ? now.columns.find((it) => it.name === column.name) : now;
        if (!described || (described.description ?? "") === seen) throw error;
        showConflict(described.description ?? "");
        return false;
      }
    }

    function showConflict(theirs) {
      const use = (text) => {
        box.value = text;
        showPreview();
        changed();
        box.focus();
      };
      const notice = h(
        "div",
        { class: "conflict warn", role: "alert", tabindex: "-1" },
        h("b", {}, "Someone else changed this description while you were writing"),
        h("pre", { tabindex: "0" }, theirs || "(They removed it.)"),
        h("p", {}, "Yours is below, and is not saved. Save again to replace theirs."),
        h(
          "div",
          { class: "toolbar" },
          button("Use theirs", () => use(theirs)),
          button("Use both", () => use(`${theirs}\n\n${box.value}`)),
        ),
      );
      seen = theirs;
      fill(conflict, notice);
      notice.focus();
    }

    box.value = seen;
    showPreview();
    const previewed = h(
      "div",
      { class: "control" },
      h("span", { "aria-hidden": "true" }, "Preview"),
      preview,
    );
    return {
      content: [conflict, field("Description, in Markdown", box), previewed],
      state: () => box.value,
      save,
    };
  });
}
