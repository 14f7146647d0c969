// Signing in and out. The form covers the page and leaves it as it is, so an edit in progress is kept.

import { readSession, session } from "../core/api.js";
import { forgetCredentials, keepToken } from "../core/credentials.js";
import { fill, h } from "../core/dom.js";
import { dropDrafts, unsavedDrafts } from "../core/drafts.js";
import { forgetPlaces } from "../core/place.js";
import { sentence } from "../core/words.js";
import { banner, withCode } from "../parts/states.js";

/** Resolves once the person has signed in. `reason` says why they must do so again. */
export function signIn(reason) {
  const { promise, resolve } = Promise.withResolvers();
  const title = document.title;
  const reopen = () => dialog.isConnected && dialog.showModal();
  const dialog = h(
    "dialog",
    // A browser closes a dialog at the second Esc, whatever the page says.
    { class: "signing-in", "aria-label": "Sign in", oncancel: keepOpen, onclose: reopen },
    tokenForm(reason, (granted) => {
      Object.assign(session, granted);
      dialog.remove();
      document.title = title;
      focused?.focus({ preventScroll: true });
      resolve();
    }),
  );
  const focused = document.activeElement;
  document.title = "Sign in · Metadata Streams";
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

export function signOut() {
  if (!dropDrafts("Sign out", { all: true })) return;
  forgetCredentials();
  forgetPlaces();
  location.reload();
}

function tokenForm(reason, onSignedIn) {
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const stay = h("input", { type: "checkbox" });
  const problem = h("p", { class: "problem", role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    fill(problem);
    const secret = token.value.trim();
    try {
      const granted = await sessionOf(secret);
      keepToken(secret, stay.checked);
      onSignedIn(granted);
    } catch (error) {
      fill(problem, sentence(error.message));
    }
  }

  const kept = unsavedDrafts().length > 0 && " Your unsaved edit is kept: sign in to go on with it.";
  return h(
    "form",
    { class: "sign-in", onsubmit },
    h("p", { class: "brand" }, h("img", { src: "static/logo.svg", alt: "", width: 24 }), "Metadata Streams"),
    h("h1", {}, "Sign in"),
    reason && banner("warn", reason, kept),
    h(
      "p",
      { class: "muted" },
      withCode("This server needs a token. An administrator makes one with `streams token create`."),
    ),
    h("label", { class: "stacked" }, "Token", token),
    h("label", { class: "field" }, stay, "Stay signed in on this browser"),
    problem,
    h("button", { class: "primary" }, "Sign in"),
  );
}

async function sessionOf(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("that is not a token; paste it whole, with nothing around it");
  const granted = await readSession(token);
  if (!granted.may_read) throw new Error("this token lacks the read privilege, which the page needs");
  return granted;
}

function keepOpen(event) {
  event.preventDefault();
}
