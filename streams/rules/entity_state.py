"""The entities as one transaction sees them: each change is visible to the next, as if committed."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import product

from msgspec.structs import replace

from streams.model.curation import PARENT_IN
from streams.model.metamodel.registry import EntitySpec, Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import (
    NO_PROPOSAL,
    NO_RUN,
    Change,
    ChangeType,
    Origin,
    Proposal,
    StoredAspect,
    is_removed,
)
from streams.model.pipeline.write_set import LockedEntity, PointSlot, Reader, Slot, WriteSet
from streams.model.urns.identity import identify
from streams.model.urns.urn import COLUMN_PREFIX, entity_type_of
from streams.rules.proposals.system_metadata import Stamper

# Looking up an enum's member costs as much as a call.
_UPSERT = ChangeType.UPSERT
_NO_RUN = (NO_RUN, None)


@dataclass(frozen=True)
class Policy:
    """The settings that rules read."""

    max_message_bytes: int = 5 * 1024 * 1024
    keep_manual_lineage: bool = True
    merge_pipeline_lineage: bool = True
    max_aspect_bytes: int = 16 * 1024 * 1024
    keep_manual_edits: bool = True


class NeedsLocks(Exception):
    """Raised when a change reaches entities that are not locked. The write starts again with them."""

    def __init__(self, urns: Iterable[str]) -> None:
        self.urns = set(urns)


def for_each(urns: Iterable[str], work: Callable[[str], object]) -> None:
    """Calls `work` on each URN. It raises one `NeedsLocks` for all, so that the write restarts once."""
    unlocked: set[str] = set()
    for urn in urns:
        try:
            work(urn)
        except NeedsLocks as more:
            unlocked |= more.urns
    if unlocked:
        raise NeedsLocks(unlocked)


class EntityState:
    """What rules read and change. Reads fall through to the reader, and changes collect in `writes`."""

    def __init__(
        self, model: Model, policy: Policy, writes: WriteSet, reader: Reader, clock_micros: int
    ) -> None:
        self.model = model
        self.policy = policy
        self.writes = writes
        self.now = clock_micros // 1000
        self.clock = clock_micros
        self._reader = reader
        self._stamper = Stamper(self.now)

    # Reading

    def prefetch(self, slots: Iterable[Slot], points: Iterable[PointSlot] = ()) -> None:
        """Reads these aspects and timeseries points of locked entities, in one query for each kind."""
        writes = self.writes
        if wanted := {it for it in slots if writes.entities[it[0]].has_rows and it not in writes.aspects}:
            writes.aspects |= dict.fromkeys(wanted) | self._reader.locked_aspects(wanted)
        if points := {it for it in points if writes.entities[it[0]].has_rows and it not in writes.points}:
            writes.points |= dict.fromkeys(points) | self._reader.locked_points(points)

    def prefetch_unlocked(self, urns: Iterable[str], names: Sequence[str]) -> None:
        """Reads these aspects of those entities that are not locked, in one query."""
        aspects, locked = self.writes.aspects, self.writes.entities
        wanted = [it for it in urns if it not in locked and any((it, name) not in aspects for name in names)]
        found = self._reader.other_aspects(wanted, names) if wanted else {}
        for slot in product(wanted, names):
            aspects.setdefault(slot, found.get(slot))

    def aspect(self, urn: str, name: str) -> StoredAspect | None:
        """The current value of an aspect of any entity, locked or not."""
        aspects, slot = self.writes.aspects, (urn, name)
        if slot in aspects:
            return aspects[slot]
        entity = self.writes.entities.get(urn)
        if entity is None:
            self.prefetch_unlocked([urn], [name])
        elif entity.has_rows:
            # A rule that asks this of one entity will ask it of the others.
            self.prefetch((each, name) for each in self.writes.entities)
        return aspects.get(slot)

    def value(self, urn: str, name: str) -> Json:
        """The aspect's value, which is empty if it is absent."""
        stored = self.aspect(urn, name)
        return stored.value() if stored else {}

    def point(self, slot: PointSlot) -> StoredAspect | None:
        self.prefetch((), [slot])
        return self.writes.points.get(slot)

    def newest_points(self, urn: str, name: str, path: Sequence[str]) -> list[StoredAspect]:
        """Some points of a series, oldest first. The newest with each value of the field is among them."""
        writes = self.writes
        own = {slot: writes.points[slot] for slot in writes.written_points if slot[:2] == (urn, name)}
        stored = self._reader.newest_points(urn, name, path, own) if writes.entities[urn].has_rows else {}
        points = own | stored
        return [point for slot in sorted(points) if (point := points[slot])]

    def exists(self, urn: str) -> bool:
        """Whether the entity exists. A soft-deleted one does."""
        if entity := self.writes.entities.get(urn):
            return entity.present
        spec = self.model.find_entity(urn.split(":", 3)[2]) if urn.count(":") > 2 else None
        return spec is not None and self.aspect(urn, spec.key.name) is not None

    def columns_of(self, urn: str) -> list[str]:
        """The entity's columns that are entities themselves."""
        prefix, locked = f"{COLUMN_PREFIX}{urn},", self.writes.entities
        stored = [column for column in self._reader.columns_of(urn) if column not in locked]
        present = [each for each, it in locked.items() if it.present and each.startswith(prefix)]
        return sorted(stored + present)

    def is_erased(self, urn: str) -> bool:
        """Whether a locked entity was hard-deleted, and has not been written since."""
        entity = self.writes.entities[urn]
        return entity.revision > 0 and not (entity.present or entity.is_undone)

    def is_removed(self, urn: str) -> bool:
        """Whether the entity is soft-deleted."""
        stored = self.aspect(urn, "status")
        return stored is not None and is_removed(stored.json)

    def naming_as_sibling(self, urn: str) -> list[str]:
        """The other entities whose `siblings` name this one."""
        written = (each for each, name in self.writes.written if name == "siblings")
        return [
            each
            for each in sorted({*self._reader.naming_as_sibling(urn), *written} - {urn})
            if (stored := self.aspect(each, "siblings")) and urn in stored.value()["siblings"]
        ]

    def entities_about(self, urn: str) -> list[str]:
        """Assertions, incidents, contracts and products that may name a locked entity. Check their values."""
        return sorted({*self._reader.entities_about(urn), *self.writes.subjects.get(urn, ())})

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        """The entities with one of the URNs at a path of an aspect, before this transaction."""
        return self._reader.naming(aspect, path, urns)

    def children_of(self, urns: Sequence[str]) -> list[str]:
        """What lay directly under these domains, glossary nodes or documents before this transaction."""
        types = set(map(entity_type_of, urns))
        return [
            child
            for field in PARENT_IN.values()
            if field.parent_type in types
            for child in self.naming(field.aspect, field.path, urns)
        ]

    def awaiting(self, urn: str) -> set[str]:
        """The datasets to pair an erased one with, if it is created again."""
        noted = (sibling for erased, sibling in self.writes.awaited if erased == urn)
        return {*self._reader.awaiting(urn), *noted}

    def require_locks(self, urns: Iterable[str]) -> None:
        if unlocked := [urn for urn in urns if urn not in self.writes.entities]:
            raise NeedsLocks(unlocked)

    def next_revision(self, urn: str | None) -> int:
        entity = self.writes.entities.get(urn or "")
        return max(entity.revision + 1, self.clock) if entity else self.clock

    # Changing. Nothing is checked here: `rules.decide` has done that.

    def put(
        self,
        urn: str,
        name: str,
        json: bytes,
        given: Json,
        origin: Origin,
        proposal: Proposal = NO_PROPOSAL,
        is_default: bool = False,
    ) -> None:
        """Adds a version, or replaces one derived value by another. `given` is the sent system metadata."""
        entity, writes, slot = self._advance(urn), self.writes, (urn, name)
        previous = writes.aspects.get(slot) or (self.aspect(urn, name) if entity.has_rows else None)
        aspect, actor, revision, version = self.model.aspects[name], origin.actor, entity.revision, 1
        if previous is None:
            metadata = self._stamper.first(given, aspect, actor, revision // 1000)
        else:
            version = previous.version
            if not (is_default and previous.is_default):
                version += 1
                writes.retired.setdefault(slot, []).append(previous)
            metadata = self._stamper.version(given, aspect, actor, revision // 1000, version, previous)
        stored = StoredAspect(json, version, revision, actor, metadata, origin.submission, is_default)
        self._set(slot, stored, previous)
        self._log_change(urn, name, _UPSERT, origin, stored, previous, proposal)
        self._note_run(entity, stored)
        entity.present = True

    def put_point(
        self, slot: PointSlot, json: bytes, given: Json, origin: Origin, proposal: Proposal
    ) -> None:
        entity, aspect = self._advance(slot[0]), self.model.aspects[slot[1]]
        metadata = self._stamper.point(given, aspect, origin.actor, entity.revision // 1000)
        stored = StoredAspect(json, 0, entity.revision, origin.actor, metadata, origin.submission)
        self.writes.points[slot] = stored
        self.writes.written_points.add(slot)
        self._log_change(slot[0], slot[1], ChangeType.UPSERT, origin, stored, None, proposal)
        self._note_run(entity, stored)

    def see_again(self, urn: str, name: str, stored: StoredAspect, observed_at: int) -> None:
        """Notes that a write repeated the value, in `lastObserved`. The value keeps its run id."""
        if observed_at > (last_seen := stored.last_seen) or stored.is_default:
            metadata = stored.system_metadata | {"lastObserved": max(observed_at, last_seen)}
            self.writes.aspects[urn, name] = replace(stored, system_metadata=metadata, is_default=False)
            self.writes.seen_again.add((urn, name))

    def amend(self, urn: str, name: str, stored: StoredAspect) -> None:
        """Replaces what is recorded about the current value. It adds no version and no event."""
        self._set((urn, name), stored, stored)
        self._note_run(self.writes.entities[urn], stored)

    def restate(self, urn: str, name: str, origin: Origin, proposal: Proposal = NO_PROPOSAL) -> None:
        """Logs the stored value as a RESTATE change."""
        if stored := self.aspect(urn, name):
            self._advance(urn)
            self._log_change(urn, name, ChangeType.RESTATE, origin, stored, None, proposal)

    def reinstate(self, urn: str, name: str, logged: StoredAspect | None, origin: Origin) -> None:
        """Logs a change to the stored value, or to none, from one that is only in the change log."""
        stored = self.aspect(urn, name)
        self._advance(urn)
        # For a later restore, whose backup may have the undone versions.
        self._cut_history((urn, name), stored.version if stored else 0)
        self._set((urn, name), stored, stored)
        self._log_change(
            urn, name, _UPSERT if stored else ChangeType.DELETE, origin, stored, logged, NO_PROPOSAL
        )

    def restore(self, urn: str, name: str, old: StoredAspect, origin: Origin) -> None:
        """Makes an old version current again, and forgets those after it."""
        entity, previous = self._advance(urn), self.aspect(urn, name)
        restored = replace(
            old, revision=entity.revision, written_revision=old.written, rolled_back_by=origin.actor
        )
        self._cut_history((urn, name), old.version)
        self._set((urn, name), restored, previous)
        self._log_change(urn, name, ChangeType.UPSERT, origin, restored, previous, NO_PROPOSAL)

    def remove(self, urn: str, name: str, origin: Origin, proposal: Proposal = NO_PROPOSAL) -> None:
        """Deletes an aspect with all its versions."""
        if previous := self.aspect(urn, name):
            self._advance(urn)
            self._cut_history((urn, name), 0)
            self._set((urn, name), None, previous)
            self._log_change(urn, name, ChangeType.DELETE, origin, None, previous, proposal)

    def remove_points(self, urn: str, name: str, slots: Collection[PointSlot], origin: Origin) -> None:
        """Deletes points of one series, and logs that as one DELETE."""
        if slots:
            self._advance(urn)
            self.writes.points |= dict.fromkeys(slots)
            self.writes.written_points.update(slots)
            self._log_change(urn, name, ChangeType.DELETE, origin, None, None, NO_PROPOSAL)

    def erase(self, urn: str, origin: Origin, proposal: Proposal = NO_PROPOSAL) -> None:
        """Hard-deletes an entity: its values, history and points go, with one DELETE of its key."""
        self.require_locks([urn])
        spec, writes = identify(self.model, urn)[1], self.writes
        if key := self.aspect(urn, spec.key.name):
            entity = self._advance(urn)
            entity.present = entity.has_rows = entity.is_undone = False
            self._forget(urn, spec)
            writes.erased.add(urn)
            self._log_change(urn, spec.key.name, ChangeType.DELETE, origin, None, key, proposal)

    def _advance(self, urn: str) -> LockedEntity:
        """Gives a locked entity its next revision."""
        entity = self.writes.entities.get(urn)
        if entity is None:
            raise NeedsLocks([urn])
        entity.revision = self.clock if entity.revision < self.clock else entity.revision + 1
        entity.changed = True
        return entity

    def _set(self, slot: Slot, stored: StoredAspect | None, previous: StoredAspect | None) -> None:
        self.writes.aspects[slot] = stored
        self.writes.written.setdefault(slot, previous is not None)

    def _cut_history(self, slot: Slot, version: int) -> None:
        writes = self.writes
        writes.history_cuts[slot] = min(version, writes.history_cuts.get(slot, version))
        writes.retired[slot] = [it for it in writes.retired.get(slot, ()) if it.version < version]

    def _forget(self, urn: str, spec: EntitySpec) -> None:
        writes = self.writes
        for slot in ((urn, name) for name in spec.aspects):
            for known in (writes.aspects, writes.written, writes.retired):
                known.pop(slot, None)
            writes.seen_again.discard(slot)
        for point in [point for point in writes.points if point[0] == urn]:
            del writes.points[point]
            writes.written_points.discard(point)

    def _note_run(self, entity: LockedEntity, stored: StoredAspect) -> None:
        run = (stored.system_metadata["runId"], stored.submission)
        if run != _NO_RUN:
            self.writes.runs.setdefault(run, []).append(entity.id)

    def _log_change(
        self,
        urn: str,
        name: str,
        change_type: ChangeType,
        origin: Origin,
        stored: StoredAspect | None,
        previous: StoredAspect | None,
        proposal: Proposal,
    ) -> None:
        writes = self.writes
        writes.spend((len(stored.json) if stored else 0) + (len(previous.json) if previous else 0))
        writes.changes.append(
            Change(
                urn,
                identify(self.model, urn)[1].name,
                name,
                change_type,
                writes.entities[urn].revision,
                origin.actor,
                stored.json if stored else None,
                stored.system_metadata if stored else None,
                previous.json if previous else None,
                previous.system_metadata if previous else None,
                proposal.headers,
                proposal.key_payload,
                proposal.audit_header,
            )
        )
