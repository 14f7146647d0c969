"""The rule for lineage aspects: a write keeps people's edits and other pipelines' edges.

docs/lineage-merging.md lists the effect of each kind of write. `provenance.Lineage` defines the terms.
"""

from dataclasses import replace

from msgspec import structs

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.patching import apply_patch, parse_patch
from streams.model.pipeline.records import propose
from streams.model.queries.graph import MAX_COLUMN_EDGES
from streams.model.urns.identity import identify
from streams.model.validation.equivalence import equivalent
from streams.model.validation.validator import validate
from streams.rules.lineage import claims, edits, items
from streams.rules.lineage.claims import BY_HAND, Claims, is_in_a_run, pipeline_of
from streams.rules.lineage.edge_locations import COLUMN_ASPECTS
from streams.rules.lineage.items import COLUMN_LINEAGE, LINEAGE_FIELDS, Edge, edges_in
from streams.rules.lineage.provenance import PROVENANCE, Lineage, lineage_in
from streams.rules.proposals.draft import Draft
from streams.rules.proposals.system_metadata import check_sendable, run_of

# A value without these bytes has no edge with DataHub's manual mark.
_MANUAL_MARK = b'"UI"'


def merge_lineage(draft: Draft) -> Json | None:
    """Returns the value to store, or None if that is the one that was sent."""
    _check_column_edge_limit(draft.value)
    value = _merge(draft) if _has_other_writers(draft) else _keep_marked_edges(draft, draft.value)
    if value is draft.value:
        return None
    _check_column_edge_limit(value)
    return value


def _merge(draft: Draft) -> Json:
    """Works out the lineage after the write, proposes its provenance, and returns the aspect's value."""
    before = lineage_in(draft.state, draft.urn, draft.aspect)
    after = _write_keeping_edits(draft, before) if _keeps_edits(draft) else _write_over_edits(draft, before)
    after = _note_writer(draft, after)
    _update_provenance(draft, before, after)
    if after.edits != before.edits:
        _resend_column_aspect(draft)
    return after.shown


def _has_other_writers(draft: Draft) -> bool:
    """Whether what is stored may hold a person's edges, or another pipeline's that are to be kept."""
    state, stored = draft.state, draft.stored
    if state.aspect(draft.urn, PROVENANCE):
        return True
    if stored is None:
        return False
    is_another = pipeline_of(stored.system_metadata) != pipeline_of(draft.metadata)
    return (
        (_MANUAL_MARK in stored.json or (is_another and state.policy.merge_pipeline_lineage))
        # An entity type of the user's own may have a lineage aspect and no provenance aspect.
        and PROVENANCE in identify(state.model, draft.urn)[1].aspects
    )


# People's edits


def _keeps_edits(draft: Draft) -> bool:
    """Whether the write is an ingestion. A patch outside any run names its edge on purpose, like a person."""
    return (
        draft.state.policy.keep_manual_lineage
        and pipeline_of(draft.metadata) is not None
        and (is_in_a_run(draft.metadata) or not draft.patched)
    )


def _write_keeping_edits(draft: Draft, before: Lineage) -> Lineage:
    """The lineage after an ingestion: what people removed stays out, and what they added stays in."""
    aspect = draft.aspect
    value = edits.with_removals(draft.value, aspect, before.edits)
    # Split and joined again, so that its entries match the stored ones, which were split too.
    shown, withheld = edits.withhold(value, aspect, before.edits)
    value, claimed = _merge_pipelines(draft, items.joined(shown, aspect, withheld), before)
    kept = edits.with_overwritten_marks(before.edits, draft.urn, aspect, before.shown, value)
    value = edits.with_additions(_keep_marked_edges(draft, value), aspect, kept)
    return replace(before, edits=kept).with_value(value, claimed)


def _write_over_edits(draft: Draft, before: Lineage) -> Lineage:
    """The lineage after any other write, which ends the edits that it contradicts."""
    value, claimed = _merge_pipelines(draft, draft.value, before)
    contradicted = set(edits.not_reflected(before.edits, value, draft.aspect))
    kept = [edit for edit in before.edits if edit not in contradicted]
    # A column edge that a pipeline states here is shown, even if a person removed its table's edge.
    by_pipeline = pipeline_of(draft.metadata) is not None
    always_shown = edges_in(draft.value, draft.aspect) if by_pipeline and kept else ()
    return replace(before, edits=kept).with_value(value, claimed, always_shown)


def _keep_marked_edges(draft: Draft, value: Json) -> Json:
    """Puts back the stored edges with DataHub's manual mark that an ingestion left out."""
    if draft.stored is None or _MANUAL_MARK not in draft.stored.json or not _keeps_edits(draft):
        return value
    return edits.with_marked_edges(value, draft.aspect, draft.stored.value())


# Other pipelines' edges


def _merge_pipelines(draft: Draft, value: Json, before: Lineage) -> tuple[Json, Claims]:
    """Adds the stored edges that this kind of write must keep, and works out who claims each edge."""
    aspect, pipeline = draft.aspect, pipeline_of(draft.metadata)
    sent = edges_in(value, aspect, marked=False)
    in_a_run = draft.state.policy.merge_pipeline_lineage and is_in_a_run(draft.metadata)
    others = claims.claimed_by_others(before.claims, pipeline) if in_a_run else frozenset()
    if pipeline is None:  # a person claims nothing
        return _restore_lost_edges(draft, value, before, others - sent), before.claims
    if in_a_run and not draft.patched:  # a run's UPSERT replaces its pipeline's edges, and no others
        # Its earlier entries would pile up wherever another pipeline asserts their edges too.
        changed = before.claims.get(pipeline, sent) != sent
        value = items.merged(value, aspect, before.whole, others, compact=changed)
        return value, {**before.claims, pipeline: sent}
    # A script that reads the value, adds to it and sends it back takes no pipeline's edge over.
    claimed = sent - edges_in(before.whole, aspect)
    if draft.patched:
        value = _restore_lost_edges(draft, value, before, others - sent)
        claimed |= sent & _added_by_patch(draft, before)
    return value, claims.with_claim(before.claims, pipeline, claimed)


def _restore_lost_edges(draft: Draft, value: Json, before: Lineage, overwritten: frozenset[Edge]) -> Json:
    """Puts back what a write that starts from the stored value cannot have meant to remove.

    That is the withheld edges, which it never saw, and others' edges that a patch wrote over while adding.
    """
    withheld = edges_in(before.withheld, draft.aspect)
    if withheld and _keeps_edits(draft):  # their stored entries serve as well
        value = items.filtered(value, draft.aspect, lambda edge: edge not in withheld)
    if lost := (withheld | overwritten if _is_patch_without_removals(draft) else withheld):
        value = items.merged(value, draft.aspect, before.whole, lost - edges_in(value, draft.aspect))
    return value


def _is_patch_without_removals(draft: Draft) -> bool:
    patch = draft.proposal.payload or b""
    return draft.patched and all(operation.verb != "remove" for operation in parse_patch(patch).operations)


def _added_by_patch(draft: Draft, before: Lineage) -> frozenset[Edge]:
    """The edges that the patch would add to a value that has none."""
    model, stamp = draft.state.model, {"time": draft.state.now, "actor": draft.origin.actor}
    spec, lists = model.aspects[draft.aspect], LINEAGE_FIELDS[draft.aspect]
    empty: Json = {name: [] if name in lists else held for name, held in before.shown.items()}
    try:
        patched = apply_patch(model, spec, draft.urn, empty, draft.proposal.payload or b"", stamp)
        return edges_in(validate(model, spec, patched).value, draft.aspect)
    except Refusal:  # it changes an edge that must be there, and does not state one
        return frozenset()


# The provenance


def _note_writer(draft: Draft, after: Lineage) -> Lineage:
    """Notes when the writer's pipeline was last seen, and decides whether the claims must be stored."""
    state, stored = draft.state, draft.stored
    if not state.policy.merge_pipeline_lineage:
        return replace(after, claims={}, stores_claims=False)
    last_seen = dict(after.last_seen)
    if (pipeline := pipeline_of(draft.metadata)) is not None:
        last_seen[pipeline] = max(last_seen.get(pipeline, 0), draft.metadata.get("lastObserved") or state.now)
    if after.stores_claims:
        return replace(after, last_seen=last_seen)
    # A write that changes nothing leaves the system metadata as it is.
    if stored and equivalent(state.model.aspects[draft.aspect].record, stored.value(), after.shown):
        pipeline = pipeline_of(stored.system_metadata)
    implied = claims.with_last_writer({}, pipeline, after.whole, draft.aspect, after.edits)
    return replace(after, stores_claims=after.claims != implied, last_seen=last_seen)


def _update_provenance(draft: Draft, before: Lineage, after: Lineage) -> None:
    """Proposes a new provenance if it has changed. If only the last-seen times have, it adds no version."""
    state, urn = draft.state, draft.urn
    stored, old = state.aspect(urn, PROVENANCE), state.value(urn, PROVENANCE)
    new, times = after.recorded_in(old), after.last_seen_properties(stored)
    if after.edits != before.edits:
        new = new | {"edits": [edit.as_json() for edit in after.edits]}
    if new is not old:
        metadata = run_of(draft.metadata) | ({"properties": times} if times else {})
        proposal = propose(urn, PROVENANCE, new, system_metadata=metadata)
        try:  # a side effect that is refused would leave the value with the wrong owners
            check_sendable(proposal.payload or b"", metadata, proposal, state.policy)
        except Refusal as refusal:
            raise Refusal(refusal.cause, f"{refusal.reason} (in the {PROVENANCE} that it needs)") from None
        draft.side_effects.append(proposal)
    elif stored and times and times != stored.system_metadata.get("properties"):
        metadata = stored.system_metadata | {"properties": times}
        state.amend(urn, PROVENANCE, structs.replace(stored, system_metadata=metadata))


def _resend_column_aspect(draft: Draft) -> None:
    """Sends a chart's or a dashboard's column edges through this rule, so that they follow the edits."""
    aspect = COLUMN_ASPECTS.get(draft.aspect)
    if aspect and (stored := draft.state.aspect(draft.urn, aspect)):
        metadata = run_of(draft.metadata) | BY_HAND | {"lastObserved": stored.last_seen}
        draft.side_effects.append(propose(draft.urn, aspect, stored.value(), system_metadata=metadata))


def _check_column_edge_limit(value: Json) -> None:
    entries = value.get(COLUMN_LINEAGE, ())
    count = sum(len(entry.get("upstreams", ())) * len(entry.get("downstreams", ())) for entry in entries)
    if count > MAX_COLUMN_EDGES:
        reason = f"{COLUMN_LINEAGE}: it makes {count} column edges; the limit is {MAX_COLUMN_EDGES}"
        raise Refusal(Cause.OVER_LIMIT, reason)
