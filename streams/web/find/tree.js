// A tree of folders that loads a level at a time, with the keys of ARIA's tree pattern.

import { h, refill } from "../core/dom.js";
import { number, sentence } from "../core/words.js";
import { notify } from "../parts/states.js";

const STEP = 100;
const TYPING_PAUSE = 700;

/**
 * A folder has `id`, `name`, `label`, `count` and `hasFolders`. `read(path)` gives the `folders` in one, and
 * how many are `leftOut`. `onChoose(path)` is called with the ids that lead to the chosen folder.
 */
export function folderTree({ label, roots, read, onChoose }) {
  const element = h("ul", { class: "tree", role: "tree", "aria-label": label, onkeydown });
  const top = { path: [], isOpen: true, shown: STEP };
  top.children = roots.map((folder, place) => nodeOf(folder, top, place));
  let [chosen, focused, rows] = [null, top.children[0], []];
  let typed = { text: "", at: -Infinity };
  const isTyping = (now) => now - typed.at < TYPING_PAUSE;

  /** Opens the folders that lead to a path, as far as they exist, and marks the last. */
  async function reveal(path) {
    const levels = await Promise.all(path.map((_, depth) => read(path.slice(0, depth + 1))));
    let node = top;
    for (const [depth, id] of path.entries()) {
      const child = node.children.find((each) => each.id === id);
      if (!child) break;
      node = Object.assign(adopt(child, levels[depth]), { isOpen: true, isPinned: true });
    }
    if (node !== top) focused = node;
    if (node.path.length === path.length) chosen = node;
    draw();
  }

  async function setOpen(node, isOpen) {
    if (!node.hasFolders) return;
    node.isOpen = isOpen;
    if (isOpen && !node.children) {
      node.reading ??= read(node.path).then(
        (level) => adopt(node, level),
        (error) => failed(node, error),
      );
      draw();
      await node.reading;
      node.reading = null;
    }
    draw();
  }

  function failed(node, error) {
    node.isOpen = false;
    if (error.name !== "AbortError") notify(`${node.name} could not be opened. ${sentence(error.message)}`);
  }

  function activate(node) {
    if (node.isMore) {
      const { parent } = node;
      const next = parent.children.find((each, place) => !isShown(each, place));
      parent.shown = parent.children.indexOf(next) + STEP;
      return moveTo(next);
    }
    chosen = node;
    moveTo(node);
    setOpen(node, true);
    onChoose(node.path);
  }

  function moveTo(node) {
    if (!node) return;
    focused = Object.assign(node, { isPinned: true });
    if (!rows.includes(node) || node === chosen) draw();
    for (const row of rows) row.element.tabIndex = row === node ? 0 : -1;
    node.element.focus();
  }

  /** Goes to the next name that begins as typed, also among folders that "Show more" has not drawn yet. */
  function typeAhead(letter, now) {
    typed = { text: (isTyping(now) ? typed.text : "") + letter.toLowerCase(), at: now };
    const all = below(top, (node) => node.children);
    const from = all.indexOf(focused) + (typed.text.length === 1 ? 1 : 0);
    const inTurn = [...all.slice(from), ...all.slice(0, from)];
    moveTo(inTurn.find((node) => node.name.toLowerCase().startsWith(typed.text)));
  }

  function onkeydown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [node, place] = [focused, rows.indexOf(focused)];
    const isOpen = node.isOpen && node.hasFolders;
    const action = {
      ArrowDown: () => moveTo(rows[place + 1]),
      ArrowUp: () => moveTo(rows[place - 1]),
      ArrowRight: () => (isOpen ? moveTo(node.children?.[0]) : setOpen(node, true)),
      ArrowLeft: () => (isOpen ? setOpen(node, false) : node.parent !== top && moveTo(node.parent)),
      Home: () => moveTo(rows[0]),
      End: () => moveTo(rows.at(-1)),
      Enter: () => activate(node),
      " ": () => (isTyping(event.timeStamp) ? typeAhead(" ", event.timeStamp) : activate(node)),
    }[event.key];
    if (action) action();
    else if (event.key.length === 1 && event.key !== "/") typeAhead(event.key, event.timeStamp);
    else return;
    event.preventDefault();
  }

  function onclick(node, { target }) {
    if (!target.matches(".twist")) return activate(node);
    moveTo(node);
    setOpen(node, !node.isOpen);
  }

  function row(node) {
    const isFolder = !node.isMore;
    const attributes = {
      role: "treeitem",
      class: node.isMore && "rest",
      tabindex: node === focused ? 0 : -1,
      title: node.name,
      style: { paddingLeft: `${Math.min(node.parent.path.length, 10) * 14}px` },
      "aria-level": node.parent.path.length + 1,
      "aria-setsize": node.parent.children.length,
      "aria-posinset": isFolder && node.place + 1,
      "aria-expanded": node.hasFolders && String(Boolean(node.isOpen)),
      "aria-selected": isFolder && String(node === chosen),
      "aria-busy": node.isOpen && !node.children && "true",
      "data-key": JSON.stringify(node.path),
      onclick: (event) => onclick(node, event),
      onfocus: () => (focused = node),
    };
    const twist = h("span", { class: node.hasFolders ? "twist" : "no-twist", "aria-hidden": "true" });
    const count = node.count != null && h("span", { class: "count" }, number(node.count));
    return (node.element = h("li", attributes, twist, node.label, count));
  }

  function draw() {
    rows = below(top, drawnChildren);
    while (!rows.includes(focused)) focused = focused.parent;
    refill(element, rows.map(row));
  }

  draw();
  return { element, reveal, chosenElement: () => chosen?.element };
}

const nodeOf = (folder, parent, place) => ({
  ...folder,
  parent,
  place,
  path: [...parent.path, folder.id],
  shown: STEP,
});

function adopt(node, { folders, leftOut }) {
  node.children = folders.map((folder, place) => nodeOf(folder, node, place));
  node.hasFolders = folders.length > 0;
  if (leftOut)
    notify(`${node.name} has too many folders to list: the ${number(leftOut)} smallest are left out.`);
  return node;
}

/** The nodes below one, in the order of their rows. */
const below = (node, childrenOf) =>
  node.isOpen && node.children ? childrenOf(node).flatMap((each) => [each, ...below(each, childrenOf)]) : [];

const isShown = (node, place) => place < node.parent.shown || node.isPinned;

function drawnChildren(node) {
  const drawn = node.children.filter(isShown);
  const left = node.children.length - drawn.length;
  if (!left) return drawn;
  node.more ??= { isMore: true, parent: node, path: [...node.path, null] };
  return [...drawn, Object.assign(node.more, { label: `Show more (${number(left)} left)` })];
}
