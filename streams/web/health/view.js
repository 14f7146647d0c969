// The Health tab: what happened upstream, incidents, and tests.

import { get } from "../core/api.js";
import { banner, later } from "../parts/states.js";
import { diagnosisSection } from "./diagnosis.js";
import { incidentsSection } from "./incidents.js";
import { testsSection } from "./tests.js";

const onlyIncidents = () =>
  banner("", "This kind of entity has no tests or upstreams, so only its incidents are known here.");

export function healthTab(entity, params, signal) {
  async function own() {
    const found = await get("health", { urn: entity.urn, apart: params.get("apart") }, signal);
    const tests = entity.possible_aspects.includes("assertionHealth") && testsSection(found, signal);
    return [!tests && !entity.has_lineage && onlyIncidents(), incidentsSection(entity, found), tests];
  }

  return [entity.has_lineage && diagnosisSection(entity, params, signal), later(own)];
}
