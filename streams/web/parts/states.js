// Loading, empty and error states.

import { button, fill, h } from "../core/dom.js";
import { sentence } from "../core/words.js";

const PROBLEMS = {
  0: ["The server cannot be reached", "Check that it is running with `streams status`."],
  400: ["That request cannot be answered", "Change it and try again."],
  403: ["You may not see this", "Ask an administrator for access to it."],
  404: ["Nothing was found", "Check the address, or search for it by name."],
  422: ["That request cannot be answered", "Check the address, or search for it by name."],
  503: ["A service is unavailable", "Nothing is lost. `streams status` shows what is down."],
};
const UNEXPECTED = ["Something went wrong", "If it happens again, look in the server's log."];

const loads = new WeakMap();
let noticeTimer;

/** Fills the element with what `produce` gives, or with its error. Of overlapping loads, the last wins. */
export async function load(element, produce) {
  const mine = Symbol();
  loads.set(element, mine);
  element.setAttribute("aria-busy", "true");
  let content;
  try {
    content = await produce();
  } catch (error) {
    if (error.name === "AbortError") return;
    content = errorState(error, () => load(element, produce));
  }
  if (loads.get(element) !== mine) return;
  element.removeAttribute("aria-busy");
  fill(element, content);
}

/** An element that fills itself. */
export function later(produce, attributes) {
  const element = h("div", attributes);
  load(element, produce);
  return element;
}

export function emptyState(title, ...advice) {
  const paragraphs = advice
    .filter(Boolean)
    .map((each) => h("p", {}, typeof each === "string" ? withCode(each) : each));
  return h("div", { class: "state" }, h("h2", {}, title), paragraphs);
}

export function errorState(error, retry) {
  if (error.status === undefined) reportError(error);
  const [title, advice] = PROBLEMS[error.status] ?? UNEXPECTED;
  const mayPass = !error.status || error.status >= 500;
  const state = emptyState(
    title,
    h("span", {}, sentence(error.message)),
    advice,
    mayPass && button("Try again", retry),
  );
  state.setAttribute("role", "alert");
  return state;
}

export const banner = (kind, ...content) => h("div", { class: `banner ${kind}` }, content);

/** A short message that goes away by itself. */
export function notify(text) {
  dismissNotice();
  fill(document.querySelector("#notice"), h("p", {}, text));
  noticeTimer = setTimeout(dismissNotice, 7000);
}

/** Takes the message away. A save begins with this, or the last one's notice would pass for its own. */
export function dismissNotice() {
  clearTimeout(noticeTimer);
  fill(document.querySelector("#notice"));
}

/** Our own sentences mark commands with backticks. */
export const withCode = (text) =>
  text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
