// Turns the wheel, a drag and a pinch into moves and zooms.

// A pointer that has moved less than this is still making a click.
const SLACK = 4;
// How much a step of the wheel zooms, by its unit: pixels, lines or pages.
const WHEEL = [0.002, 0.05, 1];

/** `zoomBy(factor, x, y)` is given the point of the surface that should stay in place. */
export function listenForGestures(surface, { moveBy, zoomBy }) {
  const pointers = new Map();
  let isDragging = false;

  function pointOf(event) {
    const { left, top } = surface.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  function grip() {
    const [a, b = a] = pointers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) };
  }

  function onDown(event) {
    if (event.button) return;
    if (event.isPrimary) pointers.clear();
    pointers.set(event.pointerId, pointOf(event));
    isDragging = pointers.size > 1;
  }

  function onMove(event) {
    if (!event.buttons) pointers.delete(event.pointerId);
    if (!pointers.has(event.pointerId)) return;
    const [last, point, before] = [pointers.get(event.pointerId), pointOf(event), grip()];
    isDragging ||= Math.hypot(point.x - last.x, point.y - last.y) > SLACK;
    if (!isDragging) return;
    // The surface then gets the click that ends the drag, and not the node on which it began.
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, point);
    const after = grip();
    moveBy(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) zoomBy(after.spread / before.spread, after.x, after.y);
  }

  function onWheel(event) {
    event.preventDefault();
    // A pinch on a touchpad comes as a wheel with Ctrl, in small steps.
    const power = -event.deltaY * WHEEL[event.deltaMode] * (event.ctrlKey ? 5 : 1);
    const { x, y } = pointOf(event);
    zoomBy(2 ** Math.min(1, Math.max(-1, power)), x, y);
  }

  surface.addEventListener("pointerdown", onDown);
  surface.addEventListener("pointermove", onMove);
  for (const name of ["pointerup", "pointercancel"])
    surface.addEventListener(name, (event) => pointers.delete(event.pointerId));
  surface.addEventListener("wheel", onWheel, { passive: false });
}
