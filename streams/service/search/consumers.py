"""Finds which entities have a consumer: something downstream that is neither deleted nor a sibling."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from streams.model.queries.lineage import Direction, View
from streams.projections.lineage.walks import Step, blocks_lineage, is_via_job
from streams.storage.ports.unit_of_work import UnitOfWork


def with_consumers(work: UnitOfWork, groups: Mapping[str, Sequence[str]]) -> set[str]:
    """Gives the entities of which any sibling, or any of their columns, is read. `groups` has the siblings.

    As in a walk, lineage goes on through a soft-deleted entity, unless that is a job.
    """
    readers = (
        partial(work.lineage.hop, direction=Direction.DOWNSTREAM, view=View()),
        partial(work.lineage.column_readers, view=View(), by_entity=True),
    )
    found: set[str] = set()
    reached = {urn: set(group) for urn, group in groups.items()}
    frontier = {urn: set(group) for urn, group in groups.items()}
    while frontier:
        deleted: dict[str, set[str]] = defaultdict(set)
        for read in readers:
            waiting = {urn: nodes for urn, nodes in frontier.items() if urn not in found}
            for urn, (_, far, via, is_deleted, is_via_deleted) in _steps(read, waiting):
                if blocks_lineage(via, is_via_deleted) or far in reached[urn]:
                    continue
                if not is_deleted or is_via_job(via):
                    found.add(urn)
                elif not blocks_lineage(far, True):
                    deleted[urn].add(far)
        frontier = {urn: nodes for urn, nodes in deleted.items() if urn not in found}
        for urn, nodes in frontier.items():
            reached[urn] |= nodes
    return found


def _steps(read: Callable[[list[str]], list[Step]], nodes: Mapping[str, set[str]]) -> list[tuple[str, Step]]:
    """Reads each node once, and gives each step with every entity whose nodes have its start."""
    asking = defaultdict(list)
    for urn, each in nodes.items():
        for node in each:
            asking[node].append(urn)
    starts = list(asking)
    return [(urn, step) for step in (read(starts) if starts else ()) for urn in asking[starts[step[0]]]]
