"""Holds one aspect's edges without listing them.

An entry of column lineage joins each of its downstreams to each upstream, so a small value can state very
many edges. The edges out of one source are never more than the value's own mentions.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import TypeAlias

from streams.model.queries.graph import Edge

EdgeKey: TypeAlias = tuple[str, str, str, str | None]
# Makes the edges from a source to these destinations.
Join: TypeAlias = Callable[[str, Iterable[str]], list[Edge]]
# An edge from each of these sources to each of these destinations.
Product: TypeAlias = tuple[Join, Collection[str], Sequence[str]]

# How much of the graph, by `size_of`, is held in memory at once.
PAGE_BYTES = 8 * 1024 * 1024
# The objects of one edge, beside its texts.
EDGE_BYTES = 400

key_of: Callable[[Edge], EdgeKey] = attrgetter("source", "name", "destination", "via")


def size_of(edge: Edge) -> int:
    return (
        EDGE_BYTES + len(edge.source) + len(edge.destination) + len(edge.via or "") + len(edge.details or "")
    )


def sort_key(edge: Edge) -> tuple[str, str, str, str]:
    return edge.source, edge.name, edge.destination, edge.via or ""


class AspectEdges:
    """An aspect's edges, each once. Of two entries for one, the first with times or properties is kept."""

    __slots__ = ("_listed", "_products", "size")

    def __init__(self, listed: Sequence[Edge] = (), products: Sequence[Product] = ()) -> None:
        """Raises `TypeError` or `AttributeError` now, and not later, if a product's ends are not texts."""
        self._listed, self._products = listed, products
        # The sum of `size_of`, with repeats.
        self.size = sum(map(size_of, listed)) if listed else 0
        for join, sources, destinations in products:
            self.size += len(sources) * sum(map(str.__len__, destinations))
            self.size += len(destinations) * sum(size_of(join(source, [""])[0]) for source in sources)

    def __iter__(self) -> Iterator[Edge]:
        """Lists them all at once, which is quickest while `size` is within a page."""
        return iter(_expanded(self._listed, self._products))

    def by_source(self) -> dict[str, Callable[[], Sequence[Edge]]]:
        """Gives for each source a function that lists its edges."""
        parts: defaultdict[str, tuple[list[Edge], list[Product]]] = defaultdict(lambda: ([], []))
        for edge in self._listed:
            parts[edge.source][0].append(edge)
        for join, sources, destinations in self._products:
            for source in sources:
                parts[source][1].append((join, (source,), destinations))
        return {source: partial(_expanded, *each) for source, each in parts.items()}

    def in_order(self) -> Iterator[Edge]:
        """Yields the edges by `sort_key`, holding those of one source at a time."""
        by_source = self.by_source()
        for source in sorted(by_source):
            yield from sorted(by_source[source](), key=sort_key)


def _expanded(found: Sequence[Edge], products: Sequence[Product]) -> Sequence[Edge]:
    if products:
        found = list(found)
        for join, sources, destinations in products:
            for source in sources:
                found += join(source, destinations)
    return found if len(found) < 2 or len(set(map(key_of, found))) == len(found) else _each_once(found)


def _each_once(found: Sequence[Edge]) -> list[Edge]:
    edges: dict[EdgeKey, Edge] = {}
    for edge in found:
        kept = edges.setdefault(key_of(edge), edge)
        if kept is not edge and _is_bare(kept):
            edges[key_of(edge)] = edge
    return list(edges.values())


def _is_bare(edge: Edge) -> bool:
    return edge == Edge(edge.source, edge.name, edge.destination, edge.flow, edge.via)
