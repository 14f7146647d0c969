"""Every role sets aside a record that it cannot handle and goes on, unless nearly all fail."""

import json
from contextlib import closing

import pytest

from streams.errors import Fatal, Unavailable
from streams.kafka.messages.message import Message
from streams.model.pipeline.drift import DriftKind
from streams.model.pipeline.records import Origin, propose
from streams.rules.aspects.rule_table import RULES
from streams.service.backend import Backend
from streams.service.indexing.reindex import reindex
from streams.service.indexing.search_index import ensure_index
from streams.service.indexing.verify_edges import verify_edges
from streams.service.integrations import openlineage_role
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.replay import replay
from streams.service.read.entities import read_aspect
from streams.service.write import proposals
from streams.service.write.submit import receipt_of
from tests.support.aspects import column, schema, tags
from tests.support.events import read_events
from tests.support.kafka import submit
from tests.support.lineage import UP, degrees, store, tables
from tests.support.restores import back_up, restored
from tests.support.samples import dataset, unique, upstreams
from tests.support.search import found
from tests.support.stack import Stack, drain, eventually, next_fetch, relay_all
from tests.support.topics import set_message_limit

FOLLOWERS = ("events", "graph", "search")


def listed(backend, **selection):
    return list_failures(backend, Selection(**selection), count=1000, newest_first=False).results


def unread(backend, role):
    return len(next_fetch(backend, role).records())


def schema_folder(folder, as_list):
    """A custom aspect that has one source, or a list of them."""
    link = {"name": "Feeds", "entityTypes": ["dataset"], "isLineage": True}
    record = {"type": "record", "name": "Source", "fields": [{"name": "urn", "type": "string"}]}
    path = "/*/urn" if as_list else "/urn"
    field = {"name": "sources", "type": {"type": "array", "items": record} if as_list else record}
    field |= {"Relationship": {path: link}, "Searchable": {path: {"fieldName": "fedBy", "fieldType": "URN"}}}
    aspect = {"name": "feeds", "entities": ["dataset"]}
    (folder / "Feeds.avsc").write_text(
        json.dumps({"type": "record", "name": "Feeds", "Aspect": aspect, "fields": [field]})
    )
    return folder


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return [schema_folder(tmp_path_factory.mktemp("schemas"), as_list) for as_list in (False, True)]


@pytest.fixture
def releases(new_backend, folders):
    """One installation before and after a custom schema changed."""
    before = new_backend(schema_folder=folders[0])
    with closing(Backend(before.settings.model_copy(update={"schema_folder": folders[1]}))) as after:
        yield before, after


def test_changes_that_no_longer_fit_their_schema_are_set_aside_by_each_follower_and_replayed(releases):
    before, after = releases
    source, neighbour = tables("sn")
    fed = tables([str(n) for n in range(120)])
    store(before, *((urn, "feeds", {"sources": {"urn": source}}) for urn in fed))
    store(before, (neighbour, "upstreamLineage", upstreams(source)))
    drain(after, *FOLLOWERS)

    assert (set(degrees(after, source)), found(after, urns=[neighbour, *fed])) == ({neighbour}, [neighbour])
    assert any(it.payload.get("destinationUrn") == source for it in read_events(after, neighbour))
    failures = listed(after, urn=fed[0])
    assert sorted((it.role, it.cause, it.aspect) for it in failures) == [
        (role, "invalid-aspect", "feeds") for role in FOLLOWERS
    ]
    assert all("feeds does not fit today's schema: sources" in it.reason for it in failures)
    [drift] = verify_edges(after, urns=fed[:1], repair=True)
    assert (drift.kind, drift.repaired) == (DriftKind.REFUSED, False)

    again = replay(after, Selection(urn=fed[0]))
    assert (again.replayed, receipt_of(after, again.submission).failed) == (3, 3)
    assert sorted(it.role for it in listed(after, run=again.submission)) == list(FOLLOWERS)

    assert replay(before, Selection(role="graph")).replayed == len(fed)
    assert set(degrees(before, source)) == {neighbour, *fed}
    assert {it.role for it in listed(before)} == {"events", "search"}
    replay(before, Selection())
    drain(before, "search")
    assert (listed(before), len(found(before, urns=fed))) == ([], len(fed))
    assert [
        it.payload["destinationUrn"] for it in read_events(before, fed[0]) if "sourceUrn" in it.payload
    ] == [source]


def test_a_replay_does_not_bring_back_what_a_later_change_replaced(releases):
    before, after = releases
    old, new, table = tables("ont")
    store(before, (table, "feeds", {"sources": {"urn": old}}))
    drain(after, "graph", "events")
    store(before, (table, "feeds", {"sources": {"urn": new}}))
    drain(before, "graph", "events")
    done = replay(before, Selection())
    assert (done.replayed, [it.role for it in listed(before)]) == (1, ["events"])
    assert "has changed since" in done.skipped[0].reason
    assert degrees(before, table, UP) == {new: 1}


def test_a_rebuild_lists_each_entity_that_it_could_not_index_once(releases):
    before, after = releases
    source, table = tables("st")
    store(before, (table, "feeds", {"sources": {"urn": source}}))
    drain(before, "graph", "search")
    for _ in range(2):
        reindex(after)
    assert [(it.role, it.urn, it.aspect) for it in listed(after)] == [("search", table, "feeds")]
    replay(before, Selection())
    drain(before, "search")
    assert found(before, urns=[table]) == [table]


def garble(backend, urns):
    headers = [("streams-revision", b"1"), ("streams-aspect", b"upstreamLineage")]
    backend.publisher.publish(Message(backend.topics.changes, urn.encode(), b"junk", headers) for urn in urns)


@pytest.mark.parametrize("role", ["graph", "events"])
def test_a_follower_stops_where_it_is_if_nearly_all_fail_even_in_small_batches(new_backend, role):
    backend = new_backend()
    garble(backend, [dataset("one entity")] * 150)
    drain(backend, role)
    garble(backend, (dataset(unique()) for _ in range(90)))
    drain(backend, role)
    assert len(listed(backend, cause="undecodable", role=role)) == 240

    garble(backend, (dataset(unique()) for _ in range(10)))
    with pytest.raises(Fatal, match=f"100 of the {role} role's last 100 records failed"):
        drain(backend, role)
    assert (unread(backend, role), len(listed(backend))) == (10, 240)

    backend.settings = backend.settings.model_copy(update={"max_failed_share": 1})
    drain(backend, role)
    assert (unread(backend, role), len(listed(backend))) == (0, 250)


def test_the_search_role_stops_if_the_engine_refuses_nearly_all(new_backend):
    backend, limit = new_backend(), "index.mapping.nested_objects.limit"
    values = [{"propertyUrn": f"urn:li:structuredProperty:{it}", "values": [{"string": it}]} for it in "ab"]
    urns = tables([str(n) for n in range(101)])
    ensure_index(backend)
    backend.search.request("PUT", f"/{backend.search.alias}/_settings", {limit: 1})
    store(backend, (urns[0], "structuredProperties", {"properties": values}))
    drain(backend, "search")
    store(backend, *((urn, "structuredProperties", {"properties": values}) for urn in urns[1:]))
    with pytest.raises(Fatal, match=r"100 of the search role's last 100 records failed.*nested"):
        drain(backend, "search")
    assert [(it.urn, it.cause) for it in listed(backend)] == [(urns[0], "refused-by-search")]

    backend.search.request("PUT", f"/{backend.search.alias}/_settings", {limit: 100})
    replay(backend, Selection())
    drain(backend, "search")
    assert len(found(backend, urns=urns)) == len(urns)


def test_a_worker_that_stops_says_why_and_the_command_replays_for_one_role(new_backend, tmp_path):
    backend = new_backend()
    garble(backend, [dataset("first")])
    drain(backend, "graph", "events")
    garble(backend, [dataset(unique()) for _ in range(300)])
    with Stack(backend, tmp_path) as stack:
        worker = stack.launch("events")
        replayed = stack.cli("failed", "replay", "--role", "graph", "--json").json()
        assert worker.wait(120) == 70
    assert "STREAMS_MAX_FAILED_SHARE" in worker.log.read_text()
    assert (replayed["replayed"], unread(backend, "events") > 200) == (1, True)


def test_an_event_that_kafka_refuses_as_too_large_is_set_aside_alone(new_backend):
    backend, urn = new_backend(), dataset(unique())

    def described():
        events = read_events(backend, urn)
        return [len(it.payload["parameters"]["description"]) for it in events if "parameters" in it.payload]

    set_message_limit(backend, backend.topics.events, 20_000)
    long = "".join(unique() for _ in range(10_000))
    store(backend, (urn, "datasetProperties", {"description": long}))
    store(backend, (urn, "editableDatasetProperties", {"description": "short"}))
    assert described() == [5]
    [failure] = listed(backend)
    assert (failure.role, failure.cause, "max.message.bytes" in failure.reason) == (
        "events",
        "over-limit",
        True,
    )

    set_message_limit(backend, backend.topics.events, 2_000_000)
    replay(backend, Selection())
    assert (described(), listed(backend)) == ([len(long), 5], [])


def test_a_restore_does_not_list_events_again_that_a_replay_has_published(new_backend, tmp_path):
    backend = new_backend()
    set_message_limit(backend, backend.topics.events, 20_000)
    for length in (10_000, 50_000):
        long = "".join(unique() for _ in range(length))
        store(backend, (dataset(unique()), "datasetProperties", {"description": long}))
    drain(backend, "events")
    file = back_up(backend, tmp_path / "backup")
    set_message_limit(backend, backend.topics.events, 3 * len(long) // 10)
    assert replay(backend, Selection()).replayed == 2
    [refused_again] = listed(backend)
    relay_all(backend)

    with restored(backend, file) as backend:
        drain(backend, "events")
        assert [it.id for it in listed(backend)] == [refused_again.id]


def test_a_topic_that_takes_no_event_is_a_wait_that_names_the_cure(new_backend):
    backend = new_backend()
    store(backend, (dataset(unique()), "globalTags", tags("a")))
    topic = backend.topics.events
    backend.admin.result(backend.admin.client.delete_topics([topic])[topic])
    eventually(lambda: not backend.admin.find([topic]))
    with pytest.raises(Unavailable, match="streams migrate"):
        drain(backend, "events")
    assert (listed(backend), unread(backend, "events") > 0) == ([], True)


def test_a_proposal_that_meets_a_bug_fails_alone_however_many_do(new_backend, monkeypatch):
    backend, good = new_backend(), dataset(unique())
    bad = [propose(dataset(unique()), "globalTags", tags("a")) for _ in range(3)]
    submit(backend, [*bad, propose(good, "schemaMetadata", schema(column("id")))], Origin(submission="load"))
    with monkeypatch.context() as release:
        release.setitem(RULES, "globalTags", lambda draft: draft.value["no such field"])
        drain(backend, "writer")
    assert read_aspect(backend, good, "schemaMetadata")
    assert [(it.role, it.cause) for it in listed(backend, run="load")] == [("writer", "internal-error")] * 3
    assert (receipt_of(backend, "load").applied, receipt_of(backend, "load").failed) == (1, 3)

    replay(backend, Selection())
    drain(backend, "writer")
    assert all(read_aspect(backend, it.urn, "globalTags") for it in bad)


def test_bad_proposals_never_stop_the_writer_and_a_broken_release_does(new_backend, monkeypatch):
    backend = new_backend()
    submit(backend, [propose(dataset(unique()), "status", {"removed": 1}) for _ in range(200)], Origin())
    drain(backend, "writer")
    submit(backend, [propose(dataset(unique()), "globalTags", tags("a")) for _ in range(5)], Origin())
    monkeypatch.setattr(proposals, "check", lambda *_: 1 / 0)
    with pytest.raises(Fatal, match="known to be good"):
        drain(backend, "writer")
    assert (unread(backend, "writer"), len(listed(backend))) == (5, 200)


def test_the_openlineage_role_tells_a_bug_that_one_event_meets_from_one_that_all_do(new_backend, monkeypatch):
    backend, report = new_backend(), openlineage_role.report

    def send(*jobs):
        events = ({"eventTime": "2026-01-01T00:00:00Z", "job": {"namespace": "n", "name": it}} for it in jobs)
        assert not openlineage_role.enqueue(backend, [json.dumps(it).encode() for it in events], Origin())
        drain(backend, "openlineage")

    monkeypatch.setattr(
        openlineage_role, "report", lambda it, *a: 1 / 0 if "odd" in it.key else report(it, *a)
    )
    send("odd", "usual")
    assert [(it.role, it.cause) for it in listed(backend)] == [("openlineage", "internal-error")]
    monkeypatch.setattr(openlineage_role, "report", lambda *_: 1 / 0)
    with pytest.raises(Fatal, match="known to be good"):
        send("usual")
    assert unread(backend, "openlineage") == 1
