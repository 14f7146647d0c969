"""What a write reads from the real store, and what it leaves there and on the change log."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.errors import Cause, Refusal
from streams.model.pipeline.records import ChangeType, Origin, Status, propose
from streams.service.read.entities import get_entities, get_versions
from streams.service.write.proposals import write
from streams.storage.sql.pipeline.journal import SqlJournal
from tests.support.kafka import read_changes
from tests.support.patches import add
from tests.support.samples import STAMP, dataset, unique
from tests.support.stack import relay_all
from tests.support.writes import write_each


@pytest.fixture
def urn():
    return dataset(f"shop.sales.{unique()}")


def send(backend, urn, aspect, value, change_type=ChangeType.UPSERT, **extra):
    (outcome,) = write_each(backend, [propose(urn, aspect, value, change_type, **extra)], Origin())
    return outcome


def describe(backend, urn, text, change_type=ChangeType.UPSERT, **extra):
    return send(backend, urn, "datasetProperties", {"description": text}, change_type, **extra)


def aspects(backend, urn):
    entity = get_entities(backend, [urn], latest_points=True).get(urn)
    return entity.aspects if entity else {}


def log(backend, urn, aspect, topic=None):
    relay_all(backend)
    return [change for change in read_changes(backend, urn, topic) if change.aspect == aspect]


def test_an_unchanged_write_only_notes_when_it_was_seen(backend, urn):
    describe(backend, urn, "a", system_metadata={"runId": "first", "lastObserved": 10})
    same = {"tags": [], "description": "a", "name": None}

    outcome = send(
        backend, urn, "datasetProperties", same, system_metadata={"runId": "second", "lastObserved": 20}
    )

    stored = aspects(backend, urn)["datasetProperties"]
    assert outcome.status is Status.UNCHANGED
    assert (stored.version, stored.run_id, stored.last_seen) == (1, "first", 20)
    assert len(log(backend, urn, "datasetProperties")) == 1


def test_a_change_keeps_the_old_version_and_takes_the_new_metadata(backend, urn):
    describe(backend, urn, "a", system_metadata={"runId": "r1", "pipelineName": "p1", "version": "77"})
    describe(backend, urn, "b", system_metadata={"runId": "r2", "pipelineName": "p2"})

    old, new = get_versions(backend, urn)["datasetProperties"]
    assert (old.value(), old.system_metadata["version"]) == ({"description": "a"}, "1")
    wanted = {"runId": "r2", "lastRunId": "r1", "pipelineName": "p2", "version": "2"}
    assert wanted.items() <= new.system_metadata.items()


def test_only_the_newest_old_versions_are_retained(backend, urn):
    write(backend, [propose(urn, "datasetProperties", {"name": str(n)}) for n in range(25)], Origin())
    describe(backend, urn, "last")

    assert [it.version for it in get_versions(backend, urn)["datasetProperties"]] == list(range(6, 27))


def test_unknown_fields_and_nul_characters_round_trip(backend, urn):
    value = {"description": "a\0b", "fromTheFuture": {"x": [1]}}
    send(backend, urn, "datasetProperties", value, system_metadata={"properties": {"k": "\0"}})

    assert aspects(backend, urn)["datasetProperties"].value() == value


def test_create_replaces_a_default_aspect_once(backend, urn):
    describe(backend, urn, "a", ChangeType.CREATE_ENTITY)
    same_as_default = {"platform": "urn:li:dataPlatform:hive"}

    assert send(backend, urn, "browsePathsV2", {"path": []}, ChangeType.CREATE).status is Status.APPLIED
    assert send(backend, urn, "dataPlatformInstance", same_as_default, ChangeType.CREATE).refusal is None
    assert send(backend, urn, "dataPlatformInstance", same_as_default, ChangeType.CREATE).refusal


def test_deleting_an_aspect_drops_its_versions_and_restarts_their_numbers(backend, urn):
    describe(backend, urn, "a")
    describe(backend, urn, "b")

    assert send(backend, urn, "datasetProperties", None, ChangeType.DELETE).status is Status.APPLIED
    assert send(backend, urn, "datasetProperties", None, ChangeType.DELETE).status is Status.UNCHANGED
    describe(backend, urn, "c")

    assert [it.version for it in get_versions(backend, urn)["datasetProperties"]] == [1]
    deleted = log(backend, urn, "datasetProperties")[2]
    assert (deleted.change_type, deleted.json) == (ChangeType.DELETE, None)
    assert json.loads(deleted.previous_json) == {"description": "b"}


def test_a_revision_never_goes_back_through_a_hard_delete_or_a_slow_clock(backend, urn, monkeypatch):
    describe(backend, urn, "a")
    monkeypatch.setattr(SqlJournal, "current_clock", lambda journal: 5_000)

    send(backend, urn, "datasetKey", None, ChangeType.DELETE)
    assert aspects(backend, urn) == {}
    describe(backend, urn, "b")

    relay_all(backend)
    kinds = [(it.aspect, it.change_type) for it in read_changes(backend, urn)]
    assert kinds[4:6] == [("datasetKey", ChangeType.DELETE), ("datasetProperties", ChangeType.UPSERT)]
    assert len(get_versions(backend, urn)["datasetProperties"]) == 1


def test_restate_announces_the_stored_value_and_adds_no_version(backend, urn):
    describe(backend, urn, "a")

    send(backend, urn, "datasetProperties", None, ChangeType.RESTATE)

    first, restated = log(backend, urn, "datasetProperties")
    assert (restated.change_type, restated.json) == (ChangeType.RESTATE, first.json)
    assert aspects(backend, urn)["datasetProperties"].version == 1


def test_timeseries_points_go_to_their_own_topic_and_the_latest_is_by_event_time(backend, urn):
    def profile(time, rows):
        return send(backend, urn, "datasetProfile", {"timestampMillis": time, "rowCount": rows}).status

    statuses = [profile(2000, 20), profile(1000, 10), profile(1000, 10), profile(1000, 11)]

    assert statuses == [Status.APPLIED, Status.APPLIED, Status.UNCHANGED, Status.APPLIED]
    assert aspects(backend, urn)["datasetProfile"].value()["rowCount"] == 20
    assert len(log(backend, urn, "datasetProfile", backend.topics.timeseries)) == 3
    assert len(log(backend, urn, "datasetKey")) == 1
    assert (
        send(backend, urn, "datasetProfile", None, ChangeType.DELETE).refusal.cause is Cause.INVALID_PROPOSAL
    )


def test_an_atomic_write_stores_nothing_if_one_proposal_is_refused(backend, urn):
    with pytest.raises(Refusal, match="removed: expected true or false"):
        write(
            backend,
            [propose(urn, "subTypes", {"typeNames": []}), propose(urn, "status", {"removed": 1})],
            Origin(),
        )

    assert aspects(backend, urn) == {}


def test_writers_that_overlap_in_opposite_orders_all_apply_with_gapless_versions(backend):
    a, b = dataset(unique()), dataset(unique())

    def work(worker):
        for turn in range(100):
            value = {"description": f"{worker}-{turn}"}
            write(
                backend,
                [propose(urn, "datasetProperties", value) for urn in ((a, b), (b, a))[worker]],
                Origin(),
            )

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, (0, 1)))

    for urn in (a, b):
        versions = [int(it.system_metadata["version"]) for it in log(backend, urn, "datasetProperties")]
        assert versions == list(range(1, 201))


def test_conditions_and_conflicts_are_judged_by_the_stored_version(backend, urn):
    def is_refused(header, value):
        return describe(backend, urn, "a", headers={header: value}).refusal is not None

    describe(backend, urn, "a")

    assert [is_refused("If-Version-Match", version) for version in "12"] == [False, True]
    assert [is_refused("If-Modified-Since", f"{year}-01-01T00:00:00Z") for year in (2000, 2999)] == [
        False,
        True,
    ]
    assert send(backend, urn, "status", {}, ChangeType.CREATE_ENTITY).refusal.cause is Cause.ALREADY_EXISTS


def test_a_rule_reads_other_entities_from_the_store(backend, urn):
    name = unique()
    prop = f"urn:li:structuredProperty:{name}"

    def assign(value):
        assignment = {"propertyUrn": prop, "values": [{"string": value}]}
        return send(backend, urn, "structuredProperties", {"properties": [assignment]})

    assert assign("1").unresolved == (prop,)
    definition = {"qualifiedName": name, "valueType": "urn:li:dataType:datahub.number", "entityTypes": []}
    assert send(backend, prop, "propertyDefinition", definition).unresolved == ()
    assert "takes a number" in assign("many").refusal.reason
    assert assign("2").status is Status.APPLIED


def test_two_writers_that_each_add_links_lose_none(backend, urn):
    def add_link(number):
        link = {"url": f"https://wiki/{number}", "description": "", "createStamp": STAMP}
        patch = [add(f"/elements/https:~1~1wiki~1{number}", link)]
        return send(backend, urn, "institutionalMemory", patch, ChangeType.PATCH).status

    with ThreadPoolExecutor(2) as writers:
        assert set(writers.map(add_link, range(10))) == {Status.APPLIED}
    links = aspects(backend, urn)["institutionalMemory"].value()["elements"]
    assert len({link["url"] for link in links}) == 10
    assert add_link(3) is Status.UNCHANGED
