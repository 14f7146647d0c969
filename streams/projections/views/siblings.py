"""Shows siblings, such as a dbt model and its table, as one: who is in a group, and what its facts are."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity
from streams.model.urns.urn import entity_type_of
from streams.projections.views.curated_items import ARRAYS

SIBLINGS = "siblings"
GROUP_ASPECTS = (SIBLINGS, "status")
# A table's dbt model and dbt source list only the table, so each is two steps from the other.
GROUP_STEPS = 2

# The members' entities by URN, in the order of `group_of`.
Group = Mapping[str, Entity]

# The lists of which a group has the union.
_LISTS = ("globalTags", "glossaryTerms", "ownership", "institutionalMemory")
# Each aspect that a group takes from one member, and the field that the member must have set.
_SINGLE = {"domains": "domains", "deprecation": "deprecated", "documentation": "documentations"}
_INGESTED, _EDITED = "datasetProperties", "editableDatasetProperties"

# Who is in a group


def find_groups(
    urns: Collection[str], read: Callable[[Collection[str]], Mapping[str, Entity]]
) -> dict[str, list[str]]:
    """Gives each URN's `group_of`. `read` gives entities' `GROUP_ASPECTS`, up to three times."""
    known: dict[str, dict[str, Json]] = {}
    asked: set[str] = set()
    wanted = set(urns)
    for _ in range(GROUP_STEPS + 1):
        if wanted:
            known |= {urn: entity.values() for urn, entity in read(wanted).items()}
        asked |= wanted
        wanted = listed_by(wanted, known) - asked
    return {urn: group_of(urn, known) for urn in urns}


def listed_by(urns: Iterable[str], known: Mapping[str, Mapping[str, Json]]) -> set[str]:
    """The siblings that these list, of their own type. `known` has entities' `GROUP_ASPECTS`."""
    return {
        other
        for urn in urns
        for other in known.get(urn, {}).get(SIBLINGS, {}).get(SIBLINGS, ())
        if entity_type_of(other) == entity_type_of(urn)
    }


def group_of(urn: str, known: Mapping[str, Mapping[str, Json]]) -> list[str]:
    """The entity and its siblings: primary ones first, and else itself. A soft-deleted entity is alone."""

    def is_live(member: str) -> bool:
        return member in known and not known[member].get("status", {}).get("removed")

    def precedence(member: str) -> tuple[bool, bool, str]:
        return not known[member].get(SIBLINGS, {}).get("primary"), member != urn, member

    if not is_live(urn):
        return [urn]
    members = {urn}
    for _ in range(GROUP_STEPS):
        members |= listed_by(members, known)
    return sorted(filter(is_live, members), key=precedence)


def repeats(ranked: Iterable[tuple[str, Sequence[str]]]) -> Iterator[tuple[str, bool]]:
    """Says of each result, given with its siblings, whether an earlier one stands for its group."""
    seen: set[str] = set()
    for urn, siblings in ranked:
        yield urn, not seen.isdisjoint((urn, *siblings))
        seen.update((urn, *siblings))


def standing_for_groups(urns: Sequence[str], groups: Mapping[str, Sequence[str]]) -> set[str]:
    """Chooses one of these for each group: a primary sibling, or else the first."""
    given = set(urns)
    chosen = (next(it for it in groups.get(urn, [urn]) if it in given) for urn in urns)
    return {urn for urn, is_repeat in repeats((it, groups.get(it, ())) for it in chosen) if not is_repeat}


# A group's facts


def merged_aspect(urn: str, group: Group, aspect: str) -> Json | None:
    """An aspect as a member shows it. What may be a sibling's has `associatedUrn`, where it is stored."""
    values = {member: it.aspects[aspect].value() for member, it in group.items() if aspect in it.aspects}
    if aspect in _LISTS and values:
        field, key_of = ARRAYS[aspect]
        items = [it | {"associatedUrn": holders[0]} for it, holders in union_of(values, field, key_of)]
        return next(iter(values.values())) | {field: items}
    if aspect in _SINGLE:
        holder = next((member for member, value in values.items() if value.get(_SINGLE[aspect])), None)
        return values[holder] | {"associatedUrn": holder} if holder else values.get(urn)
    if aspect in (_INGESTED, _EDITED):
        described = [member for member, value in values.items() if value.get("description")]
        if aspect == _EDITED:  # the newest, so that an edit shows through whichever sibling it was made
            described.sort(key=lambda member: -group[member].aspects[aspect].revision)
        if described:
            return values.get(urn, {}) | {"description": values[described[0]]["description"]}
    return values.get(urn)


def holders_of(group: Group, aspect: str, label: str) -> list[str]:
    """The members on which a tag, a term or an owner is stored."""
    field, key_of = ARRAYS[aspect]
    lists = {urn: it.aspects[aspect].value()[field] for urn, it in group.items() if aspect in it.aspects}
    return [urn for urn, items in lists.items() if any(key_of(it).name == label for it in items)]


def merged_points(series: Iterable[Sequence[Json]], limit: int) -> list[Json]:
    """The newest of the members' points."""
    return sorted((point for each in series for point in each), key=lambda it: -it["timestampMillis"])[:limit]


def union_of(
    values: Mapping[str, Json], field: str, key_of: Callable[[Any], Hashable]
) -> list[tuple[Any, list[str]]]:
    """Joins the lists in the members' values. Each item is its first holder's, and comes with all of them."""
    found: dict[Hashable, tuple[Any, list[str]]] = {}
    for member, value in values.items():
        for item in value.get(field, ()):
            _, holders = found.setdefault(key_of(item), (item, []))
            if member not in holders:
                holders.append(member)
    return list(found.values())
