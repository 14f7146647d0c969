"""An entity before and after an ingestion."""

from msgspec import Struct

from streams.model.pipeline.records import is_removed
from streams.model.queries.plan import ChangeKind, EntityChange


class Difference(Struct, frozen=True, gc=False):
    urn: str
    existed: bool
    exists: bool
    # The old and the new JSON of each aspect that differs. None is a missing one.
    aspects: dict[str, tuple[bytes | None, bytes | None]]
    # The timeseries that get a point.
    series: frozenset[str] = frozenset()

    @property
    def kind(self) -> ChangeKind:
        if self.existed != self.exists:
            return ChangeKind.CREATED if self.exists else ChangeKind.HARD_DELETED
        was, now = self._soft_deleted()
        if was == now:
            return ChangeKind.CHANGED
        return ChangeKind.SOFT_DELETED if now else ChangeKind.RESTORED

    @property
    def is_removal(self) -> bool:
        """Whether the entity was in use, and is deleted in either way."""
        was, now = self._soft_deleted()
        return self.existed and not was and (now or not self.exists)

    @property
    def is_deleted(self) -> bool | None:
        """Whether the entity ends up deleted in either way. None if the ingestion leaves that as it is."""
        if self.existed and self.exists and "status" not in self.aspects:
            return None
        return not self.exists or self._soft_deleted()[1]

    def as_change(self) -> EntityChange:
        return EntityChange(self.urn, self.kind, sorted({*self.aspects, *self.series}))

    def _soft_deleted(self) -> tuple[bool, bool]:
        before, after = self.aspects.get("status", (None, None))
        return is_removed(before), is_removed(after)
