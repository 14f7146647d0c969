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
from streams.rules.entity_state import Catalogue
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


def counterparts(catalogue: Catalogue, urn: str) -> set[str]:
    """The upstreams that are the same data: a table's dbt nodes, or a dbt source's tables."""
    is_dbt = urn.startswith(_DBT_DATASET)
    if is_dbt and "source" not in map(str.lower, catalogue.value(urn, "subTypes").get("typeNames", ())):
        return set()
    lineage = catalogue.aspect(urn, "upstreamLineage")
    if lineage is None or not (is_dbt or _DBT_MENTION in lineage.json):
        return set()
    upstreams = lineage.value()["upstreams"]
    has_one_table = is_dbt and len({each["dataset"] for each in upstreams}) == 1
    return {
        other
        for each in upstreams
        if (other := each["dataset"]).startswith(_DBT_DATASET) != is_dbt
        and (has_one_table or each["type"] == "COPY" or _name(other) == _name(urn))
        and _can_be_stored(catalogue, other)
    }


def named(catalogue: Catalogue, urn: str) -> list[str]:
    return list(catalogue.value(urn, SIBLINGS).get("siblings", ()))


def follow_lineage(catalogue: Catalogue, urn: str, before: set[str], origin: Origin, given: Json) -> bool:
    """Updates the pairs after a write, given the counterparts before it. Returns whether any changed."""
    now = counterparts(catalogue, urn)
    if not now and not before:
        return False
    changed = now.difference(named(catalogue, urn)) | (before - now)
    return update_pairs(catalogue, urn, changed, origin, run_of(given))


def candidates(catalogue: Catalogue, urn: str) -> set[str]:
    """The datasets that this one names as siblings, or should."""
    listed = (each for each in named(catalogue, urn) if _can_be_stored(catalogue, each))
    return counterparts(catalogue, urn).union(listed)


def review_pairs(
    catalogue: Catalogue, urn: str, others: Collection[str], origin: Origin, need_edge: bool = False
) -> None:
    """Brings the pairs with the others in line with the lineage, and drops the siblings that were erased."""
    update_pairs(catalogue, urn, others, origin, {}, need_edge)
    for other in sorted(filter(catalogue.is_erased, others)):
        drop_sibling(catalogue, urn, other, origin)


def update_pairs(
    catalogue: Catalogue,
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
    catalogue.require_locks(reachable)
    changes, own = len(catalogue.ledger.changes), counterparts(catalogue, urn)
    for other in reachable:
        if other in own or urn in counterparts(catalogue, other):
            _pair(catalogue, urn, other, origin, given)
        elif _is_derived(catalogue, urn, other) and (need_edge or not _outlasts_edge(catalogue, urn, other)):
            drop_sibling(catalogue, urn, other, origin)
            drop_sibling(catalogue, other, urn, origin)
    return len(catalogue.ledger.changes) > changes


def keep_dbt_siblings(draft: Draft) -> Json | None:
    """The rule for a producer's whole list: the pairs that lineage gives stay in it."""
    catalogue, urn, sent = draft.catalogue, draft.urn, draft.value["siblings"]
    if draft.patched or not (left_out := [each for each in named(catalogue, urn) if each not in sent]):
        return None
    own = counterparts(catalogue, urn)
    kept = [
        each
        for each in left_out
        if each in own or urn in counterparts(catalogue, each) or _is_derived(catalogue, urn, each)
    ]
    return draft.value | {"siblings": [*sent, *kept]} if kept else None


def leave_pairs(catalogue: Catalogue, urn: str, origin: Origin) -> None:
    """Takes a dataset that is about to be erased out of others' lists. Raises `Refusal` before any change."""
    if not urn.startswith(_DATASET):
        return
    others = catalogue.naming_as_sibling(urn)
    reachable = [each for each in others if origin.may_change(each, Privilege.DELETE)]
    if set(named(catalogue, urn)).intersection(others).difference(reachable):
        reason = f"entityUrn: erasing {urn} would change its sibling, which this token does not cover"
        raise Refusal(Cause.BROKEN_RULE, reason)
    catalogue.require_locks(reachable)
    for other in reachable:
        drop_sibling(catalogue, other, urn, origin)
        catalogue.ledger.awaited.add((urn, other))


def _pair(catalogue: Catalogue, urn: str, other: str, origin: Origin, given: Json) -> None:
    if catalogue.is_erased(other):  # a mention must not bring it back
        catalogue.ledger.awaited.add((other, urn))
        return
    sides = {
        side: _with_sibling(catalogue, side, sibling)
        for side, sibling in ((urn, other), (other, urn))
        if sibling not in named(catalogue, side)
    }
    with suppress(Refusal):  # a list has grown too long for a message
        for value in sides.values():
            check_sendable(canonical_json(value), given, NO_PROPOSAL, catalogue.policy.max_message_bytes)
        if not catalogue.exists(other):
            create_entity(catalogue, other, identify(catalogue.model, other)[1], origin, given)
        for side, value in sides.items():
            _store(catalogue, side, value, origin, given)


def _with_sibling(catalogue: Catalogue, urn: str, sibling: str) -> Json:
    stored, siblings = catalogue.aspect(urn, SIBLINGS), [*named(catalogue, urn), sibling]
    if stored and not stored.is_default:
        return stored.value() | {"siblings": siblings}
    return {"siblings": sorted(siblings), "primary": urn.startswith(_DBT_DATASET)}


def drop_sibling(catalogue: Catalogue, urn: str, sibling: str, origin: Origin) -> None:
    """Takes it out of one list. That stays filed under its run, which can then still be rolled back."""
    stored, siblings = catalogue.aspect(urn, SIBLINGS), named(catalogue, urn)
    if stored is None or sibling not in siblings:
        return
    rest = [each for each in siblings if each != sibling]
    if rest or not stored.is_default:
        value, origin = stored.value() | {"siblings": rest}, Origin(origin.actor, stored.submission)
        with suppress(Refusal):  # the limit on a message has been lowered
            _store(catalogue, urn, value, origin, run_of(stored.system_metadata))
    else:
        catalogue.remove(urn, SIBLINGS, origin)


def _store(catalogue: Catalogue, urn: str, value: Json, origin: Origin, given: Json) -> None:
    """A producer's list gets a new version, and stays the producer's."""
    stored = catalogue.aspect(urn, SIBLINGS)
    if stored is None or stored.is_default:
        derive(catalogue, urn, SIBLINGS, value, origin, given)
        return
    json = canonical_json(value)
    metadata = stamp_metadata(given, catalogue.model.aspects[SIBLINGS], stored, catalogue.now)
    check_sendable(json, metadata, NO_PROPOSAL, catalogue.policy.max_message_bytes)
    catalogue.put(urn, SIBLINGS, json, metadata, origin)


def _is_derived(catalogue: Catalogue, urn: str, other: str) -> bool:
    """Whether a derived list holds the pair. One that only producers' lists hold is theirs."""
    return any(
        (stored := catalogue.aspect(side, SIBLINGS))
        and stored.is_default
        and sibling in named(catalogue, side)
        for side, sibling in ((urn, other), (other, urn))
    )


def _outlasts_edge(catalogue: Catalogue, urn: str, other: str) -> bool:
    """Whether the two have one table name and no edge. A warehouse's connector may overwrite dbt's edge."""
    return _name(urn)[0].rpartition(".")[2] == _name(other)[0].rpartition(".")[2] and not any(
        each["dataset"] == upstream
        for downstream, upstream in ((urn, other), (other, urn))
        for each in catalogue.value(downstream, "upstreamLineage").get("upstreams", ())
    )


def _name(dataset: str) -> list[str]:
    """The name and the environment. Connectors disagree on letter case."""
    return [part.lower() for part in parse_urn(dataset).parts[1:]]


def _can_be_stored(catalogue: Catalogue, urn: str) -> bool:
    """A URN may be fit to mention, but not to be an entity's."""
    try:
        return identify(catalogue.model, urn)[0] == urn
    except Refusal:
        return False
