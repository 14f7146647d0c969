"""Rolls back a run or a submission, a bounded batch of entities at a time."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct, field

from streams.errors import BadRequest
from streams.model.pipeline.records import NO_RUN, Origin
from streams.model.pipeline.runs import RunAspect
from streams.model.text import printable
from streams.model.urns.identity import identify
from streams.projections.search.fields import PROPERTY_PREFIX
from streams.rules.entity_state import EntityState
from streams.rules.lifecycle.apply_rollback import Undo
from streams.rules.lifecycle.rollback_plans import Mode, Plan, plan_rollback
from streams.service.backend import Backend
from streams.service.lifecycle.delete import erase_points
from streams.service.lifecycle.runs import run_aspect
from streams.service.write import bulk_edits, hooks
from streams.service.write.transaction import Edit
from streams.storage.ports.history import PointFilter
from streams.storage.ports.unit_of_work import UnitOfWork

__all__ = ["Mode", "Rollback", "rollback"]

_LISTED_ASPECTS = 100
_LISTED_ENTITIES = 100_000


class Rollback(Struct):
    aspects_reverted: int = 0
    entities_affected: int = 0
    entities_deleted: int = 0  # erased or soft-deleted
    timeseries_rows: int = 0
    aspects_unrecoverable: int = 0
    # Other runs' aspects that went with a deleted entity, and those entities.
    aspects_affected: int = 0
    unsafe_entities_count: int = 0
    unsafe_entities: list[str] = field(default_factory=list)
    rows: list[RunAspect] = field(default_factory=list)  # the first of the reverted aspects

    def count(self, urn: str, plan: Plan, points: int) -> None:
        reverted = len(plan.reverts) + len(plan.deleted_with_entity)
        self.aspects_reverted += reverted
        self.entities_affected += bool(reverted or points)
        self.entities_deleted += plan.erase or plan.soft_delete
        self.timeseries_rows += points
        self.aspects_unrecoverable += plan.unrecoverable
        if plan.others_affected:
            self.aspects_affected += plan.others_affected
            self.unsafe_entities_count += 1
            if len(self.unsafe_entities) < _LISTED_ENTITIES:
                self.unsafe_entities.append(urn)


class _Undone(Struct):
    plans: dict[str, Plan]
    points: dict[str, int]
    rows: list[RunAspect]


def rollback(
    backend: Backend, run_id: str, origin: Origin, *, dry_run: bool = False, mode: Mode = Mode.EXACT
) -> Rollback:
    """Undoes a run, except what a later one has changed. After an interruption, call it again."""
    if run_id in (NO_RUN, ""):
        raise BadRequest(f"{NO_RUN} cannot be rolled back: every writer without a run id shares it")
    run_id, done = printable(run_id), Rollback()

    def undoing(urns: Sequence[str]) -> Edit[_Undone]:
        return Edit(urns, partial(_undo, run_id, urns, mode, origin, _LISTED_ASPECTS - len(done.rows)))

    if not dry_run:
        hooks.end_those_of_run(backend, run_id)
    for page in _changed_entities(backend, run_id):
        for undone in bulk_edits.commit_in_batches(backend, page, undoing, dry_run):
            if with_points := [
                urn for urn, plan in undone.plans.items() if undone.points[urn] and not plan.erase
            ]:
                erase_points(backend, with_points, PointFilter(run=run_id), origin, dry_run)
            done.rows += undone.rows
            for urn, plan in undone.plans.items():
                done.count(urn, plan, undone.points[urn])
    return done


def _changed_entities(backend: Backend, run_id: str) -> Iterator[list[str]]:
    """Yields pages of the entities that the run changed, with columns before their parents.

    Structured properties come last. The hook of an erased one would write to the run's other entities, which
    would then be kept.
    """
    properties: list[str] = []
    for columns in (True, False):
        after = 0
        while True:
            with backend.storage.unit_of_work() as work:
                page = work.runs.entities(run_id, columns, after, bulk_edits.PAGE)
            if not page:
                break
            properties += (urn for urn in page.values() if urn.startswith(PROPERTY_PREFIX))
            yield [urn for urn in page.values() if not urn.startswith(PROPERTY_PREFIX)]
            after = max(page)
    yield properties


def _undo(
    run_id: str,
    urns: Sequence[str],
    mode: Mode,
    origin: Origin,
    listed: int,
    work: UnitOfWork,
    state: EntityState,
) -> _Undone:
    model, ids = state.model, {urn: state.writes.entities[urn].id for urn in urns}
    footprints = work.runs.footprints(run_id, {entity_id: urn for urn, entity_id in ids.items()})
    plans = {
        urn: plan_rollback(identify(model, urn)[1], footprint, mode, state.is_removed(urn))
        for urn, footprint in footprints.items()
    }
    with_columns = [urn for urn, plan in plans.items() if plan.erase or "schemaMetadata" in plan.reverts]
    bulk_edits.reserve_columns(work, state, with_columns)
    first = [
        (urn, name) for urn, plan in plans.items() for name in (*plan.deleted_with_entity, *plan.reverts)
    ][:listed]
    reverts = [(urn, *revert) for urn, plan in plans.items() for revert in plan.reverts.items()]
    state.prefetch([*first, *((urn, name) for urn, name, _ in reverts)])
    rows = [run_aspect(model, run_id, *slot, stored) for slot in first if (stored := state.aspect(*slot))]

    wanted = [(ids[urn], name, version) for urn, name, version in reverts if version]
    state.writes.spend(work.versions.size_of_old(wanted))
    old = work.versions.read_old(wanted)
    earlier = {(urn, name): old[ids[urn], name] for urn, name, version in reverts if version}
    next_writers = work.runs.first_other_writers(
        run_id, [urn for urn, plan in plans.items() if plan.change_creator]
    )
    Undo(state, run_id, origin).carry_out(plans, earlier, next_writers)
    return _Undone(plans, {urn: footprint.points for urn, footprint in footprints.items()}, rows)
