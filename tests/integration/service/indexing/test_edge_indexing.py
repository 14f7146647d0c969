import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from streams.kafka.messages.changes import ASPECT_HEADER, REVISION_HEADER
from streams.model.pipeline.drift import DriftKind
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.queries.graph import Side
from streams.service.indexing import graph_role
from streams.service.indexing import verify_edges as verifying
from streams.service.indexing.reindex import reindex
from streams.service.indexing.verify_edges import is_current, verify_edges
from streams.service.lineage.relationships import relationships
from streams.storage.sql.graph.edges import SqlEdges
from tests.support.aspects import tags
from tests.support.databases import is_mysql, url_of
from tests.support.kafka import submit
from tests.support.lineage import UP, degrees, erase, index, job, job_io, moment, store, tables
from tests.support.samples import dataset, unique, upstreams
from tests.support.stack import drain, next_fetch, relay_all


def sql(backend, query, *parameters):
    with backend.storage.database.transaction() as tx:
        cursor = tx.execute(query, parameters)
        return cursor.fetchall() if query.startswith("select") else None


def unread(backend):
    relay_all(backend)
    return next_fetch(backend, "graph")


def deliver(backend, fetch, records):
    """Hands the graph role these records, as if they were the next of one of the fetch's partitions."""
    span = fetch.spans[0]
    [(start,)] = sql(
        backend,
        "select next_offset from consumed_offset"
        ' where (consumer_group, topic_id, "partition") = (%s, %s, %s)',
        fetch.group,
        span.topic_id,
        span.partition,
    )
    moved = [copy_of(record, offset=start) for record in records]
    graph_role.handle(backend, replace(fetch, spans=[replace(span, start=start, end=start, records=moved)]))


def copy_of(record, **changed):
    fields = {
        name: getattr(record, name) for name in ("topic", "partition", "offset", "key", "value", "headers")
    }
    return SimpleNamespace(**fields | changed, leader_epoch=None)


def skip(backend, fetch):
    graph_role.handle(backend, replace(fetch, spans=[replace(span, records=[]) for span in fetch.spans]))


def drift(backend, *urns, repair=False):
    return sorted((each.urn, each.kind) for each in verify_edges(backend, urns=urns or None, repair=repair))


def test_patches_to_a_long_list_write_only_the_changed_edges(backend):
    [wide], sources = tables("w"), [dataset(f"{unique()}.{n}") for n in range(5200)]
    index(backend, (wide, "upstreamLineage", upstreams(*sources[:5000])))
    identity = "id" if is_mysql(url_of(backend)) else "ctid::text, xmin::text"
    rows = f"select {identity} from edge where source = %s"
    before = set(sql(backend, rows, wide))

    def add(urn):
        operation = {"op": "add", "path": f"/upstreams/{urn}", "value": upstreams(urn)["upstreams"][0]}
        return propose(wide, "upstreamLineage", [operation], ChangeType.PATCH)

    submit(backend, map(add, sources[5000:]), Origin())
    drain(backend, "writer", "graph")
    after = set(sql(backend, rows, wide))
    assert before < after
    assert len(after) == 5200
    assert sql(backend, "select destination from past_edge where source = %s", wide) == []
    index(backend, erase(wide))


def test_deleting_one_aspect_leaves_the_edge_that_another_asserts(backend):
    [table], tag = tables("t"), unique()
    edited = {"editableSchemaFieldInfo": [{"fieldPath": "id", "globalTags": tags(tag)}]}
    index(backend, (table, "globalTags", tags(tag)), (table, "editableSchemaMetadata", edited))
    index(backend, propose(table, "globalTags", None, ChangeType.DELETE))
    [left] = relationships(backend, [table], Side.OUTGOING)[table].relationships
    assert (left.aspect, left.destination) == ("editableSchemaMetadata", f"urn:li:tag:{tag}")


def test_a_repeated_fetch_or_message_changes_nothing(backend):
    a, b, c = tables("abc")
    store(backend, (c, "upstreamLineage", upstreams(a)))
    first = unread(backend)
    graph_role.handle(backend, first)
    index(backend, (c, "upstreamLineage", upstreams(b)))
    graph_role.handle(backend, first)
    deliver(backend, first, first.records())
    assert degrees(backend, c, UP) == {b: 1}
    assert sql(backend, "select destination from past_edge where source = %s", c) == [(a,)]


def test_an_entitys_changes_in_reverse_order_lose_nothing(backend):
    old, new, table = tables("ont")
    store(
        backend,
        (table, "upstreamLineage", upstreams(old)),
        (table, "status", {"removed": True}),
        erase(table),
        (table, "globalTags", tags("kept")),
        (table, "upstreamLineage", upstreams(new)),
    )
    fetch = unread(backend)
    for record in reversed(fetch.records()):
        deliver(backend, fetch, [record])
    skip(backend, fetch)
    assert (degrees(backend, table, UP), degrees(backend, new)) == ({new: 1}, {table: 1})
    assert relationships(backend, [table], Side.OUTGOING, ["TaggedWith"])[table].total == 1
    assert drift(backend, table) == []


def test_edges_and_offsets_commit_together(backend, monkeypatch):
    a, b = tables("ab")
    store(backend, (b, "upstreamLineage", upstreams(a)))
    fetch = unread(backend)
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(SqlEdges, "save_revisions", lambda *_: 1 / 0)
        graph_role.handle(backend, fetch)
    assert degrees(backend, a) == {}
    drain(backend, "graph")
    assert degrees(backend, a) == {b: 1}


def test_very_long_urns_and_nul_do_not_stop_the_role(backend):
    [table] = tables("t")
    long, with_nul = dataset("".join(unique() for _ in range(1700))), dataset("a\0b")
    value = upstreams(long, with_nul)
    value["upstreams"][0]["properties"] = {"k\0": "v\0"}
    index(backend, (table, "upstreamLineage", value))
    assert degrees(backend, long) == degrees(backend, with_nul) == {table: 1}
    assert drift(backend, table) == []


def test_an_unreadable_change_harms_no_neighbour_and_is_repaired(backend):
    a, spoilt, fine = tables("asf")
    store(backend, (spoilt, "upstreamLineage", upstreams(a)), (fine, "upstreamLineage", upstreams(a)))
    fetch = unread(backend)

    def cut_short(record):
        return copy_of(record, value=record.value[:9]) if record.key == spoilt.encode() else record

    foreign = copy_of(fetch.records()[0], key=None, value=None, headers=[])
    lineage = next(it for it in fetch.records() if (ASPECT_HEADER, b"upstreamLineage") in it.headers)
    forged = copy_of(lineage, key=a.encode(), headers=[*lineage.headers, (REVISION_HEADER, b"9" * 30)])
    deliver(backend, fetch, [foreign, forged, *map(cut_short, fetch.records())])
    skip(backend, fetch)
    assert degrees(backend, a) == {fine: 1}
    assert drift(backend, spoilt, fine, repair=True) == [(spoilt, DriftKind.MISSING)]
    assert degrees(backend, a) == {fine: 1, spoilt: 1}


def test_each_kind_of_damage_is_found_and_mended(backend):
    a, missing, stale, orphaned, hidden, revived, unlisted = everything = tables("amsohru")
    index(backend, *[(urn, "upstreamLineage", upstreams(a)) for urn in everything[1:]], erase(revived))
    assert drift(backend) == []
    sql(backend, "delete from edge where source = %s", missing)
    sql(backend, "update edge set flow = 0 where source = %s", stale)
    sql(backend, "update edge set aspect = 'domains' where source = %s", orphaned)
    sql(backend, "insert into deletion (urn, hard, since) values (%s, false, 1)", hidden)
    sql(backend, "delete from deletion where urn = %s", revived)
    sql(backend, "delete from asserter where urn = %s", unlisted)
    expected = sorted(
        [
            (missing, DriftKind.MISSING),
            (stale, DriftKind.STALE),
            (hidden, DriftKind.ORPHANED),
            (revived, DriftKind.MISSING),
            *[
                (urn, kind)
                for urn in (orphaned, unlisted)
                for kind in (DriftKind.MISSING, DriftKind.ORPHANED)
            ],
        ]
    )
    assert drift(backend) == expected
    assert drift(backend, repair=True) == expected
    assert drift(backend) == []
    assert set(degrees(backend, a)) == {missing, stale, orphaned, hidden, unlisted}


def test_writes_in_flight_are_no_drift_and_a_repair_leaves_them_their_history(backend, monkeypatch):
    a, b, c, table = tables("abct")
    store(backend, (table, "upstreamLineage", upstreams(a)))
    first = moment(backend)
    store(backend, (table, "upstreamLineage", upstreams(b)))
    assert not is_current(backend, [table])

    def catch_up_while_another_write_lands(*_, **__):
        drain(backend, "graph")
        store(backend, (table, "upstreamLineage", upstreams(c)))

    monkeypatch.setattr(verifying, "wait_until_idle", catch_up_while_another_write_lands)
    assert drift(backend, table, repair=True) == []
    drain(backend, "graph")
    assert is_current(backend, [table])
    assert (degrees(backend, table, UP), degrees(backend, table, UP, as_of=first)) == ({c: 1}, {a: 1})


def test_a_repair_during_writes_finds_the_damage_and_nothing_else(backend):
    a, b, damaged, *busy = tables("abdwxyz")
    index(backend, (damaged, "upstreamLineage", upstreams(a)))
    sql(backend, "delete from edge where source = %s", damaged)

    def keep_writing():
        for source in (a, b) * 4:
            index(backend, *[erase(urn) for urn in busy[:2]])
            index(backend, *[(urn, "upstreamLineage", upstreams(source)) for urn in busy])

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(keep_writing)
        found = drift(backend, damaged, *busy, repair=True)
        while not writing.done():
            found += drift(backend, damaged, *busy, repair=True)
        writing.result()
    assert found == [(damaged, DriftKind.MISSING)]
    assert (set(degrees(backend, a)), set(degrees(backend, b))) == ({damaged}, set(busy))


def test_lost_changes_are_recovered_from_the_store(backend):
    (a, b, c), load, gone = tables("abc"), job("load"), job("gone")
    index(
        backend,
        (load, "dataJobInputOutput", job_io([a], [b])),
        (gone, "dataJobInputOutput", job_io([a], [b])),
    )
    before = moment(backend)
    store(backend, (load, "dataJobInputOutput", job_io([a], [c])), erase(gone))
    skip(backend, unread(backend))
    graph_role.recover(backend)
    assert degrees(backend, a) == {load: 1, c: 2}
    assert degrees(backend, a, as_of=before) == {load: 1, gone: 1, b: 2}
    assert drift(backend, load, gone) == []


def test_a_reindex_restores_the_edges_and_keeps_their_history(backend):
    a, b, table = tables("abt")
    index(backend, (table, "upstreamLineage", upstreams(a)))
    before = moment(backend)
    index(backend, (table, "upstreamLineage", upstreams(b)))
    drain(backend, "search")
    sql(backend, "delete from edge where source = %s", table)
    reindex(backend)
    assert (degrees(backend, table, UP), degrees(backend, table, UP, as_of=before)) == ({b: 1}, {a: 1})


def test_a_custom_entity_type_has_lineage_with_no_code(new_backend, tmp_path):
    key = {"name": "exportKey", "keyForEntity": "export", "entityAspects": ["exportInfo"]}
    reads = {"/*": {"name": "Exports", "entityTypes": ["dataset"], "isLineage": True}}
    for aspect, field in [
        (key, {"name": "id", "type": "string"}),
        (
            {"name": "exportInfo"},
            {"name": "reads", "type": {"type": "array", "items": "string"}, "Relationship": reads},
        ),
    ]:
        schema = {"type": "record", "name": aspect["name"], "Aspect": aspect, "fields": [field]}
        (tmp_path / f"{aspect['name']}.avsc").write_text(json.dumps(schema))
    backend, [table] = new_backend(schema_folder=tmp_path), tables("t")
    index(backend, ("urn:li:export:daily", "exportInfo", {"reads": [table]}))
    assert degrees(backend, table) == {"urn:li:export:daily": 1}
