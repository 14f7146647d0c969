// The dialog in which every edit is made. Nothing changes until it is saved, and a refusal keeps the draft.

import { isDraft, noteDraft } from "../core/drafts.js";
import { button, fill, h, svg } from "../core/dom.js";
import { sentence } from "../core/words.js";
import { refresh } from "../frame.js";
import { dismissNotice, notify } from "../parts/states.js";

const PENCIL = "M3 13l.6-2.9 7.2-7.2 2.3 2.3-7.2 7.2ZM9.3 4.4l2.3 2.3";
const NO_ANSWER = "The server did not answer, so this may have been saved. It is safe to save again.";

/** The small button beside a fact. Its label is also the key by which it gets the focus back. */
export const editButton = (label, onclick) =>
  button(svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PENCIL })), onclick, {
    class: "quiet edit",
    title: label,
    "aria-label": label,
    "aria-haspopup": "dialog",
    "data-key": label,
  });

export const actionButton = (label, onclick, attributes) =>
  button(label, onclick, { "aria-haspopup": "dialog", "data-key": label, ...attributes });

export const field = (label, control, hint) =>
  h("div", { class: "control" }, h("label", {}, h("span", {}, label), control), hint && hintOf(hint));

export const hintOf = (text) => h("p", { class: "kind" }, text);

export const select = (options, attributes) =>
  h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value }, label)),
  );

/**
 * Opens an editor. `prepare(editor)` gives its `content`, `state()`, which differs once there is a draft, and
 * `save()`, which may give a notice, or false to stay open. It may give `saveLabel` and further `actions`.
 */
export async function openEditor(title, subtitle, prepare) {
  if (document.querySelector("dialog.editor")) return;
  const [opener, ending] = [document.activeElement, new AbortController()];
  const problem = h("p", { class: "problem", role: "alert" });
  const body = h("div", { class: "editor-body", "aria-busy": "true" });
  const footer = h("footer", {}, button("Cancel", cancel, { class: "last" }));
  const heading = h("header", {}, h("h2", { id: "editor-title" }, title), subtitle && hintOf(subtitle));
  const form = h("form", { onsubmit: submit, oninput: changed }, heading, body, problem, footer);
  const events = { oncancel: cancel, onclose: close, onkeydown: onKey };
  const dialog = h("dialog", { class: "editor", "aria-labelledby": "editor-title", ...events }, form);
  let parts, initial;
  let [isSaving, wasSent] = [false, false];

  function hasDraft() {
    return parts !== undefined && JSON.stringify(parts.state()) !== initial;
  }

  function changed() {
    noteDraft("editor", hasDraft() ? `“${title}”` : null);
  }

  function onKey(event) {
    event.stopPropagation(); // the page's own keys are off
    if (event.isComposing) return;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    // A browser closes a dialog at a second Escape, whatever its cancel event says.
    else if (event.key === "Escape") cancel(event);
  }

  function cancel(event) {
    event.preventDefault();
    if (isSaving || (hasDraft() && !confirm("Close without saving?"))) return;
    close();
    // A part may have been saved, or someone else's edit have been found.
    if (wasSent) refresh(opener?.dataset.key);
  }

  function close() {
    ending.abort();
    dialog.close();
    dialog.remove();
    noteDraft("editor", null);
  }

  function submit(event) {
    event.preventDefault();
    if (parts) run(parts.save);
  }

  /** Runs what saves the draft. Then the dialog closes, and the view is drawn again. */
  async function run(save) {
    if (isSaving) return;
    let notice;
    await attempt(async () => (notice = (await save()) ?? "Saved."));
    if (!notice) return;
    close();
    await refresh(opener?.dataset.key);
    notify(notice);
  }

  async function attempt(work) {
    isSaving = wasSent = true;
    form.setAttribute("aria-busy", "true");
    dismissNotice();
    fill(problem);
    try {
      await work();
    } catch (error) {
      if (error.status === undefined && !(error instanceof Mistake)) reportError(error);
      fill(problem, error.status === 0 ? NO_ANSWER : sentence(error.message));
    }
    isSaving = false;
    form.removeAttribute("aria-busy");
  }

  // The frame has asked about the draft by now, and returns to this address if it is to be kept.
  const address = location.hash;
  const leave = () => setTimeout(() => location.hash !== address && !isDraft("editor") && close());
  addEventListener("hashchange", leave, { signal: ending.signal });
  document.body.append(dialog);
  dialog.showModal();
  try {
    parts = await prepare({ changed, run, signal: ending.signal });
  } catch (error) {
    if (error.name !== "AbortError") fill(problem, sentence(error.message));
  }
  body.removeAttribute("aria-busy");
  if (!parts) return;
  initial = JSON.stringify(parts.state());
  fill(body, parts.content);
  footer.prepend(...(parts.actions ?? []).filter(Boolean));
  footer.append(h("button", { class: "primary" }, parts.saveLabel ?? "Save"));
  (body.querySelector("[autofocus]") ?? body.querySelector("input, textarea, select"))?.focus();
}

/** Asks before an action that has nothing to fill in. `act()` does it, and gives the notice. */
export const confirmAction = (label, subject, effect, act) =>
  openEditor(label, subject, () => ({
    content: h("p", {}, effect),
    state: () => null,
    save: act,
    saveLabel: label,
  }));

/** A fault in what was typed, which is found before anything is sent. */
export class Mistake extends Error {}
