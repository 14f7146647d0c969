"""The port for what has happened to entities lately: sightings, usage and rewrites."""

from collections.abc import Collection
from typing import Protocol

from streams.model.metamodel.schema import Json
from streams.model.pipeline.rewrites import Rewrite


class Activity(Protocol):
    def seen_since(
        self, urns: Collection[str], since: int, edited: Collection[str], series: Collection[str]
    ) -> set[str]:
        """Finds the entities that were created, or that a producer sent anything of, from `since` (ms) on.

        It goes by `lastObserved`, of the kept versions and of the newest point in each of `series`. A derived
        value and a soft delete never count. A value that is marked as a person's, or is one of `edited` and
        names no run or pipeline, counts only once it has been sent again.
        """

    def points_around(
        self, urns: Collection[str], aspect: str, time: int, signs: Collection[str]
    ) -> dict[str, tuple[Json | None, Json | None]]:
        """Reads each entity's newest point from `time` on that has a sign, and its last before, if that has.

        A sign is a positive number or a list with an item, at any depth, in a field that `signs` names.
        """

    def rewritten(
        self, times: int, within: int, quiet: int, limit: int
    ) -> dict[tuple[str, str], list[Rewrite]]:
        """Reads the aspects whose last `times` versions, ten or more, are kept and under `within` µs old.

        It leaves out one that has not changed for `quiet` µs and for half as long as those took, and gives
        the `limit` that changed last. Each has up to twice `times` versions of that age, oldest first.
        """
