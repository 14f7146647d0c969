"""Reads the first neighbours of nodes, and no more of a wide node's than it must."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from streams.model.metamodel.schema import Json
from streams.model.queries.lineage import Direction, First, Neighbour, NeighbourPage, Only, Selection, View
from streams.model.urns.columns import entity_of, node_id
from streams.projections.lineage.neighbours import (
    behind_primaries,
    is_shown,
    known_ends,
    merge_siblings,
    one_for_each_node,
)
from streams.projections.lineage.walks import HIDDEN, Step
from streams.service.backend import Backend
from streams.service.lineage.walks import aspect_of_each, check_kept, shown_steps, steps_from
from streams.storage.ports.unit_of_work import UnitOfWork

# How many times as many neighbours are read again, when too few of those read are shown.
GROWTH = 8
# Beyond a page, for those that are not shown.
_SPARE = 5


def neighbours(
    backend: Backend,
    urns: Sequence[str],
    direction: Direction,
    view: View = View(),  # noqa: B008 - frozen
    separate_siblings: bool = False,
    count: int = 100,
    counted: bool = True,
) -> dict[str, NeighbourPage]:
    """Finds each node's first neighbours by URN. A total reads all its edges.

    Unless kept separate, a dataset and its siblings count as one.
    """
    with backend.storage.graph_snapshot() as work:
        check_kept(work, view)
        hop = OneHop(work, direction, view)
        own = {} if separate_siblings else aspect_of_each(work, urns, "siblings")
        groups = {urn: [urn, *own.get(urn, {}).get("siblings", ())] for urn in urns}
        pages: dict[str, NeighbourPage] = {}
        first = First(count + _SPARE)
        while waiting := {urn: group for urn, group in groups.items() if urn not in pages}:
            for urn, (found, is_all) in _first_of_groups(hop, waiting, first, separate_siblings).items():
                if is_all or len(found) >= count:
                    pages[urn] = NeighbourPage(len(found) if is_all and counted else None, found[:count])
            first = First(first.count * GROWTH)
        if counted and (wide := {urn: group for urn, group in groups.items() if pages[urn].total is None}):
            totals = _totals(hop, wide, separate_siblings)
            pages |= {urn: NeighbourPage(total, pages[urn].neighbours) for urn, total in totals.items()}
    return pages


def narrowed_at(backend: Backend, urns: Sequence[str], direction: Direction, view: View) -> dict[str, bool]:
    """Says for each URN whether the view's patterns hide one of its neighbours."""
    if view.patterns is None:
        return dict.fromkeys(urns, False)
    with backend.storage.graph_snapshot() as work:
        places = {step[0] for step in steps_from(work, direction, view, urns) if step[1] == HIDDEN}
    return {urn: place in places for place, urn in enumerate(urns)}


@dataclass(frozen=True)
class OneHop:
    """Reads the neighbours that a view shows in one direction. A hard-deleted node has none."""

    work: UnitOfWork
    direction: Direction
    view: View

    def neighbours(
        self, urns: Sequence[str], selection: Selection
    ) -> tuple[dict[str, list[Neighbour]], dict[str, str]]:
        """Gives each node's neighbours by URN, and `known_ends` for the nodes that may have more."""
        work, view = self.work, self.view
        read = work.lineage.detailed_hop(urns, self.direction, view, selection)
        gone = work.lineage.hard_deleted(urns, view) if read else set()
        steps = [each for each in shown_steps(work, view, urns, read) if each.step[0] not in gone]
        presence = work.entities.presence({entity_of(each.step[1]) for each in steps}) if steps else {}
        found: dict[str, list[Neighbour]] = {urn: [] for urn in urns}
        for (place, urn, _, soft_deleted, _), edge in steps:
            found[urns[place]].append(Neighbour(urn, edge, soft_deleted, presence.get(entity_of(urn), False)))
        ends = known_ends((each.step for each in read), selection) if isinstance(selection, First) else {}
        return (
            {urn: one_for_each_node(each) for urn, each in found.items()},
            {urns[place]: end for place, end in ends.items() if place not in gone},
        )

    def steps(
        self, urns: Sequence[str], first: First | None = None
    ) -> tuple[dict[str, dict[str, Step]], dict[str, str]]:
        """Gives one step to each neighbour, by `node_id`, at far less cost than `neighbours`."""
        work, view = self.work, self.view
        if view.start is None and view.end is None:
            read = steps = work.lineage.hop(urns, self.direction, view, first)
        else:
            detailed = work.lineage.detailed_hop(urns, self.direction, view, first)
            read = [each.step for each in detailed]
            steps = [each.step for each in shown_steps(work, view, urns, detailed)]
        gone = work.lineage.hard_deleted(urns, view)
        found: dict[str, dict[str, Step]] = {urn: {} for urn in urns}
        for step in steps:
            if step[0] not in gone and is_shown(urn := urns[step[0]], step, view):
                found[urn][node_id(step[1])] = step
        ends = known_ends(read, first) if first else {}
        return found, {urns[place]: end for place, end in ends.items() if place not in gone}


def _first_of_groups(
    hop: OneHop, groups: Mapping[str, list[str]], first: First, separate_siblings: bool
) -> dict[str, tuple[list[Neighbour], bool]]:
    """Gives each group's neighbours as far as they are known, and whether those are all."""
    found, ends = hop.neighbours(_members(groups), first)
    if not separate_siblings:
        theirs = _siblings_of(hop.work, found.values())
        # A neighbour gives way to its primary sibling, which may come anywhere in the order.
        if ends and (listed := {urn for aspect in theirs.values() for urn in aspect.get("siblings", ())}):
            further, _ = hop.neighbours(list(ends), Only(tuple(listed)))
            found |= {urn: found[urn] + each for urn, each in further.items()}
            theirs |= _siblings_of(hop.work, further.values())
        found = {urn: merge_siblings(group, found, theirs) for urn, group in groups.items()}
    known = {}
    for urn, group in groups.items():
        end = min((ends[member] for member in group if member in ends), default=None)
        known[urn] = [each for each in found[urn] if end is None or node_id(each.urn) <= end], end is None
    return known


def _totals(hop: OneHop, groups: Mapping[str, list[str]], separate_siblings: bool) -> dict[str, int]:
    found, _ = hop.steps(_members(groups))
    if separate_siblings:
        return {urn: len(found[urn]) for urn in groups}
    reached = {step[1] for steps in found.values() for step in steps.values()}
    theirs = aspect_of_each(hop.work, reached, "siblings")
    totals = {}
    for urn, group in groups.items():
        merged = {node: step for member in group for node, step in found[member].items() if node not in group}
        shown = {node for node, (_, _, _, soft_deleted, _) in merged.items() if not soft_deleted}
        totals[urn] = len(merged.keys() - behind_primaries(shown, theirs))
    return totals


def _members(groups: Mapping[str, list[str]]) -> list[str]:
    return list({member for group in groups.values() for member in group})


def _siblings_of(work: UnitOfWork, found: Collection[list[Neighbour]]) -> dict[str, Json]:
    return aspect_of_each(work, {each.urn for around in found for each in around if each.exists}, "siblings")
