"""A snapshot of the store with the writes of a plan laid over it, as if each batch had been committed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from streams.model.pipeline.records import ChangeType, StoredAspect
from streams.model.pipeline.write_set import LockedEntity, PointSlot, Reader, Slot, WriteSet
from streams.model.queries.plan import over_limit
from streams.model.urns.columns import entity_of
from streams.model.urns.urn import COLUMN_PREFIX
from streams.projections.plan.differences import Difference
from streams.service.plan.reading import trimmed
from streams.storage.ports.unit_of_work import UnitOfWork

_ERASED_A_READ = 100


class Overlay:
    """An entity that the caller may not read is missing from it, so that no rule can tell of one."""

    def __init__(self, work: UnitOfWork, can_read: Callable[[str], bool], max_bytes: int) -> None:
        self._work, self.can_read, self._max_bytes = work, can_read, max_bytes
        self._bytes = 0
        self._existed: dict[str, bool] = {}
        # The snapshot's value of each aspect that has been changed.
        self._before: dict[str, dict[str, bytes | None]] = defaultdict(dict)

        # A hash of the snapshot's value of each point that has been read.
        self.points_before: dict[PointSlot, int] = {}

        self.entities: dict[str, LockedEntity] = {}
        self.aspects: dict[str, dict[str, StoredAspect | None]] = {}
        self.points: dict[str, dict[PointSlot, StoredAspect]] = {}
        self.erased: set[str] = set()
        # What the store's indexes would find for a URN.
        self.columns: dict[str, set[str]] = defaultdict(set)
        self.siblings: dict[str, set[str]] = defaultdict(set)
        self.awaited: dict[str, set[str]] = defaultdict(set)
        self.subjects: dict[str, set[str]] = defaultdict(set)

    def open(self, urns: Collection[str]) -> tuple[WriteSet, Reader]:
        """Gives what locking these entities would."""
        writes, stored = self._work.entities.peek(filter(self.can_read, urns))
        in_store = {urn for urn, it in writes.entities.items() if it.present} - self.erased
        for urn in urns:
            if known := self.entities.get(urn):
                writes.entities[urn] = replace(known, has_rows=known.present, changed=False)
            else:
                writes.entities.setdefault(urn, LockedEntity(0, 0, present=False, has_rows=False))
                self._existed[urn] = urn in in_store
            if urn in self.subjects:
                writes.subjects[urn] = set()
        return writes, _OverlayReader(self, stored, in_store)

    def save(self, writes: WriteSet) -> None:
        self.entities |= {urn: entity for urn, entity in writes.entities.items() if entity.changed}
        for urn in writes.erased:
            self.erased.add(urn)
            self.aspects.pop(urn, None)
            self.points.pop(urn, None)
        for change in writes.changes:
            is_first = change.aspect not in (before := self._before[change.urn])
            if is_first and change.change_type is not ChangeType.RESTATE:
                before[change.aspect] = change.previous_json
                self._bytes += len(change.previous_json or b"")
        # A stored value that is only sent again is not held, and most are such.
        seen_again = [(urn, name) for urn, name in writes.seen_again if name in self.aspects.get(urn, ())]
        for slot in (*writes.written, *seen_again):
            self._set(*slot, writes.aspects[slot])
        for point in writes.written_points:
            if stored := writes.points[point]:
                self.points.setdefault(point[0], {})[point] = _held(stored)
                self._bytes += len(stored.json)
        for erased, sibling in writes.awaited:
            self.awaited[erased].add(sibling)
        for subject, about in writes.subjects.items():
            self.subjects[subject] |= about
        self._check_size()

    def differences(self) -> Iterator[Difference]:
        """Compares each entity with the snapshot. A value that changes and changes back is no difference."""
        self._read_erased()
        for urn in filter(self.can_read, sorted(self.entities)):
            before, after, aspects = self._before[urn], self.aspects.get(urn, {}), {}
            for name in before.keys() | (after if urn in self.erased else ()):
                old, new = before.get(name), stored.json if (stored := after.get(name)) else None
                if old != new:
                    aspects[name] = old, new
            points = self.points.get(urn, {}).items()
            series = frozenset(at[1] for at, it in points if hash(it.json) != self.points_before.get(at))
            if aspects or series:
                yield Difference(urn, self._existed[urn], self.entities[urn].present, aspects, series)

    def _set(self, urn: str, name: str, stored: StoredAspect | None) -> None:
        values = self.aspects.setdefault(urn, {})
        replaced, values[name] = values.get(name), stored and _held(stored)
        self._bytes += (len(stored.json) if stored else 0) - (len(replaced.json) if replaced else 0)
        if urn.startswith(COLUMN_PREFIX):
            self.columns[entity_of(urn)].add(urn)
        if stored and name == "siblings":
            for sibling in stored.value()["siblings"]:
                self.siblings[sibling].add(urn)

    def _read_erased(self) -> None:
        """Reads what the hard-deleted entities had, of which the rules need only the key."""
        erased = sorted(filter(self.can_read, self.erased))
        self._before.update({urn: {} for urn in erased})
        for start in range(0, len(erased), _ERASED_A_READ):
            for urn, entity in self._work.entities.read(erased[start : start + _ERASED_A_READ]).items():
                self._before[urn] = {name: stored.json for name, stored in entity.aspects.items()}
                self._bytes += sum(len(stored.json) for stored in entity.aspects.values())
            self._check_size()

    def _check_size(self) -> None:
        if self._bytes > self._max_bytes:
            raise over_limit("bytes of old and new values", self._max_bytes)


def _held(stored: StoredAspect) -> StoredAspect:
    return replace(stored, json=trimmed(stored.json))


class _OverlayReader:
    """Answers from the overlay, and from the snapshot where that has nothing."""

    def __init__(self, overlay: Overlay, stored: Reader, in_store: Collection[str]) -> None:
        self._overlay, self._stored, self._in_store = overlay, stored, in_store

    def locked_aspects(self, slots: Collection[Slot]) -> dict[Slot, StoredAspect]:
        aspects = self._overlay.aspects
        own = {slot: aspects[slot[0]][slot[1]] for slot in slots if slot[1] in aspects.get(slot[0], ())}
        rest = [slot for slot in slots if slot not in own and slot[0] in self._in_store]
        return {slot: it for slot, it in own.items() if it} | (
            self._stored.locked_aspects(rest) if rest else {}
        )

    def locked_points(self, slots: Collection[PointSlot]) -> dict[PointSlot, StoredAspect]:
        points = self._overlay.points
        own = {slot: points[slot[0]][slot] for slot in slots if slot in points.get(slot[0], ())}
        rest = [slot for slot in slots if slot not in own and slot[0] in self._in_store]
        stored = self._stored.locked_points(rest) if rest else {}
        self._overlay.points_before |= {slot: hash(it.json) for slot, it in stored.items()}
        return own | stored

    def newest_points(
        self, urn: str, name: str, path: Sequence[str], left_out: Collection[PointSlot]
    ) -> dict[PointSlot, StoredAspect]:
        points = self._overlay.points.get(urn, {})
        own = {slot: it for slot, it in points.items() if slot[1] == name and slot not in left_out}
        if urn not in self._in_store:
            return own
        return own | self._stored.newest_points(urn, name, path, [*left_out, *own])

    def other_aspects(self, urns: Sequence[str], names: Sequence[str]) -> dict[Slot, StoredAspect]:
        overlay = self._overlay
        own = {
            (urn, name): it
            for urn in urns
            for name, it in overlay.aspects.get(urn, {}).items()
            if name in names
        }
        rest = [urn for urn in urns if urn not in overlay.erased and overlay.can_read(urn)]
        stored = self._stored.other_aspects(rest, names) if rest else {}
        return {slot: it for slot, it in (stored | own).items() if it}

    def entities_about(self, urn: str) -> list[str]:
        return self._both(urn, self._stored.entities_about, self._overlay.subjects)

    def columns_of(self, urn: str) -> list[str]:
        known, columns = (
            self._overlay.entities,
            self._both(urn, self._stored.columns_of, self._overlay.columns),
        )
        return [each for each in columns if each not in known or known[each].present]

    def naming_as_sibling(self, urn: str) -> list[str]:
        return self._both(urn, self._stored.naming_as_sibling, self._overlay.siblings)

    def awaiting(self, urn: str) -> list[str]:
        return self._both(urn, self._stored.awaiting, self._overlay.awaited)

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        """Only people's edits ask this, and no proposal does."""
        return self._readable(self._stored.naming(aspect, path, urns))

    def _both(self, urn: str, stored: Callable[[str], list[str]], own: dict[str, set[str]]) -> list[str]:
        return self._readable({*(stored(urn) if self._overlay.can_read(urn) else ()), *own.get(urn, ())})

    def _readable(self, urns: Iterable[str]) -> list[str]:
        return sorted(filter(self._overlay.can_read, urns))
