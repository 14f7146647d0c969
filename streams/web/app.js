// Starts the page, and shows the view that the address names.

import { address, currentRoute, entityAddress, go, leaveView } from "./core/address.js";
import { forgetToken, loadSession, session } from "./core/api.js";
import { button, fill, h } from "./core/dom.js";
import { finder } from "./parts/finder.js";
import { emptyState, errorState, load } from "./parts/states.js";
import { pipelineView } from "./pipeline/view.js";
import { entityView } from "./views/entity.js";
import { searchView } from "./views/search.js";
import { signInView } from "./views/sign-in.js";

const VIEWS = new Map([
  ["", searchView],
  ["search", searchView],
  ["entity", entityView],
  ["pipeline", pipelineView],
]);

const main = document.querySelector("main");
const search = finder({
  label: "Search the catalogue",
  onPick: (summary) => go(entityAddress(summary.urn)),
  onSubmit: (text) => go(text.startsWith("urn:li:") ? entityAddress(text) : address("search", { q: text })),
});

function show() {
  const signal = leaveView();
  const { view, params } = currentRoute();
  const focused = document.activeElement?.dataset.key;
  showSections(view);
  search.close();
  search.input.value = params.get("q") ?? "";
  load(main, async () => (VIEWS.get(view) ?? unknownView)(params, signal)).then(() => {
    if (signal.aborted || document.activeElement === search.input) return;
    const same = [...main.querySelectorAll("[data-key]")].find((each) => each.dataset.key === focused);
    if (!same) main.scrollTo(0, 0);
    (same ?? main).focus({ preventScroll: true });
  });
}

function unknownView() {
  return emptyState("There is no such page", h("a", { href: "#/" }, "Go to the catalogue"));
}

function showSections(view) {
  const link = (name, href, current) => h("a", { href, "aria-current": current && "page" }, name);
  fill(
    document.querySelector("#sections"),
    link("Catalogue", "#/", view !== "pipeline"),
    link("Pipeline", "#/pipeline", view === "pipeline"),
    session.tokens && button("Sign out", signOut, { class: "quiet", title: `Signed in as ${session.actor}` }),
  );
}

function signOut() {
  forgetToken();
  location.reload();
}

function askForToken() {
  leaveView();
  removeEventListener("hashchange", show);
  fill(document.querySelector("#find"));
  fill(document.querySelector("#sections"));
  load(main, async () => signInView(start)).then(() => main.querySelector("input").focus());
}

async function start() {
  try {
    await loadSession();
  } catch (error) {
    return error.status === 401 ? askForToken() : fill(main, errorState(error, start));
  }
  fill(document.querySelector("#find"), search.element, h("kbd", { "aria-hidden": "true" }, "/"));
  addEventListener("hashchange", show);
  show();
}

addEventListener("token-refused", askForToken);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey) return;
  if (event.target.matches("input:not([type=checkbox]), select")) return;
  event.preventDefault();
  search.input.focus();
  search.input.select();
});
start();
