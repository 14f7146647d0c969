"""Ports for the graph index."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from streams.model.queries.graph import EdgeFilter, EdgeScroll, Relationship, Side
from streams.model.queries.lineage import Direction, Selection, View
from streams.projections.graph.edge_owner import EdgeOwner, OpenEdge
from streams.projections.lineage.walks import Step


class Edges(Protocol):
    """The edges and deletions of the graph index, by the entity that owns them."""

    def lock(
        self, first_revisions: Mapping[str, Mapping[str, int]]
    ) -> tuple[list[EdgeOwner], list[EdgeOwner]]:
        """Locks owners in key order, and returns those that are new and the others.

        A new owner is stored with the revisions given. The others' change in `save_revisions`.
        """

    def find(self, urns: Iterable[str]) -> list[EdgeOwner]:
        """Reads owners with their revisions and open deletions, but no edges. An unknown one's id is 0."""

    def load(self, wanted: Sequence[tuple[EdgeOwner, Collection[str] | None]]) -> int:
        """Fills in the edges of each owner's aspects, or of all for None, and returns for how many owners.

        It stops before the owner that would pass `PAGE_BYTES`, by `size_of`. If that is the first, it counts
        as done, and its aspects are marked as unloaded.
        """

    def read_in_order(self, owner: EdgeOwner, aspect: str) -> Iterator[OpenEdge]:
        """Yields an aspect's stored edges by `sort_key`, a page at a time. It does not see later saves."""

    def save(self, owners: Sequence[EdgeOwner]) -> None:
        """Writes what changed in locked owners' edges and deletions, and marks them as saved."""

    def save_revisions(self, owners: Sequence[EdgeOwner]) -> None: ...
    def scan(self, after: str, limit: int, like: str | None) -> list[str]: ...

    def find_strays(self, after: str, limit: int, remove: bool) -> list[str]:
        """Finds the next URNs in edges and open deletions that have no owner, which only damage leaves."""


class DetailedStep(NamedTuple):
    step: Step
    relationship: Relationship


class Lineage(Protocol):
    """Hops along lineage. Hard-deleted nodes are left out, and a column shares its parent's state."""

    def hop(
        self, urns: Sequence[str], direction: Direction, view: View, selection: Selection | None = None
    ) -> list[Step]:
        """Steps along the lineage edges out of these nodes: all of them, or those to the selected neighbours.

        `First` gives every step to the first readable neighbours, by the code points of their `node_id`.
        It adds the steps along as many of the first manual edges, every step whose via node is not a
        query, and perhaps others.
        """

    def detailed_hop(
        self, urns: Sequence[str], direction: Direction, view: View, selection: Selection | None = None
    ) -> list[DetailedStep]:
        """Gives each step with its edge. A hidden node's edge names that node, and must not be shown."""

    def other_uses(self, urns: Sequence[str], view: View) -> list[Step]:
        """Steps from a column to an entity that reads it, and from a table to a column that reads it."""

    def column_readers(self, urns: Sequence[str], view: View, *, by_entity: bool) -> list[Step]:
        """Steps from each entity to what reads one of its columns, or to the entities that those are in."""

    def read_columns(self, urns: Sequence[str], view: View) -> list[Step]:
        """Steps from each entity to those of its columns that anything reads, each as its `node_id`."""

    def column_outputs(self, jobs: Sequence[str], view: View) -> list[Step]:
        """Steps from each job to the tables that its column lineage leads into."""

    def hard_deleted(self, urns: Sequence[str], view: View) -> set[int]:
        """Gives the indexes, in `urns`, of the nodes that are hard-deleted."""

    def is_mentioned(self, urn: str) -> bool:
        """Whether any edge has, or ever had, the URN at one end."""


class Referrer(NamedTuple):
    owner_id: int
    urn: str
    aspect: str
    relationship: str


class Relationships(Protocol):
    """The edges that hold now. One is hidden while either of its ends is hard-deleted."""

    def pages(
        self, urns: Sequence[str], side: Side, among: EdgeFilter, start: int, count: int
    ) -> list[list[Relationship]]:
        """Reads a page for each URN, by name and other end. One that two aspects assert comes once."""

    def totals(self, urns: Sequence[str], side: Side, among: EdgeFilter) -> list[int]:
        """Counts for each URN what all its pages hold. Unlike a page, this may read every edge."""

    def scroll(self, among: EdgeFilter, count: int, scroll_id: str | None) -> EdgeScroll: ...

    def referrers(self, urn: str, after: tuple[int, str], limit: int) -> list[Referrer]:
        """Lists other entities' aspects that assert an edge to or from the URN, in this very spelling.

        They come in the order of owner id and aspect, after that position. Deletions hide none.
        """

    def lineage_after(self, owner_id: int, count: int) -> tuple[list[Relationship], int | None]:
        """Reads the lineage edges of the next owners, deleted ends included, and the id to go on from."""
