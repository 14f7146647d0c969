// The menu of a column's editors.

import { button, h } from "../core/dom.js";
import { columnName } from "../core/words.js";
import { mentionName } from "../overview/mentions.js";
import { editDeprecation } from "./deprecation.js";
import { editDescription } from "./description.js";
import { editButton } from "./dialog.js";
import { KINDS } from "./label-kinds.js";
import { editLabels } from "./labels.js";
import { mayEdit } from "./mutations.js";
import { editProperties } from "./properties.js";

/** `holder` is the sibling that has the column, and the column's name there. */
export function columnEditor(column, entity, holder) {
  if (!mayEdit(entity) || !entity.writable.includes(holder[0])) return null;
  if (!entity.possible_aspects.includes("editableSchemaMetadata")) return null;
  const opener = editButton(`Edit column ${columnName(column.name)}`, () =>
    openMenu(opener, editorsOf(column, entity, holder)),
  );
  opener.setAttribute("aria-haspopup", "menu");
  return opener;
}

function editorsOf(column, entity, [table, path]) {
  const name = `${entity.summaries[entity.urn].name}.${columnName(column.name)}`;
  const urn = column.urn ?? `urn:li:schemaField:(${table},${path.replace(/[(),]/g, escaped)})`;
  const own = { urns: [urn], apart: true, name, nameOf: (value) => mentionName(value, entity) };
  const inSchema = { name, labels: (kind) => labelsOf(kind, column, entity, table) };
  return {
    Description: () => editDescription(entity, column, name),
    Tags: () => editLabels("tags", inSchema),
    Terms: () => editLabels("terms", inSchema),
    Owners: () => editLabels("owners", own),
    Domain: () => editLabels("domains", own),
    Deprecation: () => editDeprecation(own),
    "Structured properties": () => editProperties(own),
  };
}

const escaped = (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`;

/** The column's tags or terms, as the server gives an entity's. Its own entities can hold some too. */
function labelsOf(kind, column, entity, table) {
  const items = (column.labels ?? []).filter(({ urn }) => entity.summaries[urn].type === KINDS[kind].type);
  const own = items.flatMap((item) => item.stored_on).filter((urn) => !entity.group.includes(urn));
  const resource = (urn) =>
    own.includes(urn)
      ? { resourceUrn: urn }
      : {
          resourceUrn: urn,
          subResourceType: "DATASET_FIELD",
          subResource: column.stored_on?.[urn] ?? column.name,
        };
  return {
    [kind]: items,
    groups: { [table]: [...entity.group, ...own] },
    aspects: { [table]: [KINDS[kind].aspect] },
    writable: [...entity.writable, ...own],
    summaries: entity.summaries,
    resources: (urns) => urns.map(resource),
  };
}

function openMenu(opener, editors) {
  const choose = (open) => () => (menu.hidePopover(), opener.focus(), open());
  const items = Object.entries(editors).map(([label, open]) =>
    button(label, choose(open), { role: "menuitem", tabindex: "-1" }),
  );
  const steps = { ArrowDown: 1, ArrowUp: -1 };

  function onkeydown(event) {
    if (event.key in steps) items.at((items.indexOf(event.target) + steps[event.key]) % items.length).focus();
    else if (event.key === "Tab" || event.key === "Escape") choose(() => {})();
    else return;
    event.preventDefault();
  }

  const ontoggle = (event) => event.newState === "closed" && menu.remove();
  const attributes = { class: "menu", popover: true, role: "menu", "aria-label": opener.title };
  const menu = h("div", { ...attributes, onkeydown, ontoggle }, items);
  opener.after(menu);
  menu.showPopover();
  const { right, top, bottom } = opener.getBoundingClientRect();
  const fitsBelow = bottom + menu.offsetHeight < innerHeight;
  menu.style.top = `${Math.max(0, fitsBelow ? bottom : top - menu.offsetHeight)}px`;
  menu.style.left = `${Math.max(0, right - menu.offsetWidth)}px`;
  items[0].focus();
}
