"""Applies the retentions that users have set for timeseries points, past edges and process instances."""

from collections.abc import Iterator, Sequence
from functools import partial

from streams.model.pipeline.records import Origin
from streams.rules.entity_state import EntityState, for_each
from streams.rules.lifecycle.deletes import erase_entity
from streams.service.backend import Backend
from streams.service.lifecycle.expiry.steps import days_ago, until_done
from streams.service.pipeline.retentions import point_days
from streams.service.write import bulk_edits, outbox
from streams.service.write.transaction import Edit, commit
from streams.storage.ports.retention import Series
from streams.storage.ports.unit_of_work import UnitOfWork


def expire_points(backend: Backend) -> Iterator[int]:
    """Removes old points. The newest of each series stays, so no search document changes."""
    kept = point_days(backend)
    millis = {days: days_ago(backend, days) // 1000 for days in set(kept.values()) if days}
    cutoffs = {name: millis[days] for name, days in kept.items() if days}
    last = Series(0, "", 0, 0)
    while cutoffs and (page := backend.storage.run(partial(_series_after, last))):
        last = page[-1]
        due = {it: cutoffs[it.aspect] for it in page if it.aspect in cutoffs}
        due = {it: time for it, time in due.items() if it.oldest < min(time, it.newest)}
        yield from until_done(backend, partial(_remove_points, due)) if due else [0]


def expire_past_edges(backend: Backend) -> Iterator[int]:
    if days := backend.settings.retained_past_edge_days:
        before = days_ago(backend, days)
        yield from until_done(backend, lambda work, limit: work.retention.remove_past_edges(before, limit))


def expire_process_instances(backend: Backend) -> Iterator[int]:
    """Hard-deletes the runs of jobs that nothing has changed for that long."""
    if days := backend.settings.retained_process_instance_days:
        since, page = days_ago(backend, days), [""]
        while page := backend.storage.run(partial(_instances_after, page[-1], since)):
            outbox.wait_for_room(backend)
            yield commit(backend, Edit(page, partial(_erase_unchanged, page, since)))


def _series_after(last: Series, work: UnitOfWork) -> list[Series]:
    return work.retention.series_after(last.entity_id, last.aspect, bulk_edits.BATCH_ENTITIES)


def _remove_points(before: dict[Series, int], work: UnitOfWork, limit: int) -> int:
    return work.retention.remove_points(before, limit)


def _instances_after(after: str, since: int, work: UnitOfWork) -> list[str]:
    return work.retention.unchanged_entities("dataProcessInstance", since, after, bulk_edits.BATCH_ENTITIES)


def _erase_unchanged(urns: Sequence[str], since: int, _: UnitOfWork, state: EntityState) -> int:
    unchanged = [urn for urn in urns if state.writes.entities[urn].revision < since]
    for_each(unchanged, lambda urn: erase_entity(state, urn, Origin()))
    return len(state.writes.erased)
