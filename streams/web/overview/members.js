// What belongs or refers to an entity, under a heading for each way in which it does.

import { address } from "../core/address.js";
import { get } from "../core/api.js";
import { button, byKey, h, refill } from "../core/dom.js";
import { number } from "../core/words.js";
import { filterBox, section, withCount } from "../parts/lists.js";
import { notify } from "../parts/states.js";
import { card, link } from "../parts/summaries.js";

const FIRST = 20;
const STEP = 100;
// The search's parameter that finds the members of each type.
const FILTERS = {
  tag: "tag",
  glossaryTerm: "term",
  domain: "domain",
  corpuser: "owner",
  corpGroup: "owner",
  dataPlatform: "platform",
};

/** Gives null if there are none. The server sends a page at a time, in the order of their headings. */
export async function members(entity, apart, signal) {
  const read = (after) => get("members", { urn: entity.urn, apart, after }, signal);
  let { results, after } = await read();
  if (!results.length) return null;
  const counts = new Map();
  const body = h("div");
  const box = filterBox("Filter by name", show);

  async function showMore(heading, shown, left) {
    if (left < STEP && after && heading === results.at(-1).heading) await readMore();
    counts.set(heading, shown.length + STEP);
    show();
    if (!body.contains(document.activeElement)) byKey(body, `${heading} ${shown.at(-1)?.urn}`)?.focus();
  }

  async function readMore() {
    const asked = after;
    try {
      const page = await read(asked);
      if (after === asked) [results, after] = [[...results, ...page.results], page.after];
    } catch (error) {
      if (error.name !== "AbortError") notify(`No more could be read: ${error.message}.`);
    }
  }

  function group([heading, listed]) {
    const text = box.value.trim().toLowerCase();
    const all = oneOfEachGroup(listed);
    const matching = all.filter((each) => `${each.name} ${each.urn}`.toLowerCase().includes(text));
    const shown = matching.slice(0, counts.get(heading) ?? FIRST);
    const goesOn = Boolean(after) && heading === results.at(-1).heading;
    const left = matching.length - shown.length;
    const item = (summary) => {
      const name = link(summary);
      name.dataset.key = `${heading} ${summary.urn}`;
      return h("li", {}, card(summary, name));
    };
    return section(
      withCount(heading, `${number(all.length)}${goesOn ? " so far" : ""}`),
      shown.length
        ? h("ul", { class: "sheet rows entities" }, shown.map(item))
        : h("p", { class: "muted" }, "None matches the filter."),
      (left > 0 || goesOn) &&
        button("Show more", () => showMore(heading, shown, left), { class: "more", "data-key": heading }),
    );
  }

  function show() {
    refill(body, [...Map.groupBy(results, (each) => each.heading)].map(group));
  }

  show();
  const filter = FILTERS[entity.summaries[entity.urn].type];
  const search =
    filter && h("a", { href: address("search", { [filter]: entity.urn }) }, "Search among these");
  return [results.length > FIRST && h("div", { class: "toolbar column-tools" }, box, search), body];
}

/** Siblings have one page, so the first stands for them all. */
function oneOfEachGroup(summaries) {
  const seen = new Set();
  return summaries.filter(({ urn, siblings }) => {
    const isNew = !seen.has(urn);
    for (const each of [urn, ...siblings]) seen.add(each);
    return isNew;
  });
}
