// A page of results, of a search or of a folder.

import { entityAddress } from "../core/address.js";
import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { columnName } from "../core/words.js";
import { bulkActions } from "../edit/bulk.js";
import { card, link } from "../parts/summaries.js";
import { selection } from "./selection.js";

const COLUMNS_SHOWN = 4;

/** `search` is the address of the search or the folder, without its page. */
export function resultList({ results, summaries }, search) {
  const listed = results.map(({ urn }) => summaries[urn]);
  const selected = session.may_write ? selection(search, listed, bulkActions) : null;
  const item = (hit) => h("li", {}, selected?.boxOf(hit.urn), result(hit, summaries[hit.urn]));
  return [selected?.bar, h("ol", { class: "sheet rows results" }, results.map(item))];
}

function result({ urn, excerpt, columns }, summary) {
  return h(
    "div",
    { class: "hit" },
    card(summary, link(summary)),
    excerpt && h("p", { class: "excerpt" }, excerpt),
    columns.length > 0 && matched(urn, columns),
  );
}

function matched(urn, columns) {
  const each = (column) =>
    h("a", { class: "mono", href: entityAddress(urn, { column }) }, columnName(column));
  return h(
    "p",
    { class: "matched" },
    h("span", {}, columns.length > 1 ? "Matching columns" : "Matching column"),
    columns.slice(0, COLUMNS_SHOWN).map(each),
    columns.length > COLUMNS_SHOWN && h("span", {}, "and more"),
  );
}
