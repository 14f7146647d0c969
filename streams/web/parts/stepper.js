// Lets the keyboard step through the points of a picture, which is one tab stop however many it has.

const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };

/** It starts at the last point, and reads out `describe(place)`. Returns a function that chooses one. */
export function stepper(element, { label, count, describe, onChoose }) {
  let current;

  function set(place) {
    current = Math.max(0, Math.min(count - 1, place));
    element.setAttribute("aria-valuenow", current + 1);
    element.setAttribute("aria-valuetext", describe(current));
  }

  function choose(place = current) {
    set(place);
    onChoose(current);
  }

  const attributes = { role: "slider", tabindex: 0, "aria-label": label };
  for (const [name, value] of Object.entries({ ...attributes, "aria-valuemin": 1, "aria-valuemax": count }))
    element.setAttribute(name, value);
  element.addEventListener("keydown", (event) => {
    const step = { ...STEPS, Home: -count, End: count }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(current + step);
  });
  set(count - 1);
  return choose;
}
