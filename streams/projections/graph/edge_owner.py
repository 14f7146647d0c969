"""One entity's part of the graph through time: the edges that it owns, and whether it is deleted.

Times are revisions, in µs. An interval includes its `since` and excludes its `until`.
"""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby

from msgspec import Struct

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.queries.graph import Edge
from streams.model.text import printable
from streams.projections.graph.aspect_edges import PAGE_BYTES, AspectEdges, EdgeKey, key_of, size_of, sort_key
from streams.projections.graph.edges import can_have_edges, known_time

STATUS = "status"
# Stands among the aspects' revisions for the last hard delete.
ERASED = ""


class Stamp(Struct, frozen=True, gc=False):
    """The time and actor of a change, which an edge takes where its aspect gives none."""

    revision: int
    observed: int | None = None
    actor: str | None = None


class OpenEdge(Struct, frozen=True, gc=False):
    """An edge whose interval has not ended."""

    edge: Edge
    since: int
    created_on: int | None
    created_actor: str | None
    row: str | None = None  # where it is stored, if it is yet


@dataclass(slots=True)
class EdgeOwner:
    urn: str
    id: int
    revisions: dict[str, int] = field(default_factory=dict)
    open_edges: dict[str, dict[EdgeKey, OpenEdge]] = field(default_factory=dict)
    # The aspects whose edges are not in memory.
    unloaded: set[str] = field(default_factory=set)
    # When each open deletion began, by whether it is hard.
    deleted_since: dict[bool, int] = field(default_factory=dict)

    # What is left to save, beside the open edges that have no row.
    dropped_rows: list[str] = field(default_factory=list)
    ended: list[tuple[str, OpenEdge, int]] = field(default_factory=list)
    ended_deletions: list[tuple[bool, int, int]] = field(default_factory=list)
    deletions_changed: bool = False
    # The size of the edges that have begun, changed or ended since the last save.
    unsaved_bytes: int = 0
    # Updates to make after the save, in order, by `in_pages`.
    deferred: list[tuple[str, AspectEdges, Stamp]] = field(default_factory=list)

    def has_applied(self, aspect: str, revision: int) -> bool:
        return revision <= self.revisions.get(aspect, 0) or revision <= self.revisions.get(ERASED, 0)

    def mark_applied(self, aspect: str, revision: int) -> None:
        if revision >= self.revisions.get(aspect, 0):
            self.revisions[aspect] = revision

    def aspects(self) -> set[str]:
        """The aspects that may have open edges."""
        return self.open_edges.keys() | self.unloaded

    def add_stored(self, aspect: str, opened: OpenEdge) -> None:
        """Takes in an edge that was read. A second row for one edge is dropped at the next save."""
        if self.open_edges.setdefault(aspect, {}).setdefault(key_of(opened.edge), opened) is not opened:
            self._drop(opened)

    def needs_pages(self, aspect: str, edges: AspectEdges) -> bool:
        """Whether the aspect's stored edges are not in memory, or these new ones would not fit there."""
        return aspect in self.unloaded or edges.size > PAGE_BYTES

    def update(self, aspect: str, edges: AspectEdges, stamp: Stamp) -> None:
        """Sets the aspect's edges, or defers that if it must be done in pages."""
        if self.needs_pages(aspect, edges):
            self.unloaded.add(aspect)
            self.deferred.append((aspect, edges, stamp))
        else:
            self.set_edges(aspect, edges, stamp)

    def in_pages(
        self, aspect: str, stored: Iterable[OpenEdge], edges: AspectEdges
    ) -> Iterator[tuple["EdgeOwner", list[Edge]]]:
        """Yields owners that each hold a range of the stored edges, with the new edges in the same range.

        `stored` must be in the order of `sort_key`.
        """
        part, new, size = EdgeOwner(self.urn, self.id), list[Edge](), 0
        both: Iterable[OpenEdge | Edge] = heapq.merge(stored, edges.in_order(), key=_sort_key)
        for _, same_key in groupby(both, _sort_key):
            if size > PAGE_BYTES:
                yield part, new
                part, new, size = EdgeOwner(self.urn, self.id), [], 0
            for each in same_key:
                if isinstance(each, OpenEdge):
                    part.add_stored(aspect, each)
                    size += size_of(each.edge)
                else:
                    new.append(each)
                    size += size_of(each)
        yield part, new

    def set_edges(self, aspect: str, edges: Iterable[Edge], stamp: Stamp) -> None:
        """Makes these the edges of a loaded aspect. One that it already has is left as it is."""
        before = self.open_edges.pop(aspect, {})
        after = self.open_edges[aspect] = {}
        for edge in edges:
            key = key_of(edge)
            old = before.pop(key, None)
            after[key] = self._begin(edge, stamp) if old is None else self._keep(aspect, old, edge, stamp)
        for gone in before.values():
            self._end(aspect, gone, stamp.revision)

    def set_deleted(self, deleted: bool, revision: int, *, hard: bool) -> None:
        if deleted == (hard in self.deleted_since):
            return
        self.deletions_changed = True
        if deleted:
            self.deleted_since[hard] = revision
        elif (since := self.deleted_since.pop(hard)) < revision:
            self.ended_deletions.append((hard, since, revision))

    def erase(self, key_aspect: str, revision: int) -> None:
        """Applies a hard delete. If that arrives late, what the entity has been given since then stays."""
        for aspect in self.aspects():
            if not self.has_applied(aspect, revision):
                self.update(aspect, AspectEdges(), Stamp(revision))
        if not self.has_applied(STATUS, revision):
            self.set_deleted(False, revision, hard=False)
        self.set_deleted(True, revision, hard=True)
        if self.has_applied(key_aspect, revision):
            self.set_deleted(False, self.revisions[key_aspect], hard=True)

    def mark_saved(self) -> None:
        """Frees the memory of what has been saved. Only the deferred updates are left to do."""
        self.unloaded.update(self.open_edges)
        self.open_edges, self.dropped_rows, self.ended, self.ended_deletions = {}, [], [], []
        self.deletions_changed, self.unsaved_bytes = False, 0

    def _begin(self, edge: Edge, stamp: Stamp) -> OpenEdge:
        self.unsaved_bytes += size_of(edge)
        if edge.source != self.urn:  # a column edge, which DataHub's time filter always lets through
            return OpenEdge(edge, stamp.revision, None, None)
        return OpenEdge(
            edge, stamp.revision, edge.created_on or stamp.observed, edge.created_actor or stamp.actor
        )

    def _keep(self, aspect: str, old: OpenEdge, edge: Edge, stamp: Stamp) -> OpenEdge:
        if same_attributes(old.edge, edge):
            return old
        self.unsaved_bytes += size_of(edge)
        if (old.edge.details, old.edge.flow) != (edge.details, edge.flow):
            self._end(aspect, old, stamp.revision)
            return OpenEdge(edge, stamp.revision, old.created_on, old.created_actor)
        # Many connectors stamp every edge anew on each run, which is no history worth keeping.
        self._drop(old)
        return OpenEdge(edge, old.since, old.created_on, old.created_actor)

    def _end(self, aspect: str, old: OpenEdge, revision: int) -> None:
        self._drop(old)
        if old.since < revision:
            self.ended.append((aspect, old, revision))
            self.unsaved_bytes += size_of(old.edge)

    def _drop(self, old: OpenEdge) -> None:
        if old.row is not None:
            self.dropped_rows.append(old.row)


def _sort_key(each: OpenEdge | Edge) -> tuple[str, ...]:
    return sort_key(each.edge if isinstance(each, OpenEdge) else each)


def stamp_of(revision: int, actor: str, system_metadata: Json | None) -> Stamp:
    observed = (system_metadata or {}).get("lastObserved")
    return Stamp(revision, known_time(observed) or revision // 1000, printable(actor))


def same_attributes(old: Edge, new: Edge) -> bool:
    """Whether two edges with one key agree. The creation stamp never changes, so it is not compared."""
    return (
        old.updated_on == new.updated_on
        and old.details == new.details
        and old.updated_actor == new.updated_actor
        and old.flow == new.flow
    )


@cache
def tracked_aspects(model: Model) -> frozenset[str]:
    """The aspects whose changes can alter the graph."""
    return frozenset(
        name
        for name, spec in model.aspects.items()
        if spec.is_key or name == STATUS or can_have_edges(model, name)
    )
