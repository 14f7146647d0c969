"""Ports for the data that users may set a retention for, and for what is left of erased entities."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol


class Series(NamedTuple):
    """One entity's points of one aspect, with the times of the first and the last."""

    entity_id: int
    aspect: str
    oldest: int
    newest: int


class Size(NamedTuple):
    kind: str
    rows: int  # an estimate
    bytes: int


class Retention(Protocol):
    """Each removal is bounded by its `limit`, and passes over what another unit of work has locked."""

    def series_after(self, entity_id: int, aspect: str, limit: int) -> list[Series]:
        """Lists the next series, in the order of entity id and aspect."""

    def remove_points(self, before: Mapping[Series, int], limit: int) -> int:
        """Removes and counts each series' points from before its time. Its newest point always stays."""

    def remove_past_edges(self, before: int, limit: int) -> int:
        """Removes and counts the edges and deletions whose interval ended before a revision."""

    def past_edges_removed_through(self) -> int:
        """Gives the revision from which the graph's past is still whole, which is 0 if it all is."""

    def unchanged_entities(self, entity_type: str, since: int, after: str, limit: int) -> list[str]:
        """Lists the next existing entities of a type whose revision is below `since`, in URN order."""

    def sizes(self) -> list[Size]:
        """Measures each kind of stored data, with its indexes, without reading it."""


class Tombstone(NamedTuple):
    id: int
    urn: str
    revision: int


class Tombstones(Protocol):
    """What a hard delete leaves: the entity's URN and revision, and its deletion in the graph."""

    def before(self, revision: int, after_id: int, limit: int) -> list[Tombstone]:
        """Lists, by id, the next ones from before a revision."""

    def unneeded(self, tombstones: Sequence[Tombstone]) -> list[Tombstone]:
        """Picks those that no edge, past lineage or open failure of the graph role involves.

        An edge of one of the entity's columns counts too, so it may scan all edges.
        """

    def remove(self, tombstones: Sequence[Tombstone]) -> int:
        """Removes and counts them, except any that is locked or has changed.

        `Aspects.last_changes` then takes every unknown entity to have changed as late as these.
        """
