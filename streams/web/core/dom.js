// Builds elements. A string always becomes a text node, so metadata is never read as HTML.

const SVG = "http://www.w3.org/2000/svg";

export const h = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS(SVG, tag), attributes, children);

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

/** Replaces the element's children. Lists are flattened; null, undefined, false and "" are left out. */
export function fill(element, ...children) {
  const present = (child) => child != null && child !== false && child !== "";
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

/** As `fill`, but keyboard focus moves to the new element that has the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, ...children);
  if (key) byKey(element, key)?.focus({ preventScroll: true });
}

export const byKey = (element, key) => element.querySelector(`[data-key="${CSS.escape(key)}"]`);

/** `classes("node", { selected: true })` */
export const classes = (base, optional) =>
  [base, ...Object.keys(optional).filter((name) => optional[name])].join(" ");

export function debounced(action, delay = 120) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, delay);
  };
}

/** Calls `action` once the element is on the page and has a size. */
export function onceShown(element, action) {
  const watcher = new ResizeObserver(() => {
    if (!element.clientWidth) return;
    watcher.disconnect();
    action();
  });
  watcher.observe(element);
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The content security policy refuses a style attribute, and allows this.
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}
