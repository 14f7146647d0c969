// Shows the OpenAPI description of the API: each route with its privileges, parameters and body.

import { fill, h } from "../core/dom.js";
import { request } from "../core/requests.js";

const TONES = { get: "data", head: "data", post: "good", patch: "warn", put: "warn", delete: "bad" };

/** Text in which backticks mark code. */
const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? h("code", null, part) : part));

function resolved(spec, schema) {
  return schema.$ref ? spec.components.schemas[schema.$ref.split("/").pop()] : schema;
}

/** A schema as text, in the style of a TypeScript type. */
function typeOf(spec, given, indent = "", enclosing = []) {
  if (given.$ref && enclosing.includes(given.$ref)) return given.$ref.split("/").pop();
  const schema = resolved(spec, given);
  const inner = (part, deeper = indent) => typeOf(spec, part ?? {}, deeper, [...enclosing, given.$ref]);
  if (schema.anyOf)
    return schema.anyOf
      .filter((each) => each.type !== "null")
      .map((each) => inner(each))
      .join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.type === "array") return `[${inner(schema.items)}]`;
  if (schema.properties) {
    const lines = Object.entries(schema.properties).map(([name, member]) => {
      const mark = schema.required?.includes(name) ? "" : "?";
      return `${indent}  ${name}${mark}: ${inner(member, `${indent}  `)}\n`;
    });
    return `{\n${lines.join("")}${indent}}`;
  }
  if (schema.type === "object") return `{ [key]: ${inner(schema.additionalProperties)} }`;
  return schema.type ?? "any";
}

function parameterTable(spec, parameters) {
  const row = (cell, ...values) =>
    h(
      "tr",
      null,
      values.map((value) => h(cell, null, value)),
    );
  const rows = parameters.map(({ name, in: place, required, schema }) =>
    row(
      "td",
      h("code", null, name),
      place,
      typeOf(spec, schema),
      required ? "required" : JSON.stringify(schema.default),
    ),
  );
  return h("table", null, row("th", "Parameter", "In", "Type", "Default"), rows);
}

function route(spec, { path, method, summary, description, parameters, requestBody }) {
  const body = requestBody?.content["application/json"].schema;
  const heading = [
    h("span", { class: `badge ${TONES[method]}` }, method.toUpperCase()),
    h("span", { class: "mono" }, path),
  ];
  return h(
    "details",
    { class: "route" },
    h("summary", null, heading, h("span", { class: "muted" }, prose(summary))),
    h("p", null, prose(description)),
    parameters.length > 0 && h("div", { class: "sheet", tabindex: 0 }, parameterTable(spec, parameters)),
    body && [h("h3", null, "Body"), h("pre", { tabindex: 0 }, typeOf(spec, body))],
  );
}

/** The routes of one operation: itself, or each of its Rest.li actions. */
function routesOf(path, method, operation) {
  const actions = Object.entries(operation["x-actions"] ?? {});
  if (actions.length === 0) return [{ path, method, ...operation }];
  return actions.map(([name, action]) => ({ path: `${path}?action=${name}`, method, ...action }));
}

function sections(spec, text) {
  const words = text.toLowerCase().split(/\s+/);
  const shown = Object.entries(spec.paths)
    .flatMap(([path, methods]) =>
      Object.entries(methods).flatMap(([method, operation]) => routesOf(path, method, operation)),
    )
    .filter((each) =>
      words.every((word) => `${each.method} ${each.path} ${each.summary}`.toLowerCase().includes(word)),
    );
  if (shown.length === 0) return h("p", { class: "muted" }, "No route matches.");
  return spec.tags.map((tag) => {
    const own = shown.filter((each) => each.tags.includes(tag.name));
    const title = h("h2", null, tag.name, h("span", { class: "count" }, prose(tag.description)));
    return (
      own.length > 0 &&
      h(
        "section",
        null,
        title,
        h(
          "div",
          { class: "sheet rows" },
          own.map((each) => route(spec, each)),
        ),
      )
    );
  });
}

async function show(main) {
  const spec = JSON.parse(await request("../../openapi.json"));
  const list = h("div", null, sections(spec, ""));
  const oninput = (event) => fill(list, sections(spec, event.target.value));
  const filter = h("input", {
    type: "search",
    class: "filter",
    placeholder: "Filter",
    "aria-label": "Filter the routes",
    oninput,
  });
  const about = h("p", { class: "muted" }, prose(spec.info.description));
  fill(main, h("div", { class: "page routes" }, h("h1", null, "HTTP API"), about, filter, list));
}

const main = document.querySelector("main");
show(main).catch((error) =>
  fill(main, h("p", { class: "state" }, `The description could not be read: ${error.message}`)),
);
