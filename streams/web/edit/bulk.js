// The buttons that edit several entities at once.

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted } from "../core/words.js";
import { editDeprecation } from "./deprecation.js";
import { actionButton } from "./dialog.js";
import { editLabels } from "./labels.js";
import { whyReadOnly } from "./mutations.js";

/** `urns` is a list or a set, which is read when a button is pressed. */
export function bulkActions(urns) {
  if (!session.may_write) return [h("span", { class: "muted" }, whyReadOnly())];
  const subject = () => ({ urns: [...urns], name: counted([...urns].length, "entity", "entities") });
  return [
    actionButton("Tags", () => editLabels("tags", subject())),
    actionButton("Terms", () => editLabels("terms", subject())),
    actionButton("Owners", () => editLabels("owners", subject())),
    actionButton("Domain", () => editLabels("domains", subject())),
    actionButton("Deprecation", () => editDeprecation(subject())),
  ];
}
