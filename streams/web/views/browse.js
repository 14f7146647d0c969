// A tree of platforms, term groups and domains, and the entities of the chosen folder.

import { address, entityAddress, numberIn, remember, setTitle } from "../core/address.js";
import { get } from "../core/api.js";
import { h, onceShown } from "../core/dom.js";
import { counted } from "../core/words.js";
import { resultList } from "../find/results.js";
import { folderTree } from "../find/tree.js";
import { pager } from "../parts/lists.js";
import { emptyState, load } from "../parts/states.js";
import { icon, qualifier } from "../parts/summaries.js";

// Each section's name, what it counts, and what it says when it is empty.
const SECTIONS = new Map([
  ["platforms", ["Platforms", ["entity", "entities"], "No entity is here"]],
  ["glossary", ["Glossary", ["term"], "No term is here"]],
  ["domains", ["Domains", ["entity", "entities"], "No entity is here"]],
]);

export async function browseView(params, signal) {
  const asked = params.getAll("path");
  const path = SECTIONS.has(asked[0]) ? asked : ["platforms"];
  const pane = h("section", { class: "folder", "aria-label": "Contents", tabindex: "-1" });
  const tree = folderTree({
    label: "Folders",
    roots: [...SECTIONS].map(([id, [name]]) => ({ id, name, label: h("b", {}, name), hasFolders: true })),
    read: (at) => readLevel(at, signal),
    onChoose: (chosen) => choose(chosen, 0),
  });

  const show = (at, start) => load(pane, () => contents(at, start, turn, signal));

  function choose(at, start) {
    remember(address("browse", { path: at, start: start || null }));
    return show(at, start);
  }

  async function turn(at, start) {
    await choose(at, start);
    pane.focus({ preventScroll: true });
    pane.scrollIntoView();
  }

  await Promise.all([tree.reveal(path), show(path, numberIn(params, "start", 0))]);
  const side = h("nav", { class: "folders", "aria-label": "Browse" }, tree.element);
  // The chosen folder can be scrolled to only once the tree has a size.
  onceShown(side, () => (side.scrollTop ||= (tree.chosenElement()?.offsetTop ?? 0) - side.clientHeight / 2));
  return h("div", { class: "page wide browse" }, side, pane);
}

const summaryOf = (id, summaries) => (id.startsWith("urn:li:") ? summaries[id] : null);

async function readLevel(path, signal) {
  const { folders, left_out: leftOut, summaries, missing } = await get("folders", { path }, signal);
  // Producers seldom send a platform or an instance, which is named well enough by its URN.
  const unsent = new Set(missing.filter((urn) => !urn.startsWith("urn:li:dataPlatform")));
  function folder({ name: id, count, has_folders: hasFolders }) {
    const summary = summaryOf(id, summaries);
    const name = summary?.name ?? id;
    const note = summary?.removed ? " deleted" : unsent.has(id) && " not ingested";
    const marks = [summary && qualifier(summary), note && h("i", { class: "qualifier" }, note)];
    const label = [icon(summary ?? { type: "container" }), h("span", { class: "text" }, name, marks)];
    return { id, name, label, count, hasFolders };
  }
  return { folders: folders.map(folder), leftOut };
}

async function contents(path, start, turn, signal) {
  const found = await get("folder", { path, start }, signal);
  const [section, nouns, nothing] = SECTIONS.get(path[0]);
  const names = [section, ...path.slice(1).map((id) => summaryOf(id, found.summaries)?.name ?? id)];
  const own = summaryOf(path.at(-1), found.summaries);
  const step = (name, depth) =>
    h("li", {}, h("a", { href: address("browse", { path: path.slice(0, depth + 1) }) }, name));
  const steps = h("ol", {}, names.slice(0, -1).map(step));
  setTitle(names.at(-1));
  return [
    path.length > 1 && h("nav", { class: "breadcrumbs", "aria-label": "Breadcrumbs" }, steps),
    h(
      "div",
      { class: "heading" },
      h("h1", {}, names.at(-1)),
      h("span", { class: "muted", role: "status" }, counted(found.total, ...nouns)),
      own?.exists && h("a", { class: "last", href: entityAddress(own.urn) }, "Open its page"),
    ),
    found.total ? resultList(found, address("browse", { path })) : emptyState(nothing),
    pager(start, found.page_size, found.reachable, (to) => turn(path, to)),
  ];
}
