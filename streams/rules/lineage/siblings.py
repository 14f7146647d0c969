"""Pairs a dbt node with the warehouse table that it stands for, as siblings with the dbt node as primary.

Whether two datasets are a pair depends on those two alone, so the order of writes does not matter. Both
sides' `siblings` lists change together. A list is derived, until a producer sends its own.
"""

from collections.abc import Collection

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_PROPOSAL, Origin
from streams.model.privileges import Privilege
from streams.model.urns.identity import identify
from streams.model.urns.urn import parse_urn
from streams.model.validation.validator import canonical_json
from streams.rules.derived.defaults import create_entity
from streams.rules.derived.values import derive, derived_proposal, put_checked
from streams.rules.entity_state import EntityState
from streams.rules.proposals.draft import Draft
from streams.rules.proposals.side_effects import note_refused
from streams.rules.proposals.system_metadata import check_sendable, run_of

SIBLINGS = "siblings"
PAIRING_ASPECTS = frozenset({"upstreamLineage", "subTypes"})

_DATASET = "urn:li:dataset:"
_DBT_DATASET = "urn:li:dataset:(urn:li:dataPlatform:dbt,"
_DBT_MENTION = _DBT_DATASET.encode()

# Which datasets are a pair


def can_pair(urn: str, aspect: str) -> bool:
    """Whether a change to one of `PAIRING_ASPECTS` can change the entity's `paired_upstreams`."""
    return urn.startswith(_DATASET if aspect == "upstreamLineage" else _DBT_DATASET)


def paired_upstreams(state: EntityState, urn: str) -> set[str]:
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
        and (has_one_table or each["type"] == "COPY" or _name_and_env(other) == _name_and_env(urn))
        and _can_be_stored(state, other)
    }


def candidates(state: EntityState, urn: str) -> set[str]:
    """The datasets that this one lists as siblings, or should."""
    return paired_upstreams(state, urn).union(it for it in _listed(state, urn) if _can_be_stored(state, it))


def _is_pair_without_edge(state: EntityState, urn: str, other: str) -> bool:
    """Whether the two have one table name and no edge. A warehouse's connector may overwrite dbt's edge."""
    table, other_table = (_name_and_env(each)[0].rpartition(".")[2] for each in (urn, other))
    return table == other_table and not any(
        each["dataset"] == upstream
        for downstream, upstream in ((urn, other), (other, urn))
        for each in state.value(downstream, "upstreamLineage").get("upstreams", ())
    )


def _name_and_env(dataset: str) -> list[str]:
    return [part.lower() for part in parse_urn(dataset).parts[1:]]  # connectors disagree on letter case


def _can_be_stored(state: EntityState, urn: str) -> bool:
    """Whether the URN can be an entity's. A payload may mention URNs that cannot."""
    try:
        return identify(state.model, urn)[0] == urn
    except Refusal:
        return False


# What a write, a delete or a rollback does to the pairs


def update_after_write(state: EntityState, urn: str, before: set[str], origin: Origin, sent: Json) -> bool:
    """Updates the pairs, given the `paired_upstreams` before a write. Returns whether any changed."""
    now = paired_upstreams(state, urn)
    if not now and not before:
        return False
    changed = now.difference(_listed(state, urn)) | (before - now)
    return update_pairs(state, urn, changed, origin, run_of(sent))


def keep_dbt_siblings(draft: Draft) -> Json | None:
    """The rule for a producer's whole `siblings` list: the pairs that lineage gives stay in it."""
    state, urn, sent = draft.state, draft.urn, draft.value["siblings"]
    if draft.patched or not (left_out := [each for each in _listed(state, urn) if each not in sent]):
        return None
    upstreams = paired_upstreams(state, urn)
    kept = [
        each
        for each in left_out
        if each in upstreams or urn in paired_upstreams(state, each) or _is_derived(state, urn, each)
    ]
    return draft.value | {"siblings": [*sent, *kept]} if kept else None


def leave_pairs(state: EntityState, urn: str, origin: Origin) -> None:
    """Takes a dataset that is about to be erased out of others' lists. Raises `Refusal` before any change."""
    if not urn.startswith(_DATASET):
        return
    others = state.naming_as_sibling(urn)
    permitted = [each for each in others if origin.may_change(each, Privilege.DELETE)]
    if set(_listed(state, urn)).intersection(others).difference(permitted):
        reason = f"entityUrn: erasing {urn} would change its sibling, which this token does not cover"
        raise Refusal(Cause.BROKEN_RULE, reason)
    state.require_locks(permitted)
    for other in permitted:
        drop_sibling(state, other, urn, origin)
        state.writes.awaited.add((urn, other))


def review_pairs(
    state: EntityState, urn: str, others: Collection[str], origin: Origin, need_edge: bool = False
) -> None:
    """Brings the pairs with the others in line with the lineage, and drops the siblings that were erased."""
    update_pairs(state, urn, others, origin, {}, need_edge)
    for other in sorted(filter(state.is_erased, others)):
        drop_sibling(state, urn, other, origin)


def update_pairs(
    state: EntityState, urn: str, others: Collection[str], origin: Origin, run: Json, need_edge: bool = False
) -> bool:
    """Makes or ends the pair with each of the others that the sender may change. Returns whether any changed.

    `run` is the changes' system metadata. With `need_edge`, equal table names alone keep no pair.
    """
    permitted = sorted(each for each in others if origin.may_change(each, Privilege.EDIT_LINEAGE))
    state.require_locks(permitted)
    changes_before, upstreams = len(state.writes.changes), paired_upstreams(state, urn)
    for other in permitted:
        if other in upstreams or urn in paired_upstreams(state, other):
            _add_pair(state, urn, other, origin, run)
        elif _is_derived(state, urn, other) and (need_edge or not _is_pair_without_edge(state, urn, other)):
            drop_sibling(state, urn, other, origin)
            drop_sibling(state, other, urn, origin)
    return len(state.writes.changes) > changes_before


# The stored lists


def _add_pair(state: EntityState, urn: str, other: str, origin: Origin, run: Json) -> None:
    """Lists each as the other's sibling, on both sides or on neither. Creates `other` if it is missing."""
    if state.is_erased(other):  # a mention must not bring it back
        state.writes.awaited.add((other, urn))
        return
    sides = {
        side: _with_sibling(state, side, sibling)
        for side, sibling in ((urn, other), (other, urn))
        if sibling not in _listed(state, side)
    }
    try:
        for value in sides.values():
            check_sendable(canonical_json(value), run, NO_PROPOSAL, state.policy)
        if not state.exists(other):
            create_entity(state, other, identify(state.model, other)[1], origin, run)
        for side, value in sides.items():
            _store_list(state, side, value, origin, run)
    except Refusal as refusal:  # a list has grown too long
        for side, value in sides.items():
            proposal = derived_proposal(state, side, SIBLINGS, value, run)
            note_refused(state, proposal, origin, refusal, f"pairing {urn} with {other}")


def drop_sibling(state: EntityState, urn: str, sibling: str, origin: Origin) -> None:
    """Takes a sibling out of one list. The list keeps its run id, so that the run can be rolled back."""
    stored, siblings = state.aspect(urn, SIBLINGS), _listed(state, urn)
    if stored is None or sibling not in siblings:
        return
    rest = [each for each in siblings if each != sibling]
    if rest or not stored.is_default:
        value, origin = stored.value() | {"siblings": rest}, Origin(origin.actor, stored.submission)
        try:
            _store_list(state, urn, value, origin, run_of(stored.system_metadata))
        except Refusal as refusal:  # the limit has been lowered
            proposal = derived_proposal(state, urn, SIBLINGS, value, stored.system_metadata)
            note_refused(state, proposal, origin, refusal, f"parting it from {sibling}")
    else:
        state.remove(urn, SIBLINGS, origin)


def _with_sibling(state: EntityState, urn: str, sibling: str) -> Json:
    stored, siblings = state.aspect(urn, SIBLINGS), [*_listed(state, urn), sibling]
    if stored and not stored.is_default:
        return stored.value() | {"siblings": siblings}
    return {"siblings": sorted(siblings), "primary": urn.startswith(_DBT_DATASET)}


def _store_list(state: EntityState, urn: str, value: Json, origin: Origin, run: Json) -> None:
    """Replaces a derived list. A producer's list gets a new version, and stays the producer's."""
    stored = state.aspect(urn, SIBLINGS)
    if stored is None or stored.is_default:
        derive(state, urn, SIBLINGS, value, origin, run)
    else:
        put_checked(state, urn, SIBLINGS, canonical_json(value), origin, run, is_default=False)


def _listed(state: EntityState, urn: str) -> list[str]:
    return list(state.value(urn, SIBLINGS).get("siblings", ()))


def _is_derived(state: EntityState, urn: str, other: str) -> bool:
    """Whether a derived list holds the pair. One that only producers' lists hold is theirs to end."""
    return any(
        (stored := state.aspect(side, SIBLINGS)) and stored.is_default and sibling in _listed(state, side)
        for side, sibling in ((urn, other), (other, urn))
    )
