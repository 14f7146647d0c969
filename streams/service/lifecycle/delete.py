"""Soft and hard deletes of entities, and deletes of aspects and timeseries points."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec import Struct, field

from streams.errors import BadRequest, Forbidden
from streams.model.metamodel.registry import EntitySpec
from streams.model.pipeline.records import Origin, Outcome, Status
from streams.model.pipeline.write_set import PointSlot
from streams.model.urns.identity import identify
from streams.projections.health.summaries import RUN_EVENT
from streams.rules.derived import health
from streams.rules.entity_state import EntityState, for_each
from streams.rules.lifecycle import deletes
from streams.service.backend import Backend
from streams.service.read.entities import existing_urns
from streams.service.write.bulk_edits import batches, commit_in_batches, reserve_columns
from streams.service.write.transaction import Edit, commit
from streams.storage.ports.history import PointFilter
from streams.storage.ports.unit_of_work import UnitOfWork

_BATCH_POINTS = 10_000


class Deletion(Struct):
    entities: list[str] = field(default_factory=list)  # those that changed
    missing: list[str] = field(default_factory=list)
    rows: int = 0  # aspects
    timeseries_rows: int = 0


def soft_delete(
    backend: Backend, urns: Iterable[str], origin: Origin, *, undo: bool = False, dry_run: bool = False
) -> Deletion:
    targets = _identified(backend, urns)
    for urn, entity in targets.items():
        if "status" not in entity.aspects:
            raise BadRequest(f"{urn} has only a hard delete, because a {entity.name} has no status aspect")
    return _each(backend, targets, lambda it, urn: deletes.set_removed(it, urn, not undo, origin), dry_run)


def hard_delete(backend: Backend, urns: Iterable[str], origin: Origin, *, dry_run: bool = False) -> Deletion:
    """Erases the entities and their columns. References to them stay, except in `siblings`.

    Raises `Forbidden` for a system user, and for a sibling or a subject outside the sender's limit.
    """
    present, done = _sorted_out(backend, _identified(backend, urns))
    done.entities = present
    for aspects, points in commit_in_batches(
        backend, present, lambda it: Edit(it, partial(_erase, it, origin)), dry_run
    ):
        done.rows += aspects
        done.timeseries_rows += points
    return done


def delete_aspect(
    backend: Backend,
    urns: Iterable[str],
    aspect: str | None,
    origin: Origin,
    *,
    start: int | None = None,
    end: int | None = None,
    dry_run: bool = False,
) -> Deletion:
    """Deletes an aspect's versions, or its points between two times, inclusive. None is all series."""
    targets = _identified(backend, urns)
    specs = [entity.aspect(aspect) for entity in targets.values() if aspect is not None]
    if start is not None and end is not None and start > end:
        raise BadRequest("the time range ends before it starts")
    if aspect is None or all(spec.is_timeseries for spec in specs):
        present, done = _sorted_out(backend, targets)
        for batch in batches(present):
            counts = erase_points(backend, batch, PointFilter(aspect, start, end), origin, dry_run)
            done.entities += counts
            done.timeseries_rows += sum(counts.values())
        return done
    if start is not None or end is not None:
        raise BadRequest(f"{aspect} is not a timeseries aspect, so it takes no time range")
    if specs[0].is_key:
        return hard_delete(backend, targets, origin, dry_run=dry_run)
    return _each(backend, targets, lambda it, urn: deletes.remove_aspect(it, urn, aspect, origin), dry_run)


def erase_points(
    backend: Backend, urns: Sequence[str], chosen: PointFilter, origin: Origin, dry_run: bool
) -> dict[str, int]:
    """Erases the chosen points, and counts them by entity."""
    with backend.storage.unit_of_work() as work:
        counts = work.points.count(urns, chosen)
    erase = Edit(urns, partial(_erase_points, urns, chosen, origin))
    while counts and not dry_run and commit(backend, erase) == _BATCH_POINTS:
        pass
    return counts


def _identified(backend: Backend, urns: Iterable[str]) -> dict[str, EntitySpec]:
    """Checks every URN, so that a bad one is refused before anything is deleted."""
    return dict(identify(backend.model, urn) for urn in urns)


def _sorted_out(backend: Backend, targets: dict[str, EntitySpec]) -> tuple[list[str], Deletion]:
    present = existing_urns(backend, targets)
    return [urn for urn in targets if urn in present], Deletion(
        missing=[it for it in targets if it not in present]
    )


def _each(
    backend: Backend,
    targets: dict[str, EntitySpec],
    change: Callable[[EntityState, str], Outcome],
    dry_run: bool,
) -> Deletion:
    """Changes one aspect of each entity."""
    present, done = _sorted_out(backend, targets)
    for changed in commit_in_batches(
        backend, present, lambda it: Edit(it, partial(_change_each, it, change)), dry_run
    ):
        done.entities += changed
    done.rows = len(done.entities)
    return done


def _change_each(
    urns: Sequence[str], change: Callable[[EntityState, str], Outcome], _: UnitOfWork, state: EntityState
) -> list[str]:
    changed = []

    def change_one(urn: str) -> None:
        outcome = change(state, urn)
        if outcome.refusal:
            raise outcome.refusal
        if outcome.status is Status.APPLIED:
            changed.append(urn)

    for_each(urns, change_one)
    return changed


def _erase(urns: Sequence[str], origin: Origin, work: UnitOfWork, state: EntityState) -> tuple[int, int]:
    """Erases entities, and counts the aspects and the points that go with them."""

    def erase(urn: str) -> None:
        if refusal := deletes.erase_entity(state, urn, origin).refusal:
            raise Forbidden(refusal.reason)

    reserve_columns(work, state, urns)
    for_each(urns, erase)
    erased = list(state.writes.erased)
    return work.aspects.count_of(erased), sum(work.points.count(erased, PointFilter()).values())


def _erase_points(
    urns: Sequence[str], chosen: PointFilter, origin: Origin, work: UnitOfWork, state: EntityState
) -> int:
    slots = work.points.find(urns, chosen, _BATCH_POINTS)
    series: dict[tuple[str, str], list[PointSlot]] = defaultdict(list)
    for slot in slots:
        series[slot[:2]].append(slot)
    for (urn, aspect), points in series.items():
        state.remove_points(urn, aspect, points, origin)
    assertions = [urn for urn, aspect in series if aspect == RUN_EVENT]
    for_each(assertions, lambda urn: health.follow_deleted_runs(state, urn, origin))
    return len(slots)
