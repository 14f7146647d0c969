// The buttons that open an entity's editors. A token that may not write it gets none.

import { h } from "../core/dom.js";
import { mentionName } from "../overview/mentions.js";
import { editDeprecation } from "./deprecation.js";
import { editDescription } from "./description.js";
import { actionButton, editButton, hintOf } from "./dialog.js";
import { raiseButton } from "./incidents.js";
import { editLabels } from "./labels.js";
import { editLinks } from "./links.js";
import { mayEdit, subjectOf, whyReadOnly } from "./mutations.js";
import { editProperties } from "./properties.js";

const labelsOf = (kind) => (entity) => editLabels(kind, subjectOf(entity));

const EDITORS = {
  Description: (entity) => editDescription(entity),
  Owners: labelsOf("owners"),
  Domain: labelsOf("domains"),
  Tags: labelsOf("tags"),
  Terms: labelsOf("terms"),
  Links: editLinks,
  "Structured properties": (entity) =>
    editProperties({ ...subjectOf(entity), nameOf: (value) => mentionName(value, entity) }),
};

/** Puts the button that edits it beside the heading of a section. */
export function withEditor(section, entity) {
  const heading = section.firstChild;
  const title = heading.textContent;
  if (mayEdit(entity)) {
    const opener = editButton(`Edit ${title.toLowerCase()}`, () => EDITORS[title](entity));
    section.prepend(h("div", { class: "editable" }, heading, opener));
  }
  return section;
}

export function entityActions(entity) {
  if (!mayEdit(entity)) return h("section", {}, hintOf(whyReadOnly()));
  const deprecate =
    entity.possible_aspects.includes("deprecation") &&
    actionButton(
      entity.deprecation ? "Edit deprecation" : "Deprecate",
      () => editDeprecation(subjectOf(entity)),
      {
        "data-key": "deprecation",
      },
    );
  const raise = raiseButton(entity);
  return (deprecate || raise) && h("section", { class: "entity-actions" }, deprecate, raise);
}
