"""Arranges term groups or domains as a tree in which each appears once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping


class Hierarchy:
    """`parents` has each known one's parent. A parent or a `mentioned` one that is not known is at the top.

    So is the least URN of a cycle, to which no path from the top would lead.
    """

    def __init__(self, parents: Mapping[str, str | None], mentioned: Iterable[str] = ()) -> None:
        every = dict.fromkeys([*mentioned, *filter(None, parents.values())]) | dict(parents)
        self._children: dict[str | None, list[str]] = defaultdict(list)
        for urn, parent in sorted(_without_cycles(every).items()):
            self._children[parent].append(urn)

    def children(self, urn: str | None) -> list[str]:
        """Those directly in it, or with None those at the top."""
        return self._children.get(urn, [])

    def within(self, urn: str) -> list[str]:
        """Itself and all below it."""
        found = [urn]
        for each in found:
            found.extend(self.children(each))
        return found


def _without_cycles(parents: dict[str, str | None]) -> dict[str, str | None]:
    reached_from: dict[str, str] = {}
    for start in parents:
        path: list[str] = []
        urn: str | None = start
        while urn is not None and urn not in reached_from:
            reached_from[urn] = start
            path.append(urn)
            urn = parents[urn]
        if urn in path:
            parents[min(path[path.index(urn) :])] = None
    return parents
