// Raises an incident on an entity, and resolves one.

import { graphql } from "../core/api.js";
import { h } from "../core/dom.js";
import { humanised } from "../core/words.js";
import { actionButton, field, Mistake, openEditor, select } from "./dialog.js";
import { mayCreate, mayEdit, mutate, subjectOf } from "./mutations.js";

const TYPES = {
  OPERATIONAL: "Operational",
  FRESHNESS: "Freshness",
  VOLUME: "Volume",
  FIELD: "Column values",
  DATA_SCHEMA: "Schema",
  SQL: "SQL check",
};
const PRIORITIES = ["LOW", "MEDIUM", "HIGH", "CRITICAL"];
const RESOLVE = `mutation($urn: String!, $input: IncidentStatusInput!) {
  updateIncidentStatus(urn: $urn, input: $input)
}`;

export const raiseButton = (entity, attributes) =>
  mayEdit(entity) &&
  mayCreate("incident") &&
  entity.possible_aspects.includes("incidentsSummary") &&
  actionButton("Raise an incident", () => raise(entity), attributes);

export const resolveButton = (entity, { urn, title }) =>
  mayEdit(entity) &&
  mayCreate("incident") &&
  actionButton("Resolve", () => resolve(urn, title), { class: "resolve", "aria-label": `Resolve ${title}` });

function raise(entity) {
  return openEditor("Raise an incident", subjectOf(entity).name, () => {
    const title = h("input", { type: "text", required: true });
    const description = h("textarea", { rows: 4 });
    const type = select(Object.entries(TYPES));
    const priority = select(PRIORITIES.map((each) => [each, humanised(each)]));
    const state = () => ({
      title: title.value.trim(),
      description: description.value.trim() || undefined,
      type: type.value,
      priority: priority.value,
    });
    async function save() {
      if (!state().title) throw new Mistake("give the incident a title");
      const input = { ...state(), resourceUrn: entity.urn };
      await mutate("raiseIncident", "RaiseIncidentInput", input).catch((error) => {
        // Unlike any other edit, this one would be made twice.
        if (error.status !== 0) throw error;
        throw new Mistake("the server did not answer; look at the Health tab before you raise it again");
      });
      return "The incident is raised.";
    }
    priority.value = "MEDIUM";
    const kinds = h("div", { class: "toolbar" }, field("Type", type), field("Priority", priority));
    return {
      content: [field("Title", title), kinds, field("Description", description)],
      state,
      save,
      saveLabel: "Raise",
    };
  });
}

function resolve(urn, title) {
  return openEditor("Resolve the incident", title, () => {
    const message = h("textarea", { rows: 3 });
    async function save() {
      const input = { state: "RESOLVED", stage: "FIXED", message: message.value.trim() || undefined };
      await graphql(RESOLVE, { urn, input });
      return "The incident is resolved.";
    }
    return {
      content: field("What was done", message),
      state: () => message.value,
      save,
      saveLabel: "Resolve",
    };
  });
}
