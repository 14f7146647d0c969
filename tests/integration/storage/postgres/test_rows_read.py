"""A small answer reads few rows, whether this release or an earlier one stored them."""

from contextlib import closing
from unittest import mock

import pytest

from streams.model.pipeline.runs import Run
from streams.model.queries.search import Criterion
from streams.model.queries.timeseries import Selection
from streams.service.read import timeseries
from streams.storage.sql import migrate
from tests.support.samples import dataset
from tests.support.stack import namespace

pytestmark = pytest.mark.postgres

# 100 runs of 50 tables each, of which the last is soft-deleted; and one run that wrote a subtype for all.
EARLIER_ROWS = """
    insert into entity (urn, revision, present)
    select format('urn:li:dataset:(urn:li:dataPlatform:hive,t%s,PROD)', n), n * 1000, true
    from generate_series(1, 5000) n;
    insert into aspect (
        entity_id, name, run_id, revision, value, version, last_seen, is_default, actor, system_metadata
    )
    select id, new.*, 1, 0, false, 'urn:li:corpuser:etl', '{}' from entity, lateral (values
        ('status', 'run-' || (id - 1) / 50, revision, format('{"removed":%s}', (id % 50 = 0)::text)),
        ('subTypes', 'wide', 1000, '{"typeNames":[]}')
    ) new;
    insert into run_entity (run_id, entity_ids, changes)
    select 'wide', array_agg(id order by id), 50 from entity group by (id - 1) / 50;
"""
EARLIER_POINTS = r"""
    insert into timeseries_point (
        entity_id, name, time, point_id, run_id, revision, value,
        version, last_seen, is_default, actor, system_metadata
    )
    select 1, 'operation', n, '', 'points-' || n, 1, format(
        '{"timestampMillis":%s,"count":%s,"share":%se-7,"spec":{"name":"\"é %s"},"common":true%s}',
        n, n, n % 9 + 1, n, case n when 7 then ',"list":["seven"]' when 2 then ',"odd":"\u0000"' end
    ), 0, 0, false, 'urn:li:corpuser:etl', '{}' from generate_series(1, 3000) n
"""
READ = "select sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) from pg_stat_xact_user_tables"


@pytest.fixture(scope="module")
def upgraded(services):
    earlier = [
        it
        for it in migrate.read_migrations("streams.storage.postgres")
        if not it.name.startswith(("store/07", "store/120"))
    ]
    with namespace(services, create=False) as backend:
        with mock.patch.object(migrate, "read_migrations", lambda _: earlier):
            backend.storage.migrate()
        backend.storage.database.run(lambda tx: tx.execute(EARLIER_ROWS + EARLIER_POINTS))
        backend.storage.migrate()
        backend.storage.database.run(lambda tx: tx.execute("analyze"))
        yield backend


def answer_and_rows(backend, ask):
    with backend.storage.snapshot() as work:
        before = work.scalar(READ)
        return ask(work), work.scalar(READ) - before


@pytest.mark.parametrize(("include_soft", "hidden"), [(True, 0), (False, 1)])
def test_the_newest_runs(upgraded, include_soft, hidden):
    runs, rows = answer_and_rows(upgraded, lambda work: work.runs.page(0, 2, include_soft))

    assert runs == [Run("run-99", 50 - hidden, 5000 - hidden), Run("run-98", 50 - hidden, 4950 - hidden)]
    assert rows < 20


def test_the_first_values_of_a_large_run(upgraded):
    found, rows = answer_and_rows(upgraded, lambda work: work.runs.current_aspects("wide", 0, 2, False))

    assert [urn.split(",")[1] for urn, _, _ in found] == ["t1", "t2"]
    assert rows < 100


def test_the_last_values_of_a_large_run(upgraded):
    found, _ = answer_and_rows(upgraded, lambda work: work.runs.current_aspects("wide", 4998, 10, True))

    assert [urn.split(",")[1] for urn, _, _ in found] == ["t4999", "t5000"]


@pytest.mark.parametrize(
    ("field", "value", "time"),
    [
        ("count", "5", 5),
        ("spec.name", '"é 5', 5),
        ("runId", "points-5", 5),
        ("list", "seven", 7),
        ("odd", "\0", 2),
        ("share", "1e-7", 2997),
        ("common", "true", 3000),
    ],
)
def test_one_point_chosen_by_a_filter(upgraded, field, value, time):
    wanted = [[Criterion(field, [value])]]
    selection = Selection(entity_type="dataset", aspect="operation", urns=[dataset("t1")], filter=wanted)

    def first(work):
        with closing(work.points.candidates(selection, 1, oldest_first=False)) as points:
            return next(points)

    point, rows = answer_and_rows(upgraded, first)

    assert point.time == time
    assert rows < 600


def test_the_entities_of_a_rare_type(upgraded):
    page, rows = answer_and_rows(upgraded, lambda work: work.entities.page_of_type("tag", 0, 10, None))

    assert page == (0, [])
    assert rows < 20


def test_the_entities_that_differ_only_in_case(upgraded):
    asked = [dataset("T12", "HiVe"), dataset("t12")[:-1], dataset("T12é"), ""]

    found, rows = answer_and_rows(upgraded, lambda work: work.entities.namesakes(asked))

    assert found == {asked[0]: dataset("t12")}
    assert rows < 500


def test_points_chosen_by_their_times(upgraded):
    wanted = [[Criterion("timestampMillis", ["5", "9"])]]
    selection = Selection(entity_type="dataset", aspect="operation", urns=[dataset("t1")], filter=wanted)

    with mock.patch.object(timeseries, "meets", wraps=timeseries.meets) as tested:
        [points] = timeseries.read_points(upgraded, selection).values()

    assert [it.time for it in points] == [9, 5]
    assert tested.call_count == 5
