"""Changes a pipeline's claims from outside its own writes: for a withdrawal, a rollback or an upgrade."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from streams.errors import Refusal
from streams.model.pipeline.records import Origin, StoredAspect, propose
from streams.rules.entity_state import EntityState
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
from streams.rules.lineage.edits import is_added
from streams.rules.lineage.items import Edge, edges_in, edges_of, filtered, items_in, merged
from streams.rules.lineage.manual import write_aspect, write_provenance
from streams.rules.lineage.provenance import PROVENANCE, Lineage, lineage_in
from streams.rules.proposals.side_effects import note_refused


def withdraw(state: EntityState, urn: str, aspect: str, pipeline: str, origin: Origin) -> None:
    """Ends the pipeline's claims, and removes the edges that no other pipeline and no person asserts."""
    _set_claim(state, urn, lineage_in(state, urn, aspect), pipeline, frozenset(), origin)


def restate_claim(
    state: EntityState, urn: str, aspect: str, pipeline: str, asserts: Callable[[Edge], bool], origin: Origin
) -> None:
    """Sets the claim of a pipeline that only sends patches to the stored edges that `asserts` accepts."""
    lineage = lineage_in(state, urn, aspect)
    has_been_shared = lineage.stores_claims or lineage.claims.keys() - {pipeline}
    if state.policy.merge_pipeline_lineage and has_been_shared:
        edges = frozenset(filter(asserts, edges_in(lineage.whole, aspect)))
        _set_claim(state, urn, lineage, pipeline, edges, origin)


def return_edges(state: EntityState, urn: str, before: Lineage, claims: Claims, origin: Origin) -> None:
    """Puts back the claimed edges that the aspect had `before` a rollback reverted it."""
    aspect = before.aspect
    now = lineage_in(state, urn, aspect)
    if not (lost := frozenset().union(*claims.values()) - edges_in(now.whole, aspect)):
        return
    rest = now.shown or filtered(before.shown, aspect, lambda _: False)
    after = replace(before, shown=merged(rest, aspect, before.shown, lost), claims=now.claims)
    for pipeline, edges in within(claims, lost).items():
        after = replace(after, claims=with_claim(after.claims, pipeline, edges))
    try:
        write_aspect(state, urn, aspect, after.shown, origin)
        _store_claims(state, urn, replace(after, last_seen=now.last_seen | before.last_seen), origin)
    except Refusal as refusal:  # the two values together are over a limit
        proposal = propose(urn, aspect, after.shown, system_metadata=BY_HAND)
        note_refused(state, proposal, origin, refusal, "a rollback, to keep other pipelines' edges")


def infer_claims(state: EntityState, urn: str, aspect: str, versions: Sequence[StoredAspect]) -> None:
    """Records the owners of a value that was written with no merging, from its versions, oldest first.

    The last writer may only have patched the value, and would never give up the edges of the writer before.
    """
    lineage = lineage_in(state, urn, aspect)
    if lineage.stores_claims:
        return
    claims: Claims = {}
    previous: dict[Edge, object] = {}
    last_seen = {}
    for version in versions:
        value, pipeline = version.value(), pipeline_of(version.system_metadata)
        items = {edge: item for field, item in items_in(value, aspect) for edge in edges_of(field, item)}
        # A run that dropped an edge is taken to have stated the whole value.
        replaced = is_in_a_run(version.system_metadata) and previous.keys() - items.keys()
        untouched = (edge for edge, item in items.items() if pipeline is None or previous.get(edge) == item)
        claims = {} if replaced else within(claims, frozenset(untouched))
        claims, previous = with_last_writer(claims, pipeline, value, aspect, lineage.edits), items
        if pipeline is not None:
            last_seen[pipeline] = version.last_seen
    if claims != lineage.claims:
        _store_claims(state, urn, replace(lineage, claims=claims, last_seen=last_seen), Origin())


def _set_claim(
    state: EntityState, urn: str, lineage: Lineage, pipeline: str, edges: frozenset[Edge], origin: Origin
) -> None:
    """Replaces a pipeline's claim, and removes the edges that nobody asserts any more."""
    aspect, former = lineage.aspect, lineage.claims.get(pipeline, frozenset())
    if edges == former:
        return
    by_hand = is_added(lineage.edits)
    dropped = {
        edge for edge in former - edges - claimed_by_others(lineage.claims, pipeline) if not by_hand(edge)
    }
    shown, withheld = (
        filtered(part, aspect, lambda edge: edge not in dropped) for part in (lineage.shown, lineage.withheld)
    )
    others = {name: claim for name, claim in lineage.claims.items() if name != pipeline}
    after = replace(
        lineage,
        shown=shown,
        withheld={field: items for field, items in withheld.items() if items},
        claims=with_claim(others, pipeline, edges),
        last_seen=lineage.last_seen | {pipeline: state.now},
    )
    _store_claims(state, urn, after, origin)
    if shown is not lineage.shown:
        write_aspect(state, urn, aspect, shown, origin)


def _store_claims(state: EntityState, urn: str, lineage: Lineage, origin: Origin) -> None:
    lineage, old = replace(lineage, stores_claims=True), state.value(urn, PROVENANCE)
    if (new := lineage.recorded_in(old)) is not old:
        write_provenance(state, urn, new, lineage.last_seen_properties(state.aspect(urn, PROVENANCE)), origin)
