// Edits that are not saved yet, so that nothing drops one unasked.

const drafts = new Map();

/** `name` says what would be lost, such as "the description of orders". Note null once it is saved or dropped. */
export function noteDraft(key, name) {
  if (name === null) drafts.delete(key);
  else drafts.set(key, name);
}

export const unsavedDrafts = () => [...drafts.values()];

addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());
