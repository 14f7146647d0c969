// Keeps a person's place in each entry of the browser's history: scroll, focus, filters and open parts.
// A view needs to do nothing for this. A `data-key` helps to find an element again when its text has changed.

import { isWaiting } from "./requests.js";

const STORED = "metadata-streams.places";
const MAX_PLACES = 50;
const MAX_STEPS = 200;
// Controls that only change how much of the view is shown, so that using them again is safe.
const REVEALING = "summary, button:is(.more, .unfold, .twist)";
const QUIET_FRAMES = 3;

const main = document.querySelector("main");
const places = new Map(JSON.parse(sessionStorage.getItem(STORED)));
const scrolled = new Set();
let entry = null;
// What was typed in filters, opened and pressed in this view, in order.
let steps = [];
// The place that is being restored, until the view is complete or the person acts.
let wanted = null;
let isReplaying = false;
let frame;

export const isShownEntry = () => history.state?.entry === entry;

/** Saves the place of the entry that was left, and gives that of the current one. */
export function enterEntry(lastAddress) {
  const left = currentPlace();
  const known = isShownEntry() ? null : places.get(history.state?.entry);
  save(left);
  entry = history.state?.entry ?? newEntry();
  history.replaceState({ entry }, "");
  cancelAnimationFrame(frame);
  // A control that leads to another state of its own page, such as a tab or a facet, keeps the focus.
  const stays = left.focus?.isKeyed && lastAddress && subject(lastAddress) === subject(location.href);
  wanted = known ?? { steps: [], scrolls: [], ...(stays && { ...left, steps: [], needsFocus: true }) };
  steps = wanted.steps;
  return wanted;
}

/** Adds an entry for a view that has changed itself. */
export function pushEntry(address) {
  // The last step may be what changed the address, and must not be taken again at the old one.
  save({ ...currentPlace(), steps: [] });
  history.pushState({ entry: (entry = newEntry()) }, "", address);
}

/** Undoes a change of the address. */
export function returnToShownEntry(address) {
  if (history.state?.entry) history.pushState({ entry }, "", address);
  else history.back();
}

export function currentPlace(focusKey) {
  const active = document.activeElement;
  const scrolls = [main, ...scrolled].filter((each) => each.isConnected);
  const place = wanted ?? {
    focus: active !== main && main.contains(active) ? describe(active) : null,
    scrolls: scrolls.map((each) => [describe(each), each.scrollLeft, each.scrollTop]),
  };
  return { ...place, steps, ...(focusKey && { focus: { name: focusKey, isKeyed: true, nth: 0 } }) };
}

export function forgetPlaces() {
  places.clear();
  entry = null;
}

/** Call it when a view has been drawn. It goes on for as long as parts of the view arrive. */
export function restore(place) {
  let [left, quiet] = [place.steps, 0];
  function apply() {
    left = left.filter((step) => !replay(step));
    const focused = wanted?.focus && find(wanted.focus);
    if (focused && !isElsewhere()) focused.focus({ preventScroll: true });
    if (wanted && (focused || !wanted.needsFocus))
      for (const [target, x, y] of wanted.scrolls) find(target)?.scrollTo(x, y);
    quiet = isWaiting() ? 0 : quiet + 1;
    if (quiet <= QUIET_FRAMES) frame = requestAnimationFrame(apply);
    else [wanted, steps] = [null, steps.filter((step) => !left.includes(step))];
  }

  cancelAnimationFrame(frame);
  scrolled.clear();
  wanted = place;
  main.scrollTo(0, 0);
  if (!isElsewhere()) main.focus({ preventScroll: true });
  apply();
}

function replay({ target, text, open }) {
  const element = find(target);
  if (!element) return false;
  isReplaying = true;
  if (open !== undefined) element.parentElement.open = open;
  else if (text === undefined) element.click();
  else if (element.value !== text) {
    element.value = text;
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }
  isReplaying = false;
  return true;
}

function record({ type, target }) {
  const element = target.closest(type === "input" ? "input.filter" : REVEALING);
  if (!element || isReplaying) return;
  const step = { target: describe(element) };
  if (type === "input") step.text = element.value;
  else if (element.matches("summary")) step.open = !element.parentElement.open;
  const isRetyped = type === "input" && steps.at(-1)?.target.name === step.target.name;
  steps = [...(isRetyped ? steps.slice(0, -1) : steps), step].slice(-MAX_STEPS);
}

/** What finds an element again in a new drawing of the view. */
function describe(element) {
  const sought = { tag: element.localName, name: nameOf(element), isKeyed: "key" in element.dataset };
  return { ...sought, nth: alike(sought).indexOf(element) };
}

const find = (sought) => (sought.tag === "main" ? main : alike(sought)[sought.nth]);

function alike({ tag, name, isKeyed }) {
  if (isKeyed) return [...main.querySelectorAll(`[data-key="${CSS.escape(name)}"]`)];
  return [...main.querySelectorAll(tag)].filter((each) => nameOf(each) === name);
}

function nameOf(element) {
  const named = element.dataset.key ?? element.getAttribute("href") ?? element.getAttribute("aria-label");
  if (named !== null || !element.matches("button, summary")) return named ?? element.getAttribute("class");
  // A count in a label may have changed.
  return element.textContent.slice(0, 80).replace(/[\d,]+/g, "");
}

/** Whether the person is typing in the frame, or has a dialog open. */
const isElsewhere = () => document.activeElement?.matches("#find input, dialog, dialog *");

const subject = (address) => address.match(/#\/?(entity\?.*?\burn=[^&]*|pipeline)/)?.[1];

const newEntry = () => Math.random().toString(36).slice(2);

function save(place) {
  if (entry === null) return;
  places.delete(entry);
  places.set(entry, place);
  if (places.size > MAX_PLACES) places.delete(places.keys().next().value);
}

main.addEventListener("input", record, true);
main.addEventListener("click", record, true);
main.addEventListener("scroll", ({ target }) => target === main || scrolled.add(target), true);
for (const type of ["pointerdown", "keydown", "wheel", "input"])
  addEventListener(type, () => isReplaying || (wanted = null), { capture: true, passive: true });
addEventListener("pagehide", () => {
  save(currentPlace());
  sessionStorage.setItem(STORED, JSON.stringify([...places]));
});
