// The pipeline's workers, its queued hooks, and the aspects that are rewritten in a loop.

import { entityAddress } from "../core/address.js";
import { h } from "../core/dom.js";
import { duration, humanised, number, sentence } from "../core/words.js";
import { section, table } from "../parts/lists.js";
import { link } from "../parts/summaries.js";

const MOST_LOOPS = 10;
const HOOKS = {
  "assign-form": "Assign a form to the entities that its filter matches",
  "remove-values": "Remove the values of a deleted property",
};

const note = (text) => h("p", { class: "muted" }, text);

// The key keeps the focus on a table when it is drawn again.
const sheet = (key, headings, rows) => table(headings, rows, { "data-key": key });

export function workerTable(workers) {
  if (!workers.length) return note("None is running.");
  const row = ({ role, host, pid, partitions, records, problem }) => [
    role,
    h("span", { class: "mono" }, `${host}, pid ${pid}`),
    number(partitions),
    number(records),
    problem
      ? h("span", { class: "problem" }, sentence(problem))
      : h("span", { class: "badge good" }, "Running"),
  ];
  return sheet("workers", ["Role", "Process", "Partitions", "Records read", "State"], workers.map(row));
}

export function hookTable(hooks) {
  const rows = hooks
    .filter(({ queued }) => queued)
    .map(({ kind, queued, oldest_seconds }) => [
      HOOKS[kind] ?? humanised(kind),
      number(queued),
      duration(Math.round(oldest_seconds * 1000)),
    ]);
  if (!rows.length) return note("None is queued. A hook is work on many entities that one write causes.");
  return sheet("hooks", ["Work", "Queued", "Longest wait"], rows);
}

export function loopSection({ loops, summaries }) {
  if (!loops.length) return null;
  function row({ urn, aspect, per_minute, writers }) {
    const name = link(summaries[urn]);
    Object.assign(name, { href: entityAddress(urn, { tab: "history" }), title: urn });
    name.dataset.key = `loop ${urn} ${aspect}`;
    const rate = per_minute < 10 ? per_minute.toFixed(1) : number(Math.round(per_minute));
    return [name, aspect, rate, writers.map((writer) => h("p", {}, writer))];
  }
  const rest = loops.length > MOST_LOOPS ? `These are the fastest of at least ${loops.length}. ` : "";
  return section(
    "Aspects rewritten in a loop",
    sheet("loops", ["Entity", "Aspect", "Writes a minute", "By"], loops.slice(0, MOST_LOOPS).map(row)),
    note(`${rest}Let one producer write each, or have all send patches. Its history shows the values.`),
  );
}
