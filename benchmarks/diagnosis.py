"""`diagnose` over 1,000 upstreams with a fortnight's past, against the plain walk of the same lineage."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.rig import Rig, RunDoesNotCount, query
from streams.model.queries.diagnosis import DAY, HOUR, DiagnosisQuery, Kind
from streams.model.queries.lineage import Direction, LineageQuery
from streams.service.backend import Backend
from streams.service.diagnosis.diagnose import diagnose
from streams.service.lineage.walks import walk
from tests.support.aspects import column, owners, schema
from tests.support.diagnosis import job_run, profile, store_at, update
from tests.support.health import check, incident, run
from tests.support.lineage import column_entry, job_io
from tests.support.samples import copies, dataset, upstreams
from tests.support.stack import drain

# Table 0 is diagnosed. One in eight of the others is written by a job, and one in eight by a dbt model.
_TABLES = 801
_UPSTREAMS = 1_000
_DAYS = 14
_COLUMNS = [f"column_{number}" for number in range(12)]
# The rename's table feeds the next two. Each other fault is on a table that none of the faults feeds.
_RENAMED, _FAILED_TEST, _WITH_INCIDENT, _FAILED_JOB, _EMPTIED = 697, 232, 77, 401, 500


def _table(number: int, platform: str = "snowflake") -> str:
    return dataset(f"analytics.schema_{number % 20}.table_{number}", platform)


def _job(number: int) -> str:
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly_{number % 10},prod),build_{number})"


def _assertions(number: int) -> list[str]:
    return [f"urn:li:assertion:{number:030}{each:02}" for each in range(3 if number % 4 == 0 else 0)]


def _described(number: int) -> Iterator[Any]:
    """Three tables feed each, as far as there are any, and one more that feeds another table too."""
    table = _table(number)
    inputs = [_table(it) for it in (*range(3 * number + 1, 3 * number + 4), 5 * number + 7) if it < _TABLES]
    model = _table(number, "dbt") if number % 8 == 2 else table
    columns = [
        column_entry([(inputs[place % len(inputs)], name)], [(model, name)])
        for place, name in enumerate(_COLUMNS if inputs else ())
    ]
    for urn in {table, model}:
        yield urn, "datasetProperties", {"name": f"table_{number}", "description": "One row for each order."}
        yield urn, "schemaMetadata", schema(*map(column, _COLUMNS))
        yield urn, "ownership", owners(f"team_{number % 12}")
    if number % 8 == 1:
        yield _job(number), "ownership", owners("platform")
        yield _job(number), "dataJobInputOutput", job_io(inputs, [table], fineGrainedLineages=columns)
    elif inputs:
        yield model, "upstreamLineage", upstreams(*inputs) | {"fineGrainedLineages": columns}
    if model != table:
        yield table, "upstreamLineage", copies(model)
    yield from (check(urn, table) for urn in _assertions(number))


def _night(number: int, day: int, at: int) -> Iterator[Any]:
    """Jobs and models run. A quarter of the tables are tested, and a fifth have profiles and updates."""
    table, faulty = _table(number), number if day == _DAYS - 1 else None
    if number % 8 in (1, 2):
        template = _job(number) if number % 8 == 1 else _table(number, "dbt")
        yield from job_run(template, at, "FAILURE" if faulty == _FAILED_JOB else "SUCCESS")
    yield from (run(it, at, "FAILURE" if faulty == _FAILED_TEST else "SUCCESS") for it in _assertions(number))
    if number % 5 == 0:
        fields = [{"fieldPath": name, "nullCount": 0, "uniqueCount": 900 + day} for name in _COLUMNS]
        yield profile(table, at, 0 if faulty == _EMPTIED else 90_000 + 700 * day, fieldProfiles=fields)
        yield update(table, at)
    if faulty == _RENAMED:
        yield table, "schemaMetadata", schema(*map(column, ["renamed", *_COLUMNS[1:]]))
    if faulty == _WITH_INCIDENT:
        yield incident("urn:li:incident:late", table, title="Totals are low", startedAt=at)


@contextmanager
def catalogue(rig: Rig) -> Iterator[Backend]:
    with rig.stack() as stack:
        backend, first = stack.backend, time.time_ns() // 1_000_000 - 6 * HOUR - (_DAYS - 1) * DAY
        store_at(backend, first - DAY, *(it for number in range(_TABLES) for it in _described(number)))
        for day in range(_DAYS):
            at = first + day * DAY
            store_at(backend, at, *(it for number in range(_TABLES) for it in _night(number, day, at)))
            drain(backend, "graph")
        query(backend, "vacuum analyze")  # or autovacuum would, in the middle of a reading
        rig.settle(backend)
        seconds(backend)
        yield backend


def seconds(backend: Backend) -> tuple[float, float]:
    """The diagnosis's, and the walk's."""
    started = time.perf_counter()
    found = diagnose(backend, DiagnosisQuery(_table(0)))
    between = time.perf_counter()
    walked = walk(backend, LineageQuery(_table(0), Direction.UPSTREAM)).results
    ended = time.perf_counter()
    expected = {
        (Kind.COLUMN_RENAMED, _table(_RENAMED)): [_table(_FAILED_TEST)] * 3 + [_table(_WITH_INCIDENT)],
        (Kind.FAILED_RUN, _job(_FAILED_JOB)): [],
        (Kind.UNUSUAL_ROW_COUNT, _table(_EMPTIED)): [],
    }
    answer = {(it.kind, it.entity): [each.entity for each in it.consequences] for it in found.findings}
    if answer != expected or not len(walked) == found.upstreams == _UPSTREAMS:
        raise RunDoesNotCount(f"{found.upstreams} and {len(walked)} upstreams gave {answer}")
    return between - started, ended - between
