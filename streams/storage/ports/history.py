"""Ports for what has a past: versions of aspects, timeseries points, and runs."""

from collections.abc import Collection, Generator, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from streams.model.pipeline.records import Change, StoredAspect
from streams.model.pipeline.runs import Footprint, Run, Writer
from streams.model.pipeline.write_set import PointSlot
from streams.model.queries.timeseries import Point, PointScroll, Selection


class Versions(Protocol):
    """The kept versions of aspects."""

    def read_all(self, urn: str, aspects: Collection[str] | None = None) -> dict[str, list[StoredAspect]]:
        """Reads each aspect's kept versions, oldest first, ending with the current one."""

    def read_one(self, urn: str, aspect: str, version: int) -> StoredAspect | None:
        """Reads a version. 0 is the current one, and a negative version counts back from it."""

    def read_nearest(
        self, urns: Collection[str], aspects: Collection[str], revision: int
    ) -> dict[tuple[str, str], StoredAspect]:
        """Reads each URN's aspects: the last kept version written by that revision, or else the oldest."""

    def read_old(self, wanted: Collection[tuple[int, str, int]]) -> dict[tuple[int, str], StoredAspect]:
        """Reads replaced versions by entity id, aspect and number, at most one of each aspect."""

    def size_of_old(self, wanted: Collection[tuple[int, str, int]]) -> int:
        """Sums the bytes of the values that `read_old` would read."""

    def replaced_by(self, change: Change) -> StoredAspect | None:
        """Reads the value that the change replaced, if it is still kept."""

    def with_several_writers(self, urns: Collection[str], aspects: Collection[str]) -> list[tuple[str, str]]:
        """Finds the aspects that a person changed last, or whose versions name different pipelines."""

    def entities_after(self, after: int, limit: int) -> dict[int, str]:
        """Lists the next entities that have old versions, by id."""

    def expire(self, ids: list[int], keep: int, replaced_before: int, dry_run: bool) -> int:
        """Erases and counts the versions beyond the newest `keep` that were replaced before a revision."""


class PointFilter(Struct, frozen=True):
    """Each part that is given narrows the points. Times are inclusive."""

    aspect: str | None = None
    start: int | None = None
    end: int | None = None
    run: str | None = None


class Points(Protocol):
    """The points of timeseries aspects. A selection's `filter` is left to the caller."""

    def by_entity(
        self, selection: Selection, each: int | None, oldest_first: bool
    ) -> Generator[Point, None, None]:
        """Yields the points of one entity after another, at most `each` of each."""

    def candidates(
        self, selection: Selection, wanted: int, oldest_first: bool
    ) -> Generator[Point, None, None]:
        """Yields the points of one entity after another, but for some that cannot meet the filter.

        The first `wanted` that have a value which the filter asks for are found without reading the rest.
        """

    def newest_first(self, selection: Selection) -> Generator[Point, None, None]:
        """Yields the points of all the entities together."""

    def scroll(self, selection: Selection, count: int, scroll_id: str | None) -> PointScroll:
        """Reads the next page of all the entities' points, newest first. A wrong id is a `BadRequest`."""

    def count(self, urns: Sequence[str], chosen: PointFilter) -> dict[str, int]: ...
    def find(self, urns: Sequence[str], chosen: PointFilter, limit: int) -> list[PointSlot]: ...


class Runs(Protocol):
    """What each run wrote. `run` is a run id or a submission id."""

    def page(self, offset: int, limit: int, include_soft: bool) -> list[Run]:
        """Lists the runs that wrote something current, newest first."""

    def is_known(self, run: str) -> bool:
        """Whether the run changed anything. One of which nothing is kept is forgotten by `compact`."""

    def current_aspects(
        self, run: str, offset: int, limit: int, include_soft: bool
    ) -> list[tuple[str, str, StoredAspect]]:
        """Reads the current values that the run wrote, with URN and name, oldest entity first."""

    def entities(self, run: str, columns: bool, after: int, limit: int) -> dict[int, str]:
        """Lists the next existing entities that the run changed, by id: the columns, or else the others."""

    def compact(self, before: int, limit: int) -> int | None:
        """Forgets that a run changed an entity which holds no version or point of it any more.

        It looks at the oldest records, of about `limit` entities, that were last looked at before a revision.
        Returns by how many the records shrank, or None if there were none.
        """

    def footprints(self, run: str, urns_by_id: Mapping[int, str]) -> dict[str, Footprint]:
        """Says which of each entity's versions and points the run wrote, and which others did."""

    def first_other_writers(self, run: str, urns: Sequence[str]) -> dict[str, Writer]:
        """Finds the oldest kept write to each entity, or to one of its columns, that is not the run's."""
