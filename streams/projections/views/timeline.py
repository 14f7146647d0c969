"""Turns an entity's stored versions into DataHub's timeline, and into a history for people to read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeAlias

from msgspec import Struct

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import StoredAspect
from streams.projections.events.differs import events_between
from streams.projections.events.records import Category, Event, Level
from streams.projections.views.differences import Difference, differences, json_patch

# Each aspect's stored versions, the current one included, in any order.
Versions: TypeAlias = Mapping[str, Sequence[StoredAspect]]


class TimelineEvent(Struct, frozen=True, rename="camel", omit_defaults=True):
    entity_urn: str
    category: str
    operation: str
    parameters: Json
    sem_ver_change: str
    description: str
    audit_stamp: Json
    modifier: str | None = None


class Transaction(Struct, frozen=True, rename="camel", omit_defaults=True):
    """The changes of one millisecond."""

    timestamp: int
    actor: str
    sem_ver: str
    sem_ver_change: str
    version_stamp: str
    change_events: list[TimelineEvent]
    raw_diff: list[Json] | None = None


class Version(Struct, frozen=True):
    aspect: str
    version: int
    time: int
    actor: str
    run_id: str
    current: bool
    # The version before it is no longer kept, so there is nothing to compare it with.
    earlier_pruned: bool
    summary: list[str]
    differences: list[Difference]
    value: Json
    # A rule made it. The actor and the run are those of the write that caused that.
    derived: bool
    # The time and the actor of the rollback that put it in place.
    rollback: Json | None


class _Step(Struct, frozen=True):
    aspect: str
    stored: StoredAspect
    previous: StoredAspect | None
    current: bool

    @property
    def earlier_pruned(self) -> bool:
        return self.previous is None and self.stored.version > 1

    def values(self) -> tuple[Json, Json]:
        return self.previous.value() if self.previous else {}, self.stored.value()


def transactions(
    model: Model, urn: str, versions: Versions, categories: Collection[Category], window: range, raw: bool
) -> list[Transaction]:
    """DataHub's timeline, oldest first. Semantic versions count from the first change in the window."""
    found: list[Transaction] = []
    stamp: dict[str, int] = {}
    number: tuple[int, int, int] | None = None
    for time, group in groupby(_steps(versions), lambda step: step.stored.written // 1000):
        steps = list(group)
        stamp |= {step.aspect: 0 if step.current else step.stored.version for step in steps}
        if time not in window:
            continue
        changes = [(step, events) for step in steps if (events := _events(model, urn, step, categories))]
        if not changes:
            continue
        level = max((event.level for _, events in changes for event in events), key=list(Level).index)
        number = _raised(number, level)
        found.append(
            Transaction(
                timestamp=time,
                actor=changes[-1][0].stored.actor,
                sem_ver="{}.{}.{}-computed".format(*number),
                sem_ver_change=level,
                version_stamp=";".join(f"{aspect}:{version}" for aspect, version in sorted(stamp.items())),
                change_events=[_dated(event, step.stored) for step, events in changes for event in events],
                raw_diff=[op for step, _ in changes for op in json_patch(*step.values())] if raw else None,
            )
        )
    return found


def history(model: Model, urn: str, versions: Versions, limit: int | None = None) -> list[Version]:
    """Each stored version with its differences from the one before, newest first."""
    return [_version(model, urn, step) for step in _steps(versions)[::-1][:limit]]


def _steps(versions: Versions) -> list[_Step]:
    steps = (step for aspect, stored in versions.items() for step in _steps_of(aspect, stored))
    return sorted(steps, key=lambda step: step.stored.written)


def _steps_of(aspect: str, versions: Sequence[StoredAspect]) -> Iterator[_Step]:
    ordered = sorted(versions, key=lambda stored: stored.version)
    for previous, stored in zip([None, *ordered], ordered, strict=False):
        yield _Step(aspect, stored, previous, stored is ordered[-1])


def _events(model: Model, urn: str, step: _Step, categories: Collection[Category]) -> list[Event]:
    events = events_between(model, urn, step.aspect, *step.values())
    return [event for event in events if event.category in categories]


def _raised(number: tuple[int, int, int] | None, level: Level) -> tuple[int, int, int]:
    if number is None:
        return 0, 0, 0
    major, minor, patch = number
    if level is Level.MAJOR:
        return major + 1, 0, 0
    return (major, minor + 1, 0) if level is Level.MINOR else (major, minor, patch + 1)


def _dated(event: Event, stored: StoredAspect) -> TimelineEvent:
    return TimelineEvent(
        entity_urn=event.urn,
        category=event.category,
        operation=event.operation,
        parameters=event.parameters or {},
        sem_ver_change=event.level,
        description=event.description,
        audit_stamp=stored.audit_stamp(),
        modifier=event.modifier,
    )


def _version(model: Model, urn: str, step: _Step) -> Version:
    stored = step.stored
    before, after = step.values()
    if step.earlier_pruned:
        before = after
    return Version(
        aspect=step.aspect,
        version=stored.version,
        time=stored.written // 1000,
        actor=stored.actor,
        run_id=stored.run_id,
        current=step.current,
        earlier_pruned=step.earlier_pruned,
        summary=[event.description for event in events_between(model, urn, step.aspect, before, after)],
        differences=differences(before, after),
        value=after,
        derived=stored.is_default,
        rollback={"time": stored.changed_at, "actor": by} if (by := stored.rolled_back_by) else None,
    )
