"""The rule for lineage aspects: a write gives way to people's edits and, by a setting, to other pipelines."""

from streams.errors import Cause, Refusal
from streams.model.graph import MAX_COLUMN_EDGES
from streams.model.records import NO_RUN, StoredAspect, propose
from streams.model.schema import Json
from streams.rules.draft import Draft
from streams.rules.lineage import claims, edits
from streams.rules.lineage.places import COLUMN_LINEAGE

PROVENANCE = "lineageProvenance"
# The system metadata with which DataHub marks a person's write.
BY_HAND: Json = {"properties": {"appSource": "ui"}}

# The lists in each aspect that hold lineage.
LINEAGE_FIELDS: dict[str, tuple[str, ...]] = {
    "upstreamLineage": ("upstreams", COLUMN_LINEAGE),
    "dataJobInputOutput": (
        "inputDatasets", "inputDatasetEdges", "outputDatasets", "outputDatasetEdges", "inputDatajobs",
        "inputDatajobEdges", "inputDatasetFields", "outputDatasetFields", COLUMN_LINEAGE,
    ),
    "chartInfo": ("inputs", "inputEdges"),
    "dashboardInfo": ("charts", "chartEdges", "datasets", "datasetEdges", "dashboards"),
    "inputFields": ("fields",),
}  # fmt: skip


def merge_lineage(draft: Draft) -> Json | None:
    _check_column_edges(draft.value)
    aspect, policy = draft.aspect, draft.catalogue.policy
    stored = draft.catalogue.aspect(draft.urn, aspect)
    noted = draft.catalogue.aspect(draft.urn, PROVENANCE)
    before = provenance = noted.value() if noted else {}
    value = draft.value

    if policy.merge_pipeline_lineage:
        value, provenance = _merge_pipelines(draft, stored, provenance)
    else:
        provenance = claims.with_claims(provenance, aspect, {})
    if policy.keep_manual_lineage and _is_ingestion(draft):
        if stored is not None and b'"UI"' in stored.json:
            value = edits.with_marked_edges(value, stored.value(), LINEAGE_FIELDS[aspect])
        value = edits.with_edits(value, draft.urn, aspect, provenance)
    else:
        provenance = edits.without_undone(provenance, draft.urn, aspect, value)

    if provenance is not before:
        draft.follow_with(propose(draft.urn, PROVENANCE, provenance, system_metadata=same_run(draft)))
    if value is draft.value:
        return None
    _check_column_edges(value)
    return value


def same_run(draft: Draft) -> Json:
    """System metadata for a side effect, so that a rollback of the run takes it back too."""
    given = draft.proposal.system_metadata or {}
    return {name: given[name] for name in ("runId", "pipelineName", "lastObserved") if name in given}


def _merge_pipelines(draft: Draft, stored: StoredAspect | None, provenance: Json) -> tuple[Json, Json]:
    aspect = draft.aspect
    fields, pipeline = LINEAGE_FIELDS[aspect], _pipeline(draft.proposal.system_metadata)
    previous = stored.value() if stored else {}
    had, sent = claims.edges_in(previous, fields), claims.edges_in(draft.value, fields)
    claimed = dict(claims.claims_in(provenance, aspect)) if stored else {}
    if stored and not claimed:  # written before merging was turned on
        claimed[_pipeline(stored.system_metadata)] = had

    value = draft.value
    if draft.patched or _is_by_hand(draft):
        claimed = {name: edges - (had - sent) for name, edges in claimed.items()}
        if not _is_by_hand(draft):
            claimed[pipeline] = claimed.get(pipeline, frozenset()) | (sent - had)
    else:
        others = frozenset().union(*(edges for name, edges in claimed.items() if name != pipeline))
        value = claims.merged(value, previous, fields, others)
        claimed[pipeline] = sent
    return value, claims.with_claims(provenance, aspect, claimed)


def _is_ingestion(draft: Draft) -> bool:
    """A patch that belongs to no run names its edge on purpose, as a person does."""
    metadata = draft.proposal.system_metadata or {}
    in_a_run = bool(_pipeline(metadata)) or (metadata.get("runId") or NO_RUN) != NO_RUN
    return not _is_by_hand(draft) and (in_a_run or not draft.patched)


def _is_by_hand(draft: Draft) -> bool:
    properties = (draft.proposal.system_metadata or {}).get("properties") or {}
    return bool(BY_HAND["properties"].items() <= properties.items())


def _pipeline(system_metadata: Json | None) -> str:
    return (system_metadata or {}).get("pipelineName") or ""


def _check_column_edges(value: Json) -> None:
    entries = value.get(COLUMN_LINEAGE, ())
    count = sum(len(entry.get("upstreams", ())) * len(entry.get("downstreams", ())) for entry in entries)
    if count > MAX_COLUMN_EDGES:
        raise Refusal(
            Cause.OVER_LIMIT,
            f"{COLUMN_LINEAGE}: it makes {count} column edges; the limit is {MAX_COLUMN_EDGES}",
        )
