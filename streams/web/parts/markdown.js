// Shows Markdown. The server renders and sanitises it, and sends a tree of elements in place of HTML.

import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";

// The server's limits on one request.
const MAX_TEXTS = 500;
const MAX_CHARACTERS = 50_000;
const MAY_BE_MARKUP = /[*`<[\\|&#~@\n]|:\/\/|(^|\W)_|^\s*([->+]|\d+[.)])/;

const trees = new Map();
let waiting = [];

/** An element that shows the text at once, and then its rendering. All that a view asks for go together. */
export function markdown(text, className = "") {
  const element = h("div", { class: `markdown prose ${className}` }, text);
  if (trees.has(text)) show(element, trees.get(text));
  else if (text.length <= MAX_CHARACTERS && MAY_BE_MARKUP.test(text)) {
    if (waiting.push({ element, text }) === 1) queueMicrotask(renderWaiting);
  }
  return element;
}

/** A link if the text is a web or mail address, and else the text. */
export function webLink(address, label = address) {
  const isSafe = /^(https?:\/\/|mailto:)\S/i.test(address) && URL.canParse(address);
  return isSafe
    ? h("a", { href: address, target: "_blank", rel: "noopener noreferrer nofollow" }, label)
    : label;
}

function renderWaiting() {
  const batches = [];
  for (const each of waiting) {
    const last = batches.at(-1);
    if (last?.items.length < MAX_TEXTS && last.size + each.text.length <= MAX_CHARACTERS) {
      last.items.push(each);
      last.size += each.text.length;
    } else batches.push({ items: [each], size: each.text.length });
  }
  waiting = [];
  // After a failure the text stays as it was written.
  for (const { items } of batches) render(items).catch(() => {});
}

async function render(items) {
  const { results } = await post("markdown", { texts: items.map(({ text }) => text) });
  if (trees.size > 5000) trees.clear();
  items.forEach(({ element, text }, place) => {
    trees.set(text, results[place]);
    show(element, results[place]);
  });
}

function show(element, tree) {
  element.classList.toggle(
    "prose",
    tree.every((each) => typeof each === "string"),
  );
  fill(element, tree.map(built));
}

function built(content) {
  if (typeof content === "string") return content;
  const [tag, { href, start }, children] = content;
  if (tag === "a") return webLink(href ?? "", children.map(built));
  // The page has its own headings, which these come under.
  return h(/^h\d$/.test(tag) ? "h3" : tag, { start }, children.map(built));
}
