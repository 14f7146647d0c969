"""Ports for entities and their current aspects."""

from collections.abc import Collection, Generator, Iterable, Sequence
from typing import NamedTuple, Protocol

from streams.model.pipeline.records import Entity, StoredAspect
from streams.model.pipeline.write_set import Reader, WriteSet


class Entities(Protocol):
    """Entities with their current aspects. A hard-deleted entity leaves a tombstone: a URN and a revision."""

    def lock(self, urns: Iterable[str]) -> tuple[WriteSet, Reader]:
        """Locks entities, new ones too, in URN order, so that writers queue and do not deadlock.

        Returns their empty write set, and a reader of what is stored, which spends the write set's bytes.
        Its `subjects` has those of the missing entities for which the reader's `entities_about` lists any.
        """

    def peek(self, urns: Iterable[str]) -> tuple[WriteSet, Reader]:
        """Gives what `lock` would, but locks and creates nothing. The write set must not be saved."""

    def save(self, writes: WriteSet, retained_versions: int) -> None:
        """Stores all of a write set, and keeps so many old versions of each aspect that it changed."""

    def read(
        self,
        urns: Iterable[str],
        aspects: Collection[str] | None = None,
        latest_points: bool = False,
        tombstones: bool = True,
    ) -> dict[str, Entity]:
        """Reads the named aspects, or all, at one moment. With `latest_points`, that takes a snapshot.

        An entity that was never written is left out. A hard-deleted one has no aspects, or without
        `tombstones` is left out too.
        """

    def presence(self, urns: Iterable[str]) -> dict[str, bool]:
        """Says of each entity that was ever written whether it exists. A soft-deleted one does."""

    def scan(self, after: str, limit: int, like: str | None) -> list[str]:
        """Lists the next URNs ever written, in byte order. `like` is a pattern with `%` and `_`."""

    def page_of_type(
        self, entity_type: str, start: int, count: int, patterns: Sequence[str] | None
    ) -> tuple[int, list[str]]:
        """Counts the entities of a type that a token's patterns cover, and lists one page of them."""

    def columns_of(self, urns: Sequence[str]) -> dict[str, list[str]]:
        """Lists the columns of each entity that are entities themselves."""

    def count_columns(self, urns: Sequence[str]) -> int:
        """Counts what `columns_of` would list."""

    def namesakes(self, urns: Iterable[str]) -> dict[str, str]:
        """Finds for each URN an entity whose URN differs only in letter case."""


class Aspects(Protocol):
    """Counts, sizes and times of current aspects, and the export of them all."""

    def count_of(self, urns: Collection[str]) -> int:
        """Counts the aspects of these entities."""

    def count_named(self, aspect: str, like: str, patterns: Sequence[str] | None) -> int:
        """Counts the entities that have the aspect, and whose URN matches `like` and a token's patterns."""

    def any_has(self, urns: Iterable[str], aspect: str) -> bool:
        """Whether one of these entities has the aspect."""

    def sizes(self, urns: Iterable[str], aspects: Iterable[str]) -> dict[str, int]:
        """Sums the bytes of each entity's values of these aspects, without reading them."""

    def last_seen(self, aspects: Iterable[tuple[str, str]]) -> dict[tuple[str, str], tuple[int, str]]:
        """Gives when each URN's aspect was last sent, changed or not, and who last changed it."""

    def last_changes(self, slots: Sequence[tuple[str, str, bool]], ignored_submission: str) -> list[int]:
        """Gives the revision of the last change, or 0, of each URN's aspect, or whole entity if flagged."""

    def entities_about(self, urns: Iterable[str]) -> dict[str, list[str]]:
        """Lists the assertions, incidents, contracts and products that name each URN, and perhaps more."""

    def mentioning(self, aspect: str, json: bytes, after: str, limit: int) -> list[str]:
        """Finds the next entities whose aspect holds this JSON text. It may scan them all.

        They are in the order of their URNs' code points, which a restore keeps.
        """

    def entities_with(
        self, aspects: Collection[str], after: int, limit: int, max_bytes: int
    ) -> dict[int, str]:
        """Lists the next entities that have one of the aspects, by id.

        The page ends with the entity whose values of those aspects take it past `max_bytes`.
        """


class Scope(NamedTuple):
    """What to export. An empty list selects all."""

    types: Sequence[str]
    platforms: Sequence[str]  # URNs


class Order(NamedTuple):
    first_types: Sequence[str]
    first_aspects: Sequence[str]  # in each entity
    last_aspects: Sequence[str]


class Row(NamedTuple):
    urn: str
    entity_type: str
    aspect: str
    stored: StoredAspect


class Export(Protocol):
    """Every current aspect and timeseries point."""

    def count(self, scope: Scope) -> int: ...

    def stream(self, scope: Scope, order: Order) -> Generator[Row, None, None]:
        """Yields one row at a time. Close it before the unit of work ends, which it must if rows are left."""
