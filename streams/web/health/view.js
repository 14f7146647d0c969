// The Health tab: what happened upstream, incidents, and tests.

import { get } from "../core/api.js";
import { later } from "../parts/states.js";
import { diagnosisSection } from "./diagnosis.js";
import { incidentsSection } from "./incidents.js";
import { testsSection } from "./tests.js";

export function healthTab(entity, params, signal) {
  async function own() {
    const found = await get("health", { urn: entity.urn, apart: params.get("apart") }, signal);
    const tests = entity.possible_aspects.includes("assertionHealth") && testsSection(found, signal);
    return [incidentsSection(entity, found), tests];
  }

  return [entity.has_lineage && diagnosisSection(entity, params, signal), later(own)];
}
