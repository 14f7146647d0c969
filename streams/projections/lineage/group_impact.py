"""Turns the impact on single entities into the impact on their groups of siblings."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

from msgspec.structs import replace

from streams.model.queries.lineage import Affected, Owner, Reached
from streams.model.urns.columns import entity_of
from streams.projections.lineage.siblings import Nodes


def without_sibling_steps(results: Iterable[Reached], nodes: Nodes) -> list[Reached]:
    """Counts no hop from one sibling to another, and drops what only such steps reach. The nearest lead."""

    def hops(reached: Reached) -> int:
        steps = pairwise(map(entity_of, reached.path))
        return reached.degree - sum(a != b and nodes.leader(a) == nodes.leader(b) for a, b in steps)

    counted = (replace(each, degree=degree) for each in results if (degree := hops(each)) > 0)
    return sorted(counted, key=lambda each: (each.degree, each.urn))


def by_group(affected: Iterable[Affected], nodes: Nodes, owners: Mapping[str, list[Owner]]) -> list[Affected]:
    """Lists each group under its leader, where its first member is. `owners` has those of the members."""
    groups: dict[str, list[Affected]] = {}
    for each in affected:
        groups.setdefault(nodes.leader(each.urn), []).append(each)
    return [_joined(found, nodes.members(leader), owners) for leader, found in groups.items()]


def _joined(found: list[Affected], members: list[str], owners: Mapping[str, list[Owner]]) -> Affected:
    first = found[0]
    lists = [each.columns for each in found if each.certainty == first.certainty]
    # A sibling's column is the same in any letter case. No columns means that any may be affected.
    spelled = {name.casefold(): name for names in reversed(lists) for name in names} if all(lists) else {}
    return replace(
        first,
        urn=members[0],
        owners=list(dict.fromkeys([*first.owners, *(it for urn in members for it in owners.get(urn, ()))])),
        columns=first.columns if len(lists) == 1 else sorted(spelled.values()),
    )
