// The topics and agents as a diagram, with each agent's rate, lag and workers.

import { h, svg } from "../core/dom.js";
import { counted, shortNumber } from "../core/words.js";
import { layOut, placed } from "../parts/layout.js";

const TOPIC = { width: 230, height: 54 };
const AGENT = { width: 210, height: 92 };
const STORE = { width: 136, height: 92 };
const STORE_ID = "store";
const PURPOSES = { search: "to the index", graph: "to lineage", events: "to Kafka", neo4j: "to Neo4j" };

/** Rates come from the difference between two readings. */
export function flow(status, earlier) {
  const parts = new Map([[STORE_ID, { ...STORE, look: "store", content: store(status) }]]);
  const links = [];
  for (const role of status.roles) {
    const [id, rate] = [`role ${role.role}`, rateOf(role, status, earlier)];
    parts.set(id, { ...AGENT, look: "agent", content: agent(role, rate, status.workers) });
    if (role.writes) links.push([id, STORE_ID, rate > 0]);
    for (const name of role.topics) {
      parts.set(`topic ${name}`, { ...TOPIC, look: "topic", content: topic(name) });
      links.push([`topic ${name}`, id, rate > 0]);
      if (!role.writes) links.push([STORE_ID, `topic ${name}`, rate > 0]);
    }
  }
  const layout = layOut(parts, links, { across: 40, down: 14 });
  const line = ([from, to, moving]) =>
    svg("path", { class: moving ? "pipe moving" : "pipe", d: layout.path(from, to) });
  const boxes = [...parts].map(([id, { look, content }]) =>
    h("div", { class: `node ${look}`, style: placed(layout.box(id)) }, content),
  );
  const size = { width: `${layout.width}px`, height: `${layout.height}px` };
  return h(
    "div",
    { class: "diagram", style: size },
    svg("svg", { class: "lines", "aria-hidden": "true" }, links.map(line)),
    boxes,
  );
}

function rateOf(role, status, earlier) {
  const before = earlier?.roles.find((each) => each.role === role.role);
  return before && status.clock > earlier.clock
    ? Math.max(0, role.consumed - before.consumed) / (status.clock - earlier.clock)
    : null;
}

const figure = (label, value) => h("div", {}, h("dt", {}, label), h("dd", {}, value));

const title = (name, note, ...before) =>
  h("div", { class: "field" }, before, h("b", {}, name), h("span", { class: "kind last" }, note));

function topic(name) {
  return [
    h("p", { class: "kind" }, "Topic"),
    h("p", { class: "name keep-end", title: name }, h("bdi", {}, name)),
  ];
}

function store({ outbox_messages, failed }) {
  return [
    title("Database"),
    h(
      "dl",
      { class: "figures" },
      figure("Outbox", shortNumber(outbox_messages)),
      figure("Failed", shortNumber(failed)),
    ),
  ];
}

function agent({ role, lag, writes }, rate, allWorkers) {
  const workers = allWorkers.filter((worker) => worker.role === role);
  const health = !workers.length ? "bad" : workers.some((worker) => worker.problem) ? "warn" : "good";
  const perSecond =
    rate === null ? "…" : shortNumber(rate < 10 ? Math.round(rate * 10) / 10 : Math.round(rate));
  return [
    title(
      role,
      writes ? "to the store" : PURPOSES[role],
      h("span", { class: `dot ${health}`, title: counted(workers.length, "worker") }),
    ),
    h(
      "dl",
      { class: "figures", "data-role": role },
      figure("Per second", perSecond),
      figure("Lag", lag === null ? "?" : shortNumber(lag)),
      figure("Workers", workers.length),
    ),
  ];
}
