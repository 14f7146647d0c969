// A surface that pans and zooms, by pointer and by keyboard.

import { button, h } from "../core/dom.js";
import { listenForGestures } from "./gestures.js";

// Below this, names cannot be read: a larger graph is shown around its centre instead of whole.
const READABLE = matchMedia("(max-width: 760px)").matches ? 0.8 : 0.6;
const SCALES = [0.1, 2];
const EDGE = 40;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function viewport() {
  const world = h("div", { class: "world" });
  const surface = h("div", { class: "surface", role: "group", "aria-label": "Lineage graph" }, world);
  let shown = { x: 0, y: 0, scale: 1 };

  function show(x, y, scale) {
    shown = { x, y, scale };
    world.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px) scale(${scale})`;
  }

  const moveBy = (dx, dy) => show(shown.x + dx, shown.y + dy, shown.scale);

  const centreOn = (x, y, scale) =>
    show(surface.clientWidth / 2 - x * scale, surface.clientHeight / 2 - y * scale, scale);

  function zoomBy(factor, x = surface.clientWidth / 2, y = surface.clientHeight / 2) {
    const scale = Math.min(SCALES[1], Math.max(SCALES[0], shown.scale * factor));
    const growth = scale / shown.scale;
    show(x - (x - shown.x) * growth, y - (y - shown.y) * growth, scale);
  }

  /** Shows everything; or, given a box, as much around it as stays readable. */
  function fit(box) {
    const [width, height] = [world.offsetWidth, world.offsetHeight];
    const whole = Math.min(1, surface.clientWidth / width, (surface.clientHeight - 2 * EDGE) / height);
    const scale = Math.max(whole, box ? READABLE : SCALES[0]);
    const middle = (wanted, size, room) =>
      size <= room ? size / 2 : Math.min(Math.max(wanted, room / 2), size - room / 2);
    const { x = 0, y = 0, width: across = width, height: down = height } = box ?? {};
    centreOn(
      middle(x + across / 2, width, surface.clientWidth / scale),
      middle(y + down / 2, height, surface.clientHeight / scale),
      scale,
    );
  }

  function reveal(element) {
    const [inner, outer] = [element.getBoundingClientRect(), surface.getBoundingClientRect()];
    const shift = (low, high) =>
      inner[low] < outer[low]
        ? outer[low] - inner[low] + EDGE
        : inner[high] > outer[high]
          ? outer[high] - inner[high] - EDGE
          : 0;
    moveBy(shift("left", "right"), shift("top", "bottom"));
  }

  listenForGestures(surface, { moveBy, zoomBy });
  const zooms = { "+": () => zoomBy(1.25), "=": () => zoomBy(1.25), "-": () => zoomBy(0.8), 0: () => fit() };
  surface.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || zooms[event.key]?.());
  surface.addEventListener(
    "focusin",
    (event) => event.target.matches(":focus-visible") && reveal(event.target),
  );
  const controls = h(
    "div",
    { class: "zoom" },
    button("+", zooms["+"], { "aria-label": "Zoom in" }),
    button("−", zooms["-"], { "aria-label": "Zoom out" }),
    button("Fit", zooms[0]),
  );
  const follow = (from, to) => moveBy((from.x - to.x) * shown.scale, (from.y - to.y) * shown.scale);
  return { surface, world, controls, fit, follow, reveal };
}

/** The nearest of the boxes in the direction of an arrow key. Any other key gives none. */
export function nearestBox(event, from, boxes) {
  if (!Object.hasOwn(ARROWS, event.key)) return undefined;
  event.preventDefault();
  const [dx, dy] = ARROWS[event.key];
  const distance = ({ x, y }) => Math.abs(x - from.x) * 10 + Math.abs(y - from.y);
  const ahead = boxes.filter(({ x, y }) => (x - from.x) * dx + (y - from.y) * dy > 1);
  return ahead.sort((a, b) => distance(a) - distance(b))[0];
}
