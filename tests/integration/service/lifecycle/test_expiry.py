"""Bookkeeping expires unaided. Users' data goes only by a retention that they set."""

import time

import pytest

from streams.errors import BadRequest, Fatal
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.queries.timeseries import Selection as Points
from streams.model.urns.urn import column_urn
from streams.search.index import contents
from streams.service.indexing.verify_documents import verify_documents
from streams.service.indexing.verify_edges import verify_edges
from streams.service.journal.position import expire_entry_ids
from streams.service.lifecycle.expiry import steps
from streams.service.lifecycle.expiry.aged_rows import expire_aged_rows
from streams.service.lifecycle.expiry.large_values import expire_large_values
from streams.service.lifecycle.expiry.runs import compact_runs
from streams.service.lifecycle.expiry.schedule import JOBS
from streams.service.lifecycle.expiry.tombstones import expire_tombstones
from streams.service.lifecycle.expiry.users_data import (
    expire_past_edges,
    expire_points,
    expire_process_instances,
)
from streams.service.lifecycle.rollback import rollback
from streams.service.lifecycle.runs import is_known
from streams.service.pipeline.replay import replay
from streams.service.pipeline.roles import ROLES
from streams.service.read.entities import existing_urns
from streams.service.read.timeseries import read_points
from streams.storage.ports.failures import Selection
from tests.support.aspects import tags
from tests.support.databases import table_locked
from tests.support.lineage import UP, column_entry, degrees, erase, index, job, moment, store, tables
from tests.support.operations import command, ends_of, expire, named, publish, restarted
from tests.support.samples import dataset, unique, upstreams
from tests.support.stack import Stack, drain, eventually, namespace

AN_INSTANT = 1e-9  # in days
DAY = 86_400_000
PROFILE, USAGE = "datasetProfile", "datasetUsageStatistics"


@pytest.fixture(scope="module")
def backend(services):
    with namespace(services, partitions=1, retained_versions=1) as backend:
        yield backend


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(steps, "ROWS_A_STEP", 3)


def run(backend, job, **settings):
    """Runs a job to its end, and gives the rows that each step removed."""
    with restarted(backend, **settings) as configured:
        return list(job(configured))


def sql(backend, query, *parameters):
    return backend.storage.database.run(lambda tx: tx.execute(query, parameters or None).fetchall())


def fail(backend, urn):
    """Makes a failure that would pass if it were replayed once the aspect is gone, and gives its id."""
    store(backend, named(urn, "in the way"))
    publish(backend, propose(urn, "datasetProperties", {"name": "refused"}, ChangeType.CREATE))
    drain(backend, "writer")
    return backend.storage.run(lambda work: work.failures.last_id())


def is_kept(backend, failure):
    return backend.storage.run(lambda work: work.failures.read(failure)) is not None


def add_points(backend, urn, aspect, *ages):
    now = time.time_ns() // 1_000_000
    store(backend, *((urn, aspect, {"timestampMillis": now - days * DAY}) for days in ages))


def ages_of_points(backend, urn, aspect):
    points = read_points(backend, Points(aspect=aspect, entity_type="dataset", urns=[urn]), 100, False)
    return [round((time.time() * 1000 - it.time) / DAY) for it in points[urn]]


def let_kafka_forget(backend):
    drain(backend)
    expire(backend, ends_of(backend, *{it for role in ROLES.values() for it in role.topics(backend)}))


def traces_of(backend, urn):
    found = {
        it
        for it in ("entity", "asserter", "deletion")
        if sql(backend, f"select 1 from {it} where urn = %s", urn)
    }
    return found | ({"document"} if contents.fetch(backend.search, backend.search.alias, [urn]) else set())


def test_with_no_retention_set_no_data_of_users_goes(backend):
    a, b = tables("ab")
    instance, failure = f"urn:li:dataProcessInstance:{unique()}", fail(backend, a)
    add_points(backend, a, PROFILE, 9000, 8000)
    index(backend, (b, "upstreamLineage", upstreams(a)), (instance, "status", {"removed": False}))
    then = moment(backend)
    index(backend, (b, "upstreamLineage", upstreams()))

    for each in (*JOBS["writer"], *JOBS["search"]):
        run(backend, each, bookkeeping_days=AN_INSTANT)

    assert is_kept(backend, failure) and existing_urns(backend, [instance])
    assert ages_of_points(backend, a, PROFILE) == [8000, 9000]
    assert degrees(backend, b, UP, as_of=then) == {a: 1}


def test_a_replayed_failure_expires_unaided_and_an_open_one_by_its_retention(backend):
    still_open, replayed = fail(backend, dataset(unique())), fail(backend, dataset(unique()))
    replay(backend, Selection([replayed]), force=True)

    run(backend, expire_aged_rows, retained_failure_days=1)
    assert is_kept(backend, replayed) and is_kept(backend, still_open)
    run(backend, expire_aged_rows, bookkeeping_days=AN_INSTANT)
    assert not is_kept(backend, replayed) and is_kept(backend, still_open)
    run(backend, expire_aged_rows, retained_failure_days=AN_INSTANT)
    assert not is_kept(backend, still_open)


def test_rows_that_refused_writes_left_go_in_bounded_steps_that_pass_over_locks(backend):
    urns = [dataset(unique()) for _ in range(8)]
    store(backend, *map(erase, urns))

    with backend.storage.unit_of_work() as writer:
        writer.entities.lock(urns[:1])
        assert max(run(backend, expire_aged_rows)) == 3

    assert sql(backend, "select urn from entity where revision = 0") == [(urns[0],)]


def test_points_go_by_their_aspects_retention_but_never_the_newest(backend):
    busy, quiet = tables("ab")
    add_points(backend, busy, PROFILE, 1, 20, *range(40, 47))
    add_points(backend, busy, USAGE, 1, 20, 40)
    add_points(backend, quiet, PROFILE, 50, 60)
    drain(backend)

    removed = run(backend, expire_points, retained_point_days=30, retained_point_days_by_aspect={USAGE: None})
    assert max(removed) == 3
    assert [ages_of_points(backend, it, PROFILE) for it in (busy, quiet)] == [[1, 20], [50]]
    assert ages_of_points(backend, busy, USAGE) == [1, 20, 40]

    run(backend, expire_points, retained_point_days_by_aspect={USAGE: 10})
    assert [ages_of_points(backend, busy, it) for it in (PROFILE, USAGE)] == [[1, 20], [1]]
    assert list(verify_documents(backend, urns=[busy, quiet])) == []


def test_a_misspelt_aspect_stops_the_expiry_of_points_and_is_a_problem(backend):
    settings = {"retained_point_days": 1, "retained_point_days_by_aspect": {"datasetProfiles": 900}}
    with pytest.raises(Fatal, match='"datasetProfiles" is not a timeseries aspect'):
        run(backend, expire_points, **settings)
    with restarted(backend, **settings) as misspelt:
        assert "so no points expire" in command(misspelt, "status").stdout


def test_only_process_instances_that_are_unchanged_for_their_retention_are_erased(backend):
    old, recent = (f"urn:li:dataProcessInstance:{unique()}" for _ in range(2))
    table = dataset(unique())
    store(backend, *((it, "status", {"removed": False}) for it in (old, recent, table)))
    aged = "update entity set revision = revision - 2 * 86400000000 where urn = any(%s)"
    backend.storage.database.run(lambda tx: tx.execute(aged, [[old, table]]))

    run(backend, expire_process_instances, retained_process_instance_days=1)

    assert existing_urns(backend, [old, recent, table]) == {recent, table}


def test_a_rollback_is_whole_after_the_record_of_runs_is_compacted(backend, put, stored):
    a, b, c = tables("abc")
    creator, forgotten, earlier, latest = (unique() for _ in range(4))
    for each in (creator, forgotten, earlier):
        put(a, run=each, datasetProperties={"name": each})
    put(a, submission=latest, datasetProperties={"name": latest})
    put(b, globalTags=tags("a"))
    put(b, run=earlier, datasetProfile={"timestampMillis": 1})
    for number in range(5):
        put(c, run=earlier, datasetProperties={"name": str(number)})

    run(backend, compact_runs)
    assert is_known(backend, forgotten)
    run(backend, compact_runs, bookkeeping_days=AN_INSTANT)

    assert [is_known(backend, it) for it in (creator, forgotten, earlier, latest)] == [
        True,
        False,
        True,
        True,
    ]
    assert len(sql(backend, "select 1 from run_entity where run_id = %s", earlier)) < 7
    assert rollback(backend, latest, Origin()).aspects_reverted == 1
    done = rollback(backend, earlier, Origin())
    assert (done.aspects_unrecoverable, done.timeseries_rows, stored(c)) == (1, 1, None)


def test_a_tombstone_goes_once_it_is_old_and_kafka_has_nothing_as_old(backend):
    let_kafka_forget(backend)
    urn = dataset(unique())
    store(backend, (urn, "globalTags", tags("a")))
    drain(backend)
    store(backend, erase(urn))
    run(backend, expire_tombstones, bookkeeping_days=AN_INSTANT)  # the delete is in the outbox
    drain(backend)
    run(backend, expire_tombstones, bookkeeping_days=AN_INSTANT)
    let_kafka_forget(backend)
    run(backend, expire_tombstones)
    assert traces_of(backend, urn) == {"entity", "asserter", "deletion", "document"}
    [(revision,)] = sql(backend, "select revision from entity where urn = %s", urn)

    run(backend, expire_tombstones, bookkeeping_days=AN_INSTANT)

    assert traces_of(backend, urn) == set()
    assert not sql(backend, "select 1 from past_edge where source = %s", urn)
    assert [*verify_edges(backend), *verify_documents(backend)] == []
    store(backend, named(urn, "again"))
    drain(backend)
    assert contents.fetch(backend.search, backend.search.alias, [urn])[urn].version > revision


def test_a_failure_from_before_a_removed_tombstone_does_not_bring_its_entity_back(backend):
    failure = fail(backend, urn := dataset(unique()))
    store(backend, erase(urn))
    let_kafka_forget(backend)
    run(backend, expire_tombstones, bookkeeping_days=AN_INSTANT)
    assert traces_of(backend, urn) == set()

    assert [it.id for it in replay(backend, Selection([failure])).skipped] == [failure]


def test_a_tombstone_stays_while_the_graph_role_could_replay_an_earlier_change(backend):
    store(backend, named(urn := dataset(unique()), "soon erased"))
    headers = [("streams-revision", b"1"), ("streams-aspect", b"upstreamLineage")]
    backend.publisher.publish([Message(backend.topics.changes, urn.encode(), b"junk", headers)])
    drain(backend)
    store(backend, erase(urn))
    let_kafka_forget(backend)

    run(backend, expire_tombstones, bookkeeping_days=AN_INSTANT)
    assert "asserter" in traces_of(backend, urn)

    run(backend, expire_aged_rows, retained_failure_days=AN_INSTANT)
    run(backend, expire_tombstones, bookkeeping_days=AN_INSTANT)
    assert traces_of(backend, urn) == set()


def test_a_tombstone_stays_while_lineage_involves_it_and_past_lineage_goes_by_its_retention(backend):
    named_, read, written, former, reader, other = tables("abcdef")
    erased = [named_, read, written, former]
    columns = column_entry([(read, "x")], [(written, "x")])
    index(
        backend,
        *(named(it, "soon erased") for it in erased),
        (reader, "upstreamLineage", upstreams(named_)),
        (
            job("copy"),
            "dataJobInputOutput",
            {"inputDatasets": [], "outputDatasets": [], "fineGrainedLineages": [columns]},
        ),
        (former, "upstreamLineage", upstreams(other, *tables("ghij"))),
    )
    then = moment(backend)
    store(backend, *map(erase, erased))
    let_kafka_forget(backend)

    run(backend, expire_tombstones, bookkeeping_days=AN_INSTANT)
    run(backend, expire_past_edges, retained_past_edge_days=1)
    assert all("entity" in traces_of(backend, it) for it in erased)
    assert degrees(backend, other, as_of=then) == {former: 1}

    assert max(run(backend, expire_past_edges, retained_past_edge_days=AN_INSTANT)) == 3
    run(backend, expire_tombstones, bookkeeping_days=AN_INSTANT)
    assert [it for it in erased if not traces_of(backend, it)] == [former]
    assert degrees(backend, reader, UP) == degrees(backend, column_urn(read, "x")) == {}
    assert degrees(backend, other, as_of=moment(backend)) == {}
    with pytest.raises(BadRequest, match="lineage is kept only from"):
        degrees(backend, other, as_of=then)


def test_status_shows_the_size_and_retention_of_each_kind(backend, database_kind):
    def shown():
        with restarted(backend, retained_past_edge_days=400) as configured:
            return {it["kind"]: it for it in command(configured, "status", "--json").json()["stored"]}

    before = shown()["timeseries points"]
    add_points(backend, dataset(unique()), PROFILE, *range(300))
    analyse = "analyze table" if database_kind == "mysql" else "analyze"
    backend.storage.database.run(lambda tx: tx.execute(f"{analyse} timeseries_point"))
    after = shown()

    assert after["timeseries points"]["bytes"] > before["bytes"] and after["timeseries points"]["rows"] >= 300
    assert (after["past edges"]["kept"], before["kept"]) == ("400 days", "for ever")
    with table_locked(backend, "timeseries_point"):  # as VACUUM FULL does
        assert "timeseries points" in command(backend, "status").stdout


def test_running_workers_do_every_job_unaided(backend, tmp_path):
    add_points(backend, urn := dataset(unique()), PROFILE, 1, 2000)
    with Stack(backend, tmp_path) as stack:
        stack.launch("writer", STREAMS_RETAINED_POINT_DAYS="1000")
        stack.launch("followers")
        eventually(lambda: ages_of_points(backend, urn, PROFILE) == [1], "the old point to go")

        bookkeeping = expire_aged_rows, expire_entry_ids, expire_large_values, expire_tombstones, compact_runs
        users_data = expire_points, expire_past_edges, expire_process_instances
        turns = {(it.__name__,) for it in (*bookkeeping, *users_data)}
        eventually(lambda: turns <= set(sql(backend, "select job from expiry_turn")), "each job's turn")
