// The runs of a job, or those that read or wrote a dataset; and the ingestions that described the entity.

import { entityAddress, go, numberIn } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { dateTime, duration, humanised } from "../core/words.js";
import { link } from "../parts/summaries.js";
import { pager, section, table } from "../parts/lists.js";

const LOOKS = { SUCCESS: "good", FAILURE: "bad", UP_FOR_RETRY: "warn" };
const NO_RUN_ID = "no-run-id-provided";

export async function runsTab({ urn, ingestions }, params, signal) {
  const start = numberIn(params, "start", 0);
  const { total, page_size, results, summaries } = await get("runs", { urn, start }, signal);
  const row = (run) => [
    link(run),
    run.status && h("span", { class: `badge ${LOOKS[run.status] ?? ""}` }, humanised(run.status)),
    run.started && h("time", {}, dateTime(run.started)),
    run.duration !== null && h("time", {}, duration(run.duration)),
    run.job && link(summaries[run.job]),
  ];
  const turn = (to) => go(entityAddress(urn, { tab: "runs", start: to || null }));
  const runs = total
    ? [
        table(["Run", "Outcome", "Started", "Took", "Job"], results.map(row)),
        pager(start, page_size, total, turn),
      ]
    : h(
        "p",
        { class: "muted" },
        "No run has been reported. Runs arrive from OpenLineage events and from DataHub's plug-ins, such as Airflow's.",
      );
  return [
    section("Job runs", runs),
    ingestions.length > 0 &&
      section(
        "Ingestions",
        table(["Run id", "Last change", "Current aspects from it"], ingestions.map(ingestion)),
      ),
  ];
}

function ingestion({ run_id, time, aspects }) {
  const name =
    run_id === NO_RUN_ID ? h("span", { class: "muted" }, "None given") : h("span", { class: "mono" }, run_id);
  return [name, h("time", {}, dateTime(time)), aspects.toSorted().join(", ")];
}
