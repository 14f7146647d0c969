"""Defines a custom assertion, reports a result of any assertion, and deletes one."""

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin, propose
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.projections.health.subjects import ASSERTION_INFO, CONTRACT, asserted_entity
from streams.projections.health.summaries import RUN_EVENT
from streams.rules.decide import apply_or_raise
from streams.rules.entity_state import EntityState
from streams.rules.health.checks import covered_value, existing_value, stamp_of
from streams.rules.health.contracts import contracts_of
from streams.rules.lifecycle import deletes
from streams.rules.lifecycle.references import without_reference

# A definition cannot say these, so they outlast it.
_KEPT = ("customProperties", "note", "source")


def upsert_assertion(state: EntityState, urn: str, info: Json, platform: str, origin: Origin) -> None:
    """Replaces the definition, and brings a soft-deleted assertion back. Its entity need not exist yet."""
    old, stamp = covered_value(state, urn, ASSERTION_INFO, origin), stamp_of(state, origin)
    new = (
        {"source": {"type": "EXTERNAL", "created": stamp}} | {it: old[it] for it in _KEPT if it in old} | info
    )
    if new | {"lastUpdated": None} != old | {"lastUpdated": None}:
        apply_or_raise(state, propose(urn, ASSERTION_INFO, new | {"lastUpdated": stamp}), origin)
    if state.value(urn, "dataPlatformInstance").get("platform") != platform:
        apply_or_raise(state, propose(urn, "dataPlatformInstance", {"platform": platform}), origin)
    if refusal := deletes.set_removed(state, urn, False, origin).refusal:
        raise refusal


def report_result(state: EntityState, urn: str, result: Json, time: int | None, origin: Origin) -> None:
    """Adds a run. It replaces one that was reported for the same time."""
    if (entity := asserted_entity(existing_value(state, urn, ASSERTION_INFO, origin))) is None:
        raise Refusal(Cause.BROKEN_RULE, f"{quoted(urn)} names no entity, so it can have no result")
    time = state.now if time is None else time
    run = {
        "timestampMillis": time,
        "runId": str(time),
        "assertionUrn": urn,
        "asserteeUrn": entity,
        "status": "COMPLETE",
        "result": result,
    }
    apply_or_raise(state, propose(urn, RUN_EVENT, run), origin)


def delete_assertion(state: EntityState, urn: str, origin: Origin) -> None:
    """Erases an assertion with its runs, and takes it out of its entity's contract if the sender may."""
    entity = asserted_entity(covered_value(state, urn, ASSERTION_INFO, origin, Privilege.DELETE))
    for contract in contracts_of(state, entity) if entity else ():
        old = state.value(contract, CONTRACT)
        new = without_reference(state.model.aspects[CONTRACT], old, urn)
        if new != old and origin.may_change(contract, Privilege.DELETE):
            apply_or_raise(state, propose(contract, CONTRACT, new), origin)
    if refusal := deletes.erase_entity(state, urn, origin).refusal:
        raise refusal
