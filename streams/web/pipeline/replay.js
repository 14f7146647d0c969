// Follows a replay until its records have been applied or refused again.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { counted, number } from "../core/words.js";
import { banner } from "../parts/states.js";

/** `onEnd` is called when the replay has an outcome, and again if that grows. */
export function replayReport({ submission, replayed }, signal, onEnd) {
  const element = h("div");
  const opening = `Replayed ${counted(replayed, "record")}`;
  let said, isReading, isFinal;

  function say(tone, text) {
    if (text === said) return false;
    fill(element, banner(tone, (said = text)));
    return true;
  }

  /** A record can hold several proposals or none, so the counts are final only once the writers are idle. */
  async function follow(areWritersIdle) {
    if (isReading || isFinal) return;
    isReading = true;
    try {
      const outcome = await get(`replays/${submission}`, {}, signal);
      const done = outcome.applied + outcome.unchanged + outcome.failed;
      isFinal = areWritersIdle;
      if (done < replayed && !isFinal) say("", `${opening}. Waiting for a writer: ${number(done)} done.`);
      else if (say(outcome.failed ? "bad" : "good", `${opening}: ${inWords(outcome)}`)) onEnd();
    } catch (error) {
      if (!signal.aborted) say("warn", `${opening}, but the outcome is not known yet: ${error.message}.`);
    }
    isReading = false;
  }

  say("", `${opening}.`);
  follow(false);
  return { element, follow, began: performance.now(), isOver: () => isFinal };
}

function inWords({ applied, unchanged, failed, reason }) {
  const counts = [
    applied && `${number(applied)} applied`,
    unchanged && `${number(unchanged)} changed nothing`,
    failed && `${number(failed)} refused again and back in this list`,
  ];
  const all = counts.filter(Boolean).join(", ") || "there was nothing to apply";
  return reason ? `${all}. ${failed > 1 ? "The first" : "The reason"}: ${reason}.` : `${all}.`;
}
