// Keeps a double click whole where its first click moves things about.

import { h } from "../core/dom.js";

const DOUBLE_CLICK_MS = 500;

/** For a moment, a second click at the same spot does `action`, whatever has come to lie there. */
export function onSecondClick({ detail, clientX, clientY }, action) {
  if (detail !== 1) return;
  const end = () => spot.remove();
  const spot = h("div", {
    class: "second-click",
    style: { left: `${clientX}px`, top: `${clientY}px` },
    onmousedown: (event) => event.preventDefault(),
    onclick: () => (end(), action()),
  });
  document.body.append(spot);
  setTimeout(end, DOUBLE_CLICK_MS);
}
