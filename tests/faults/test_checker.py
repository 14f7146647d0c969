"""The checker can fail: each kind of damage is planted in the real services, and it reports that."""

import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import httpx
import pytest
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import Origin, propose
from streams.search.index.bulk import document_id
from streams.service.lifecycle.delete import hard_delete
from streams.service.write.proposals import write
from streams.storage.mysql.graph.keys import KEYS, ORDER_KEYS
from streams.storage.sql.graph.rows import EDGE_COLUMNS
from tests.faults.calls import DONE, Caller
from tests.faults.checker import DOUBLED, DRIFTED, LOST, OUT_OF_ORDER, REFUSED, check
from tests.faults.load import EDITS, KEY, LINEAGE, MARK_HEADER, PROPERTIES, table
from tests.faults.rig import open_load, site_of
from tests.support.kafka import read_topic
from tests.support.services import REPOSITORY
from tests.support.stack import drain, namespace, relay_all


@pytest.fixture(scope="module")
def scene(backend):
    """The tests add their damage to one scene, each in a spot of its own."""
    with open_load(backend, entities=20) as load:
        for _ in range(3):
            load.send(300)
        load.send_runs(backend.topics.openlineage, 2)
        drain(backend)
        site = site_of(backend)
        yield SimpleNamespace(load=load, site=site, at_first=check(site, load))


@pytest.fixture(scope="module")
def edited(services):
    """A second scene, in which a client also writes, edits and deletes."""
    with namespace(services) as backend, open_load(backend, entities=20) as load:
        with TestClient(create_app(backend), base_url="http://127.0.0.1") as http:
            caller = Caller(http, load, seed=1)
            for _ in range(2):
                load.send(100)
                drain(backend, "writer")
                for _ in range(50):
                    caller.call()
        drain(backend)
        site, done = site_of(backend), [call for call in caller.calls if call.outcome == DONE]
        at_first = check(site, load, caller.calls)
        yield SimpleNamespace(
            backend=backend, load=load, site=site, caller=caller, done=done, at_first=at_first
        )


def sql(backend, statement, *values):
    return backend.storage.database.run(lambda tx: tx.execute(statement, values).rowcount)


def copy_of(backend, topic, name, alter):
    """A topic cannot be edited, so the checker is shown an altered copy."""
    backend.admin.create({name: {}})
    records = alter(read_topic(backend, topic))
    backend.publisher.publish(Message(name, it.key, it.value, list(it.headers)) for it in records)
    return name


def carries(record, mark):
    return b"mark" + bytes([2 * len(mark)]) + mark.encode() in record.value


def revision_of(record):
    return int(dict(record.headers)["streams-revision"])


def proposals_for(scene, name, aspect=PROPERTIES):
    return [
        it
        for it in scene.load.committed.values()
        if (it.urn, it.aspect) == (table(name), aspect) and it.is_good
    ]


def test_an_undamaged_run_has_no_findings(scene):
    assert scene.at_first == []
    assert scene.load.aborted
    routes = {(it.urn, it.partition) for it in scene.load.committed.values()}
    assert len(routes) > len({urn for urn, _ in routes}), "no entity came through two partitions"


def test_an_undamaged_run_with_every_kind_of_call_has_no_findings(edited):
    assert edited.at_first == []
    assert len({(call.kind, call.aspect) for call in edited.done}) == 9


def test_the_checker_imports_nothing_of_the_product():
    program = "import sys, tests.faults.checker; sys.exit('streams' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=REPOSITORY).returncode == 0


def test_a_change_that_is_missing_or_late_and_a_missing_failure_are_reported(backend, scene):
    missing, late = proposals_for(scene, "t0")[0].mark, proposals_for(scene, "t1")[0].mark

    def damage(records):
        return sorted((it for it in records if not carries(it, missing)), key=lambda it: carries(it, late))

    topics = backend.topics
    site = replace(
        scene.site,
        changes_topic=copy_of(backend, topics.changes, topics.events + ".changes", damage),
        failed_topic=copy_of(backend, topics.failed_proposals, topics.events + ".failed", lambda it: it[1:]),
    )
    findings = check(site, scene.load)

    assert {(LOST, "change log", missing), (OUT_OF_ORDER, "change log", late)} <= set(findings)
    assert [it.damage for it in findings if it.place == "failed topic"] == [LOST]


def test_proposals_applied_again_late_wrongly_or_after_an_abort_are_reported(backend, scene):
    def apply(mark, urn, name):
        proposal = propose(urn, PROPERTIES, {"name": name}, system_metadata={"properties": {"mark": mark}})
        write(backend, [proposal], Origin())

    upserts = sorted(
        (it for it in proposals_for(scene, "t2") if it.kind == "UPSERT"),
        key=lambda it: (it.partition, it.offset),
    )
    again = next(first for first, second in pairwise(upserts) if first.partition == second.partition)
    patch = next(it for it in proposals_for(scene, "t3") if it.kind == "PATCH")
    aborted = min(scene.load.aborted)
    apply(again.mark, again.urn, again.mark)
    apply(patch.mark, patch.urn, "overwritten")
    apply(aborted, table("t4"), aborted)
    relay_all(backend)

    assert {
        (DOUBLED, "change log", again.mark),
        (OUT_OF_ORDER, "store", again.mark),
        (DRIFTED, "logged value", patch.mark),
        (DRIFTED, "aborted record", aborted),
    } <= set(check(scene.site, scene.load))


def test_damage_to_the_store_and_the_failures_is_reported(backend, scene):
    row = "name = %s and entity_id = (select id from entity where urn = %s)"
    sql(backend, f"delete from aspect where {row}", PROPERTIES, table("t5"))
    sql(backend, f"update aspect set value = '{{}}' where {row}", PROPERTIES, table("t6"))
    sql(backend, "update entity set present = false where urn like %s", "urn:li:dataJob:%,job0)")
    sql(
        backend,
        "insert into receipt (submission, applied, unchanged, failed, unresolved, created_at)"
        " values ('load', 0, 1, 0, 0, now())",
    )
    gone, twice = [it for it in scene.load.committed.values() if not it.is_good][:2]
    move = """
        update failure set "partition" = %s, source_offset = %s where "partition" = %s and source_offset = %s
    """
    sql(backend, move, twice.partition, twice.offset, gone.partition, gone.offset)

    assert {
        (LOST, "store", table("t5")),
        (DRIFTED, "store", table("t6")),
        (LOST, "store", "job0"),
        (DOUBLED, "outcomes", "unchanged"),
        (LOST, "failure table", gone.mark),
        (DOUBLED, "failure table", twice.mark),
    } <= set(check(scene.site, scene.load))


def test_damage_to_either_index_is_reported(backend, scene, database_kind):
    def put(identifier, urn, label):
        index.put(identifier, json={"urn": urn, "type": "dataset", "label": label}).raise_for_status()

    with httpx.Client(base_url=f"{scene.site.index_url}/_doc", timeout=60) as index:
        index.delete(document_id(table("t7"))).raise_for_status()
        put(document_id(table("t8")), table("t8"), "stale")
        put("second", table("t9"), "t9")
        put("orphan", table("orphan"), "orphan")
    edge = "source = %s and aspect = %s"
    assert sql(backend, f"delete from edge where {edge}", table("t7"), LINEAGE)
    assert sql(backend, f"update edge set destination = 'stale' where {edge}", table("t8"), LINEAGE)
    keys = (*KEYS, *ORDER_KEYS) if database_kind == "mysql" else ()  # PostgreSQL computes them
    columns = ", ".join((*EDGE_COLUMNS, *keys))
    copy = f"insert into edge ({columns}) select {columns} from edge where {edge}"
    assert sql(backend, copy, table("t9"), LINEAGE)

    found = {(it.damage, it.place, it.subject.split()[0]) for it in check(scene.site, scene.load)}
    assert (DRIFTED, "search", table("orphan")) in found
    for place in ("search", "graph"):
        assert {
            (LOST, place, table("t7")),
            (DRIFTED, place, table("t8")),
            (DOUBLED, place, table("t9")),
        } <= found


def test_a_missing_call_is_reported_unless_a_restore_may_have_caught_it_in_the_outbox(edited):
    backend, first_of_each = edited.backend, {(it.kind, it.aspect): it for it in reversed(edited.done)}
    missing = sorted(first_of_each.values(), key=lambda call: call.sent_at)

    def damage(records):
        return [it for it in records if not any(c.sent_at < revision_of(it) < c.answered_at for c in missing)]

    def reported():
        findings = check(site, edited.load, caller.calls)
        return {it.subject for it in findings if (it.damage, it.place) == (LOST, "change log")}

    copy = copy_of(backend, backend.topics.changes, backend.topics.events + ".changes", damage)
    site, caller = replace(edited.site, changes_topic=copy), Caller(None, edited.load, seed=1)
    caller.calls = [replace(call) for call in edited.caller.calls]
    assert reported() == {call.mark for call in missing}

    caller.note_restore(relayed_until=missing[3].answered_at, stopped_at=missing[4].sent_at)
    assert reported() == {call.mark for call in missing[:3] + missing[5:]}


def test_an_event_that_is_missing_late_or_invented_is_reported_and_a_repeat_is_not(edited):
    backend, topic = edited.backend, edited.backend.topics.events
    records = [it for it in read_topic(backend, topic) if b"faults" in it.key]
    missing, altered = (next(it for it in records if text in it.value) for text in (b"HARD_", b"SOFT_"))
    late, _ = next(
        (first, second)
        for first, second in pairwise(sorted(records, key=lambda it: it.key))
        if first.key == second.key
        and b"DownstreamOf" in first.value
        and revision_of(first) < revision_of(second)
    )
    invented = SimpleNamespace(**vars(altered) | {"headers": [("streams-revision", b"%d" % 1)]})
    kept = [it for it in records if it not in (missing, late)]
    copy = copy_of(backend, topic, topic + ".events", lambda _: [*kept, late, invented, *kept])

    findings = check(replace(edited.site, events_topic=copy), edited.load, edited.caller.calls)

    assert {(it.damage, it.place, int(it.subject.split()[1])) for it in findings} == {
        (LOST, "events", revision_of(missing)),
        (OUT_OF_ORDER, "events", revision_of(late)),
        (DRIFTED, "events", 1),
    }


def test_calls_that_are_refused_made_anew_undone_or_never_asked_for_are_reported(edited):
    backend, calls = edited.backend, [replace(call) for call in edited.caller.calls]
    again = next(call for call in calls if call.kind == "edit" and call.outcome == DONE)
    write(backend, [propose(again.urn, EDITS, {"description": "between"})], Origin())
    write(backend, [propose(again.urn, EDITS, {"description": again.mark})], Origin())
    for name in ("unasked", "returned", "redated"):
        write(backend, [propose(table(name), PROPERTIES, {})], Origin())
    hard_delete(backend, [table("unasked"), table("returned")], Origin())
    drain(backend)
    sql(backend, "update entity set present = true where urn = %s", table("returned"))
    row = "name = %s and entity_id = (select id from entity where urn = %s)"
    sql(backend, f"update aspect set revision = revision + 1 where {row}", KEY, table("redated"))
    calls[0].outcome = "500 Internal Server Error"

    assert {
        (DOUBLED, "change log", again.mark),
        (OUT_OF_ORDER, "store", again.mark),
        (DRIFTED, "change log", f"delete of {table('unasked')}"),
        (DRIFTED, "store", table("returned")),
        (DRIFTED, "store", table("redated")),
        (REFUSED, "API", "c0 500 Internal Server Error"),
    } <= set(check(edited.site, edited.load, calls))


def test_a_document_with_an_edit_or_a_soft_delete_that_the_store_lacks_is_reported(edited):
    stale = {"described": {"t_editedDescription": "c1"}, "hidden": {"k_removed": "true"}, "sound": {}}
    for name, fields in stale.items():
        document = {"urn": table(name), "type": "dataset", "label": name, **fields}
        write(edited.backend, [propose(table(name), PROPERTIES, {})], Origin())
        httpx.put(f"{edited.site.index_url}/_doc/{name}", json=document, timeout=60).raise_for_status()

    findings = check(edited.site, edited.load, edited.caller.calls)

    drifted = {name for name in stale if (DRIFTED, "search", table(name)) in findings}
    assert drifted == {"described", "hidden"}


def test_a_record_at_risk_is_excused_only_if_kafka_no_longer_has_it(edited):
    backend, load = edited.backend, edited.load
    load.send_at_risk(20)
    unread = sorted(mark for mark in load.at_risk if load.committed[mark].is_good)

    def drop(records):
        return [it for it in records if dict(it.headers).get(MARK_HEADER, b"").decode() not in unread[:10]]

    copy = copy_of(backend, backend.topics.proposals, backend.topics.events + ".proposals", drop)
    findings = check(replace(edited.site, proposals_topic=copy), load, edited.caller.calls)

    assert {it.subject for it in findings if (it.damage, it.place) == (LOST, "change log")} == {*unread[10:]}
