"""The rule for lineage aspects: a write gives way to people's edits and to other pipelines' edges."""

from dataclasses import replace

from msgspec import structs

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.patching import apply_patch, parse_patch
from streams.model.pipeline.records import StoredAspect, propose
from streams.model.queries.graph import MAX_COLUMN_EDGES
from streams.model.urns.identity import identify
from streams.model.validation.equivalence import equivalent
from streams.model.validation.validator import validate
from streams.rules.lineage import edits
from streams.rules.lineage.claims import (
    BY_HAND,
    Claims,
    claimed_by_others,
    is_in_a_run,
    pipeline_of,
    with_claim,
    with_last_writer,
    within,
)
from streams.rules.lineage.edge_locations import COLUMN_ASPECTS
from streams.rules.lineage.items import (
    COLUMN_LINEAGE,
    LINEAGE_FIELDS,
    Edge,
    edges_in,
    filtered,
    joined,
    merged,
)
from streams.rules.lineage.provenance import PROVENANCE, Lineage, lineage_in
from streams.rules.proposals.draft import Draft
from streams.rules.proposals.system_metadata import check_sendable, run_of

# A value without these bytes has no edge with DataHub's manual mark.
_MARK = b'"UI"'


def merge_lineage(draft: Draft) -> Json | None:
    _check_column_edges(draft.value)
    stored = draft.state.aspect(draft.urn, draft.aspect)
    noted = draft.state.aspect(draft.urn, PROVENANCE)
    if noted is None and not _meets_another_writer(draft, stored):
        value = _with_marked_edges(draft, draft.value, stored)
    else:
        before = lineage_in(draft.state, draft.urn, draft.aspect)
        after = _with_owners(draft, _written(draft, before, stored), stored)
        _record(draft, before, after, noted)
        if after.edits != before.edits:
            _revisit_columns(draft)
        value = after.shown
    if value is draft.value:
        return None
    _check_column_edges(value)
    return value


def _meets_another_writer(draft: Draft, stored: StoredAspect | None) -> bool:
    """Whether the stored value may hold a person's edges, or another pipeline's that are to be kept."""
    if stored is None:
        return False
    is_another = pipeline_of(stored.system_metadata) != pipeline_of(draft.proposal.system_metadata)
    return (
        (_MARK in stored.json or (is_another and draft.state.policy.merge_pipeline_lineage))
        # An entity type of the user's own may have a lineage aspect and no place for its owners.
        and PROVENANCE in identify(draft.state.model, draft.urn)[1].aspects
    )


def _written(draft: Draft, before: Lineage, stored: StoredAspect | None) -> Lineage:
    """The lineage after the write, with people's edits made again or, if it overrides them, forgotten."""
    aspect, value, standing = draft.aspect, draft.value, before.edits
    if _gives_way_to_edits(draft):
        # Divided first, so that its entries can be matched with the stored ones, which were divided too.
        shown, withheld = edits.withhold(edits.with_removals(value, aspect, standing), aspect, standing)
        value, claims = _merged(draft, joined(shown, aspect, withheld), before)
        standing = edits.with_overwritten_marks(standing, draft.urn, aspect, before.shown, value)
        value = edits.with_additions(_with_marked_edges(draft, value, stored), aspect, standing)
        spared: frozenset[Edge] = frozenset()
    else:
        value, claims = _merged(draft, value, before)
        undone = set(edits.unmet(standing, value, aspect))
        standing = [edit for edit in standing if edit not in undone]
        by_hand = pipeline_of(draft.proposal.system_metadata) is None
        spared = frozenset() if by_hand or not standing else edges_in(draft.value, aspect)
    shown, withheld = edits.withhold(value, aspect, standing, spared)
    claims = within(claims, edges_in(value, aspect))
    return replace(before, shown=shown, withheld=withheld, edits=standing, claims=claims)


def _merged(draft: Draft, value: Json, before: Lineage) -> tuple[Json, Claims]:
    """The value with the earlier edges that this kind of write leaves, and who asserts each."""
    aspect, metadata = draft.aspect, draft.proposal.system_metadata
    pipeline = pipeline_of(metadata)
    in_a_run = draft.state.policy.merge_pipeline_lineage and is_in_a_run(metadata)
    others = claimed_by_others(before.claims, pipeline) if in_a_run else frozenset()
    sent, claims = edges_in(value, aspect, marked=False), before.claims
    if draft.patched or pipeline is None:
        # These start from the stored value, and so say nothing of what is withheld from it.
        withheld = edges_in(before.withheld, aspect)
        if withheld and _gives_way_to_edits(draft):  # their stored entries serve as well
            value = filtered(value, aspect, lambda edge: edge not in withheld)
        retained = withheld | (others if _only_adds(draft) else frozenset())
        if lost := (retained - sent) | withheld:
            value = merged(value, aspect, before.whole, lost - edges_in(value, aspect))
    elif in_a_run:
        # Its earlier entries would pile up wherever another pipeline asserts their edges too.
        changed = claims.get(pipeline, sent) != sent
        return merged(value, aspect, before.whole, others, compact=changed), {**claims, pipeline: sent}
    if pipeline is None:
        return value, claims
    # A script that reads the value, adds to it and sends it back takes no pipeline's edge over.
    named = sent & _named_by_patch(draft, before) if draft.patched else frozenset()
    return value, with_claim(claims, pipeline, named | (sent - edges_in(before.whole, aspect)))


def _only_adds(draft: Draft) -> bool:
    """Whether it is a patch that can lose an edge only by writing over it, and not on purpose."""
    return draft.patched and all(
        operation.verb != "remove" for operation in parse_patch(draft.proposal.payload or b"").operations
    )


def _named_by_patch(draft: Draft, before: Lineage) -> frozenset[Edge]:
    """The edges that the patch would add to a value that has none."""
    model, stamp = draft.state.model, {"time": draft.state.now, "actor": draft.origin.actor}
    spec, lists = model.aspects[draft.aspect], LINEAGE_FIELDS[draft.aspect]
    bare: Json = {name: [] if name in lists else held for name, held in before.shown.items()}
    try:
        patched = apply_patch(model, spec, draft.urn, bare, draft.proposal.payload or b"", stamp)
        return edges_in(validate(model, spec, patched).value, draft.aspect)
    except Refusal:  # it changes an edge that must be there, and does not state one
        return frozenset()


def _with_owners(draft: Draft, after: Lineage, stored: StoredAspect | None) -> Lineage:
    """Settles whether the claims need a record, and notes that the writer was seen."""
    state, metadata = draft.state, draft.proposal.system_metadata or {}
    if not state.policy.merge_pipeline_lineage:
        return replace(after, claims={}, has_record=False)
    last_seen = dict(after.last_seen)
    if (pipeline := pipeline_of(metadata)) is not None:
        last_seen[pipeline] = max(last_seen.get(pipeline, 0), metadata.get("lastObserved") or state.now)
    if after.has_record:
        return replace(after, last_seen=last_seen)
    # A write that changes nothing leaves the system metadata as it is.
    if stored and equivalent(state.model.aspects[draft.aspect].record, stored.value(), after.shown):
        pipeline = pipeline_of(stored.system_metadata)
    implied = with_last_writer({}, pipeline, after.whole, draft.aspect, after.edits)
    return replace(after, has_record=after.claims != implied, last_seen=last_seen)


def _record(draft: Draft, before: Lineage, after: Lineage, noted: StoredAspect | None) -> None:
    state, urn, sightings = draft.state, draft.urn, after.sightings(noted)
    held = noted.value() if noted else {}
    provenance = after.recorded_in(held)
    if after.edits != before.edits:
        provenance = provenance | {"edits": [edit.as_json() for edit in after.edits]}
    if provenance is not held:
        metadata = run_of(draft.proposal.system_metadata or {}) | (
            {"properties": sightings} if sightings else {}
        )
        proposal = propose(urn, PROVENANCE, provenance, system_metadata=metadata)
        try:  # a side effect that is refused would leave the value with the wrong owners
            check_sendable(proposal.payload or b"", metadata, proposal, state.policy.max_message_bytes)
        except Refusal as refusal:
            raise Refusal(refusal.cause, f"{refusal.reason} (in the {PROVENANCE} that it needs)") from None
        draft.follow_with(proposal)
    elif noted and sightings and sightings != noted.system_metadata.get("properties"):
        metadata = noted.system_metadata | {"properties": sightings}
        state.amend(urn, PROVENANCE, structs.replace(noted, system_metadata=metadata))


def _revisit_columns(draft: Draft) -> None:
    """Sends a chart's or a dashboard's column edges through this rule, so that they follow the edits."""
    aspect = COLUMN_ASPECTS.get(draft.aspect)
    if aspect and (stored := draft.state.aspect(draft.urn, aspect)):
        metadata = run_of(draft.proposal.system_metadata or {}) | BY_HAND | {"lastObserved": stored.last_seen}
        draft.follow_with(propose(draft.urn, aspect, stored.value(), system_metadata=metadata))


def _gives_way_to_edits(draft: Draft) -> bool:
    """An ingestion does. A patch that belongs to no run names its edge on purpose, as a person does."""
    metadata = draft.proposal.system_metadata
    return (
        draft.state.policy.keep_manual_lineage
        and pipeline_of(metadata) is not None
        and (is_in_a_run(metadata) or not draft.patched)
    )


def _with_marked_edges(draft: Draft, value: Json, stored: StoredAspect | None) -> Json:
    if stored is None or _MARK not in stored.json or not _gives_way_to_edits(draft):
        return value
    return edits.with_marked_edges(value, draft.aspect, stored.value())


def _check_column_edges(value: Json) -> None:
    entries = value.get(COLUMN_LINEAGE, ())
    count = sum(len(entry.get("upstreams", ())) * len(entry.get("downstreams", ())) for entry in entries)
    if count > MAX_COLUMN_EDGES:
        raise Refusal(
            Cause.OVER_LIMIT,
            f"{COLUMN_LINEAGE}: it makes {count} column edges; the limit is {MAX_COLUMN_EDGES}",
        )
