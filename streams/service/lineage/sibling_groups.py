"""Gives a read of lineage the groups of siblings that it meets."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from streams.model.queries.lineage import View
from streams.model.text import printable
from streams.projections.lineage.walks import Groups
from streams.projections.views.siblings import GROUP_ASPECTS, SIBLINGS, find_groups
from streams.storage.ports.unit_of_work import UnitOfWork

_Answer = TypeVar("_Answer")


def with_groups(work: UnitOfWork, view: View, read: Callable[[Groups], _Answer]) -> _Answer:
    """Reads as if there were no siblings, and again with their groups if it met any.

    So a read that meets none takes one more query, and not one more for each hop.
    """
    met: set[str] = set()

    def none_yet(urns: Sequence[str]) -> dict[str, list[str]]:
        met.update(urns)
        return {}

    answer = read(none_yet)
    # A sibling may be outside a limited token's patterns.
    if view.patterns is None and work.aspects.any_has(_datasets(met), SIBLINGS):
        return read(partial(_groups, work))
    return answer


def _groups(work: UnitOfWork, urns: Sequence[str]) -> dict[str, list[str]]:
    found = find_groups(
        _datasets(urns), lambda it: work.entities.read(map(printable, it), GROUP_ASPECTS, tombstones=False)
    )
    return {urn: group for urn, group in found.items() if len(group) > 1}


def _datasets(urns: Iterable[str]) -> list[str]:
    return [urn for urn in urns if urn.startswith("urn:li:dataset:")]
