"""A dbt node and the warehouse table that it stands for are siblings, with the dbt node as primary.

Whether two are a pair is asked of these two alone, so the order of writes does not matter. Both sides
change together.
"""

from collections.abc import Collection
from contextlib import suppress

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_PROPOSAL, Origin
from streams.model.privileges import Privilege
from streams.model.urns.identity import identify
from streams.model.urns.urn import parse_urn
from streams.model.validation.validator import canonical_json
from streams.rules.derived.defaults import create_entity
from streams.rules.derived.values import derive
from streams.rules.entity_state import EntityState
from streams.rules.proposals.draft import Draft
from streams.rules.proposals.system_metadata import check_sendable, run_of, stamp_metadata

SIBLINGS = "siblings"
PAIRING_ASPECTS = frozenset({"upstreamLineage", "subTypes"})

_DATASET = "urn:li:dataset:"
_DBT_DATASET = "urn:li:dataset:(urn:li:dataPlatform:dbt,"
_DBT_MENTION = _DBT_DATASET.encode()


def can_pair(urn: str, aspect: str) -> bool:
    """Whether a change to one of `PAIRING_ASPECTS` can change the entity's counterparts."""
    return urn.startswith(_DATASET if aspect == "upstreamLineage" else _DBT_DATASET)


def counterparts(state: EntityState, urn: str) -> set[str]:
    """The upstreams that are the same data: a table's dbt nodes, or a dbt source's tables."""
    is_dbt = urn.startswith(_DBT_DATASET)
    if is_dbt and "source" not in map(str.lower, state.value(urn, "subTypes").get("typeNames", ())):
        return set()
    lineage = state.aspect(urn, "upstreamLineage")
    if lineage is None or not (is_dbt or _DBT_MENTION in lineage.json):
        return set()
    upstreams = lineage.value()["upstreams"]
    has_one_table = is_dbt and len({each["dataset"] for each in upstreams}) == 1
    return {
        other
        for each in upstreams
        if (other := each["dataset"]).startswith(_DBT_DATASET) != is_dbt
        and (has_one_table or each["type"] == "COPY" or _name(other) == _name(urn))
        and _can_be_stored(state, other)
    }


def named(state: EntityState, urn: str) -> list[str]:
    return list(state.value(urn, SIBLINGS).get("siblings", ()))


def follow_lineage(state: EntityState, urn: str, before: set[str], origin: Origin, given: Json) -> bool:
    """Updates the pairs after a write, given the counterparts before it. Returns whether any changed."""
    now = counterparts(state, urn)
    if not now and not before:
        return False
    changed = now.difference(named(state, urn)) | (before - now)
    return update_pairs(state, urn, changed, origin, run_of(given))


def candidates(state: EntityState, urn: str) -> set[str]:
    """The datasets that this one names as siblings, or should."""
    listed = (each for each in named(state, urn) if _can_be_stored(state, each))
    return counterparts(state, urn).union(listed)


def review_pairs(
    state: EntityState, urn: str, others: Collection[str], origin: Origin, need_edge: bool = False
) -> None:
    """Brings the pairs with the others in line with the lineage, and drops the siblings that were erased."""
    update_pairs(state, urn, others, origin, {}, need_edge)
    for other in sorted(filter(state.is_erased, others)):
        drop_sibling(state, urn, other, origin)


def update_pairs(
    state: EntityState,
    urn: str,
    others: Collection[str],
    origin: Origin,
    given: Json,
    need_edge: bool = False,
) -> bool:
    """Makes or ends the pair with each of the others. One outside the sender's limit stays as it is.

    With `need_edge`, no pair outlasts its edge.
    """
    reachable = sorted(each for each in others if origin.may_change(each, Privilege.EDIT_LINEAGE))
    state.require_locks(reachable)
    changes, own = len(state.writes.changes), counterparts(state, urn)
    for other in reachable:
        if other in own or urn in counterparts(state, other):
            _pair(state, urn, other, origin, given)
        elif _is_derived(state, urn, other) and (need_edge or not _outlasts_edge(state, urn, other)):
            drop_sibling(state, urn, other, origin)
            drop_sibling(state, other, urn, origin)
    return len(state.writes.changes) > changes


def keep_dbt_siblings(draft: Draft) -> Json | None:
    """The rule for a producer's whole list: the pairs that lineage gives stay in it."""
    state, urn, sent = draft.state, draft.urn, draft.value["siblings"]
    if draft.patched or not (left_out := [each for each in named(state, urn) if each not in sent]):
        return None
    own = counterparts(state, urn)
    kept = [
        each
        for each in left_out
        if each in own or urn in counterparts(state, each) or _is_derived(state, urn, each)
    ]
    return draft.value | {"siblings": [*sent, *kept]} if kept else None


def leave_pairs(state: EntityState, urn: str, origin: Origin) -> None:
    """Takes a dataset that is about to be erased out of others' lists. Raises `Refusal` before any change."""
    if not urn.startswith(_DATASET):
        return
    others = state.naming_as_sibling(urn)
    reachable = [each for each in others if origin.may_change(each, Privilege.DELETE)]
    if set(named(state, urn)).intersection(others).difference(reachable):
        reason = f"entityUrn: erasing {urn} would change its sibling, which this token does not cover"
        raise Refusal(Cause.BROKEN_RULE, reason)
    state.require_locks(reachable)
    for other in reachable:
        drop_sibling(state, other, urn, origin)
        state.writes.awaited.add((urn, other))


def _pair(state: EntityState, urn: str, other: str, origin: Origin, given: Json) -> None:
    if state.is_erased(other):  # a mention must not bring it back
        state.writes.awaited.add((other, urn))
        return
    sides = {
        side: _with_sibling(state, side, sibling)
        for side, sibling in ((urn, other), (other, urn))
        if sibling not in named(state, side)
    }
    with suppress(Refusal):  # a list has grown too long for a message
        for value in sides.values():
            check_sendable(canonical_json(value), given, NO_PROPOSAL, state.policy.max_message_bytes)
        if not state.exists(other):
            create_entity(state, other, identify(state.model, other)[1], origin, given)
        for side, value in sides.items():
            _store(state, side, value, origin, given)


def _with_sibling(state: EntityState, urn: str, sibling: str) -> Json:
    stored, siblings = state.aspect(urn, SIBLINGS), [*named(state, urn), sibling]
    if stored and not stored.is_default:
        return stored.value() | {"siblings": siblings}
    return {"siblings": sorted(siblings), "primary": urn.startswith(_DBT_DATASET)}


def drop_sibling(state: EntityState, urn: str, sibling: str, origin: Origin) -> None:
    """Takes it out of one list. That stays filed under its run, which can then still be rolled back."""
    stored, siblings = state.aspect(urn, SIBLINGS), named(state, urn)
    if stored is None or sibling not in siblings:
        return
    rest = [each for each in siblings if each != sibling]
    if rest or not stored.is_default:
        value, origin = stored.value() | {"siblings": rest}, Origin(origin.actor, stored.submission)
        with suppress(Refusal):  # the limit on a message has been lowered
            _store(state, urn, value, origin, run_of(stored.system_metadata))
    else:
        state.remove(urn, SIBLINGS, origin)


def _store(state: EntityState, urn: str, value: Json, origin: Origin, given: Json) -> None:
    """A producer's list gets a new version, and stays the producer's."""
    stored = state.aspect(urn, SIBLINGS)
    if stored is None or stored.is_default:
        derive(state, urn, SIBLINGS, value, origin, given)
        return
    json = canonical_json(value)
    metadata = stamp_metadata(given, state.model.aspects[SIBLINGS], stored, state.now)
    check_sendable(json, metadata, NO_PROPOSAL, state.policy.max_message_bytes)
    state.put(urn, SIBLINGS, json, metadata, origin)


def _is_derived(state: EntityState, urn: str, other: str) -> bool:
    """Whether a derived list holds the pair. One that only producers' lists hold is theirs."""
    return any(
        (stored := state.aspect(side, SIBLINGS)) and stored.is_default and sibling in named(state, side)
        for side, sibling in ((urn, other), (other, urn))
    )


def _outlasts_edge(state: EntityState, urn: str, other: str) -> bool:
    """Whether the two have one table name and no edge. A warehouse's connector may overwrite dbt's edge."""
    return _name(urn)[0].rpartition(".")[2] == _name(other)[0].rpartition(".")[2] and not any(
        each["dataset"] == upstream
        for downstream, upstream in ((urn, other), (other, urn))
        for each in state.value(downstream, "upstreamLineage").get("upstreams", ())
    )


def _name(dataset: str) -> list[str]:
    """The name and the environment. Connectors disagree on letter case."""
    return [part.lower() for part in parse_urn(dataset).parts[1:]]


def _can_be_stored(state: EntityState, urn: str) -> bool:
    """A URN may be fit to mention, but not to be an entity's."""
    try:
        return identify(state.model, urn)[0] == urn
    except Refusal:
        return False
