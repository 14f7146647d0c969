"""The port for what has happened lately to many entities. Each method takes one query."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from streams.model.pipeline.records import StoredAspect
from streams.projections.diagnosis.evidence import Deletion, HeldEdge, Reading, Run


class Recent(Protocol):
    """`since` is a revision. `patterns` are a token's, and None is no limit."""

    def edges_into(self, urns: Sequence[str], since: int, patterns: Sequence[str] | None) -> list[HeldEdge]:
        """Reads the lineage edges into these entities that have held at any time since, in a fixed order.

        An upstream outside the patterns is `HIDDEN`. One that was hard-deleted all the while is left out,
        and so is a job that was soft-deleted.
        """

    def column_edges_of(
        self, owners: Sequence[str], since: int, limit: int, only_lineage: bool = False
    ) -> list[HeldEdge]:
        """Reads the edges to columns that these entities have asserted at any time since, by `node_id`.

        Those from a whole entity, such as a job's input columns, are not lineage.
        """

    def deletions(self, urns: Sequence[str], since: int) -> list[Deletion]:
        """Reads the deletions that have held at any time since."""

    def ids(self, urns: Sequence[str]) -> dict[int, str]:
        """Lists the entities that exist, by id."""

    def aspects(
        self, ids: Collection[int], valued: Sequence[str], watched: Sequence[str], since: int
    ) -> list[tuple[int, str, str | None]]:
        """Gives the `valued` aspects with their JSON, and the `watched` that have been replaced since."""

    def versions(
        self, slots: Collection[tuple[str, str]], since: int, valued: Collection[str]
    ) -> dict[tuple[str, str], list[StoredAspect]]:
        """Reads the kept versions of each URN's aspect that have held since, oldest first.

        Only the `valued` aspects come with their JSON. Another is left out if it has never been replaced.
        """

    def readings(
        self, urns_by_id: Mapping[int, str], aspect: str, field: str, each: int, partitions: bool
    ) -> dict[str, list[Reading]]:
        """Reads a field that is a whole number from each entity's newest points, newest first.

        A negative one counts as absent, and without `partitions` so does that of a single partition.
        """

    def runs(self, urns: Sequence[str], each: int, patterns: Sequence[str] | None) -> dict[str, list[Run]]:
        """Reads the last stored runs that name each URN as their template, the last first.

        A run that has no event has the time 0.
        """

    def with_active_incidents(self) -> list[str]:
        """Lists every entity that has an active incident."""
