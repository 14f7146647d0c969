// Shows the view that the address names, and draws it again on request.

import { currentRoute } from "./core/address.js";
import { dropDrafts, viewDraftsClosed } from "./core/drafts.js";
import { h } from "./core/dom.js";
import { currentPlace, enterEntry, isShownEntry, restore, returnToShownEntry } from "./core/place.js";
import { load } from "./parts/states.js";

// How long a view that is drawn again may wait for its parts before it takes the old one's place.
const PARTS_WAIT = 2000;

const main = document.querySelector("main");
let drawView, onShow;
// Each ends the requests and timers of a view: the one that is shown, and the one that will replace it.
let shown = new AbortController();
let coming = shown;

/** `draw(route, signal)` gives a view's content. `announce(route)` is called when the address changes. */
export function startFrame(draw, announce) {
  [drawView, onShow] = [draw, announce];
  addEventListener("hashchange", (event) => {
    if (event.isTrusted && isShownEntry()) return;
    if (dropDrafts("Leave")) show(event.oldURL);
    else if (event.isTrusted) returnToShownEntry(event.oldURL);
  });
  show();
}

/**
 * Draws the view again from the server, and keeps its scroll, focus, filters and open parts. `focusKey` names
 * the `data-key` to focus instead. While the view holds a draft, it waits until that is saved or dropped.
 */
export async function refresh(focusKey) {
  if (coming !== shown) coming.abort();
  const { signal } = (coming = new AbortController());
  let place;
  await viewDraftsClosed();
  if (signal.aborted) return;
  await load(main, async () => {
    try {
      return await withParts(await drawView(currentRoute(), signal));
    } finally {
      await viewDraftsClosed();
      signal.throwIfAborted();
      place = currentPlace(focusKey);
      if (shown !== coming) shown.abort();
      shown = coming;
    }
  });
  if (!signal.aborted) restore(place);
}

async function show(lastAddress) {
  for (const each of [shown, coming]) each.abort();
  const { signal } = (shown = coming = new AbortController());
  const [route, place] = [currentRoute(), enterEntry(lastAddress)];
  onShow(route);
  await load(main, async () => drawView(route, signal));
  if (!signal.aborted) restore(place);
}

async function withParts(content) {
  const [holder, until] = [h("div", {}, content), performance.now() + PARTS_WAIT];
  while (holder.querySelector("[aria-busy]") && performance.now() < until)
    await new Promise((resolve) => setTimeout(resolve, 15));
  return [...holder.childNodes];
}
