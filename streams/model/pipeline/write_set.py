"""The write set: what one transaction has read and changed. The rules fill it in; the store saves it."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from msgspec import Struct

from streams.errors import Refusal
from streams.model.pipeline.hooks import Hook
from streams.model.pipeline.records import Change, Origin, Proposal, StoredAspect

# A URN and an aspect's name.
Slot: TypeAlias = tuple[str, str]
# A URN, a timeseries aspect's name, the point's time, and a digest of what else identifies it.
PointSlot: TypeAlias = tuple[str, str, int, str]


class OverBudget(Exception):
    """The transaction would hold too many bytes of values. Small proposals can touch large aspects."""


class LockedEntity(Struct, gc=False, array_like=True, omit_defaults=True):
    """An entity's locked row. The journal stores its fields by position, so add one only at the end."""

    id: int
    revision: int
    present: bool
    # False once it is known that the tables hold nothing of this entity that still counts.
    has_rows: bool
    changed: bool = False
    # While it is not present: a restore undid its creation, and nobody deleted it.
    is_undone: bool = False


class RefusedSideEffect(Struct, frozen=True):
    """A write that a rule wanted to make because of another, which stands without it."""

    proposal: Proposal
    origin: Origin
    refusal: Refusal
    # The entity's revision then.
    revision: int


@dataclass
class WriteSet:
    entities: dict[str, LockedEntity]
    # How many more bytes of values may be read, or logged as changes.
    bytes_left: int = sys.maxsize
    # The current values as far as they have been read or written; None is a missing one.
    aspects: dict[Slot, StoredAspect | None] = field(default_factory=dict)
    points: dict[PointSlot, StoredAspect | None] = field(default_factory=dict)

    # Each slot whose value was set or removed, and whether it had a row before.
    written: dict[Slot, bool] = field(default_factory=dict)
    written_points: set[PointSlot] = field(default_factory=set)
    seen_again: set[Slot] = field(default_factory=set)
    # Versions that were replaced, oldest first.
    retired: dict[Slot, list[StoredAspect]] = field(default_factory=dict)
    # Stored history from this version on is dropped, before `retired` is added to it.
    history_cuts: dict[Slot, int] = field(default_factory=dict)
    # Hard deletes, which take effect before everything else.
    erased: set[str] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)
    # For each run and submission, the entity of each change that it made.
    runs: dict[tuple[str, str | None], list[int]] = field(default_factory=dict)
    # Entities whose browse path was derived without a look at their containers, and containers that are back.
    outdated_paths: set[str] = field(default_factory=set)
    # An erased dataset, and a dataset to pair it with if it is created again.
    awaited: set[tuple[str, str]] = field(default_factory=set)
    refused: list[RefusedSideEffect] = field(default_factory=list)
    # Those that were caused, moved on or ended.
    hooks: list[Hook] = field(default_factory=list)
    # Has every missing entity that an assertion, an incident or a product may name, so that creating another
    # costs no query. With each are those that this transaction has changed. It is not saved.
    subjects: dict[str, set[str]] = field(default_factory=dict)

    def spend(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise OverBudget


class Reader(Protocol):
    """Reads committed state for the rules, inside the transaction of a write."""

    def locked_aspects(self, slots: Collection[Slot]) -> dict[Slot, StoredAspect]: ...

    def locked_points(self, slots: Collection[PointSlot]) -> dict[PointSlot, StoredAspect]: ...

    def newest_points(
        self, urn: str, name: str, path: Sequence[str], left_out: Collection[PointSlot]
    ) -> dict[PointSlot, StoredAspect]:
        """Reads of a locked entity's series the newest point with each value of a field."""

    def entities_about(self, urn: str) -> list[str]:
        """Lists the assertions, incidents, contracts and products that name an entity, and perhaps more."""

    def other_aspects(self, urns: Sequence[str], names: Sequence[str]) -> dict[Slot, StoredAspect]:
        """Reads these aspects of entities that are not locked, as of one moment."""

    def columns_of(self, urn: str) -> list[str]: ...

    def naming_as_sibling(self, urn: str) -> list[str]: ...

    def awaiting(self, urn: str) -> list[str]: ...

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        """Lists the entities that have one of the URNs at a path of an aspect, through any array.

        It uses an index, so the path must be that of a product's assets, a version's set, or a parent.
        """
