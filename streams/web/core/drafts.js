// Edits that are not saved yet, so that nothing drops one unasked.

const drafts = new Map();
const waiting = [];

/**
 * `name` says what would be lost, such as "the description of orders". Note null once it is saved or dropped.
 * A draft ends with its view, so leaving that asks first. One that is `lasting` is kept from view to view.
 */
export function noteDraft(key, name, { lasting = false } = {}) {
  if (name === null) drafts.delete(key);
  else drafts.set(key, { name, lasting });
  if (!ofView().length) for (const resolve of waiting.splice(0)) resolve();
}

/** Asks whether to drop the view's drafts, or `all`, and gives false if the person would keep them. */
export function dropDrafts(action, { all = false } = {}) {
  const lost = all ? [...drafts] : ofView();
  const names = new Intl.ListFormat("en").format(lost.map(([, { name }]) => name));
  if (lost.length && !confirm(`You have not saved ${names}. ${action} without saving?`)) return false;
  for (const [key] of lost) noteDraft(key, null);
  return true;
}

export const viewDraftsClosed = () => ofView().length && new Promise((resolve) => waiting.push(resolve));

export const unsavedDrafts = () => [...drafts.values()].map(({ name }) => name);

export const isDraft = (key) => drafts.has(key);

const ofView = () => [...drafts].filter(([, { lasting }]) => !lasting);

addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());
