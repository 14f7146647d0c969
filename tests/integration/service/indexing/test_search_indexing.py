"""The search role, `verify` and `reindex`, on the real engine."""

import base64
import random
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from streams.errors import Unavailable
from streams.model.pipeline.drift import DriftKind
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.queries.search import SearchRequest
from streams.model.urns.urn import column_urn
from streams.search.index import bulk, contents, indexes
from streams.search.query.clauses import EVERYTHING
from streams.service.indexing import document_sender, search_index, search_role, verify_documents
from streams.service.indexing.reindex import reindex
from streams.service.indexing.search_index import live_indexes, refresh, serving_index
from streams.service.indexing.verify import verify
from streams.service.search.queries import search
from streams.service.write.proposals import write
from tests.support.samples import dataset, schema, unique
from tests.support.search import found, put, where
from tests.support.stack import drain, eventually, next_fetch, relay_all

pytestmark = pytest.mark.search_engine


@pytest.fixture
def urn():
    return dataset(unique())


def describe(backend, urn, text):
    put(backend, {urn: {"datasetProperties": {"description": text}}})


def hard_delete(backend, urn):
    write(backend, [propose(urn, "datasetKey", None, ChangeType.DELETE)], Origin())


def finds(backend, urn, text="*", **options):
    return found(backend, text, urns=[urn], **options) == [urn]


def drift(backend, **options):
    return {(it.kind, it.urn, it.repaired) for it in verify_documents.verify_documents(backend, **options)}


def by_hand(backend, method, document_id, body=None):
    backend.search.request(method, f"/{backend.search.alias}/_doc/{document_id}?refresh=true", body)


def configure(backend, **settings):
    named = {name.replace("__", "."): value for name, value in settings.items()}
    backend.search.request("PUT", f"/{backend.search.alias}/_settings", named)


def with_properties(names):
    listed = [
        {"propertyUrn": f"urn:li:structuredProperty:{name}", "values": [{"string": name}]} for name in names
    ]
    return {"structuredProperties": {"properties": listed}}


def spy_on_bulk(monkeypatch):
    requests, send = [], bulk.send

    def spy(engine, index, writes):
        requests.append(list(writes))
        return send(engine, index, writes)

    monkeypatch.setattr(bulk, "send", spy)
    return requests


def test_aspects_written_back_to_back_make_one_whole_document(backend, urn, monkeypatch):
    requests = spy_on_bulk(monkeypatch)
    describe(backend, urn, "ledger")
    put(backend, {urn: {"globalTags": {"tags": [{"tag": "urn:li:tag:gold"}]}}})
    put(backend, {urn: {"ownership": {"owners": [{"owner": "urn:li:corpGroup:ops", "type": "DATAOWNER"}]}}})
    put(backend, {urn: {"domains": {"domains": ["urn:li:domain:money"]}}})
    drain(backend, "search")
    assert finds(backend, urn, "/q description:ledger tags:gold owners:ops domains:money")
    assert [it.urn for request in requests for it in request].count(urn) == 1


def test_a_change_that_an_earlier_read_covered_is_not_indexed_again(backend, urn, monkeypatch):
    describe(backend, urn, "first")
    relay_all(backend)
    fetch = next_fetch(backend, "search")
    describe(backend, urn, "second")
    search_role.handle(backend, fetch)
    requests = spy_on_bulk(monkeypatch)
    drain(backend, "search")
    assert requests == []
    assert finds(backend, urn, "second")


def test_a_late_write_neither_replaces_a_newer_one_nor_revives_a_deleted_entity(backend, urn, monkeypatch):
    requests = spy_on_bulk(monkeypatch)
    describe(backend, urn, "older")
    drain(backend, "search")
    late = [it for it in requests[-1] if it.urn == urn]
    describe(backend, urn, "newer")
    drain(backend, "search")
    assert bulk.send(backend.search, serving_index(backend), late).overtaken == [urn]
    assert finds(backend, urn, "newer")
    hard_delete(backend, urn)
    drain(backend, "search")
    bulk.send(backend.search, serving_index(backend), late)
    refresh(backend)
    assert not finds(backend, urn, all_types=True, include_soft_deleted=True)
    describe(backend, urn, "reborn")
    drain(backend, "search")
    assert finds(backend, urn, "reborn")


def test_immense_values_and_urns_are_indexed(backend, urn):
    image = base64.b64encode(random.Random(1).randbytes(75_000)).decode()
    column = column_urn(urn, "c" * 2_000)
    wide = schema(*(f"column_{n}" for n in range(1_500)))
    put(backend, {urn: {"schemaMetadata": wide}, column: {"status": {"removed": False}}})
    for name, text in (
        ("before", f"![](data:image/png;base64,{image})"),
        ("after", f"{'😀' * 9_000} {image} finale"),
    ):
        put(backend, {urn: {"datasetProperties": {"name": name, "description": text}}})
        drain(backend, "search")
        assert finds(backend, urn, name)
    assert finds(backend, urn, "finale column_1499")
    assert finds(backend, column)


def test_structured_properties_add_no_fields_and_filter_separately(backend, urn):
    other, path = dataset(unique()), f"/{backend.search.alias}/_mapping"
    before = backend.search.request("GET", path)
    put(
        backend,
        {urn: with_properties(["a.b", *(f"p{n}" for n in range(1_098))]), other: with_properties(["a_b"])},
    )
    drain(backend, "search")
    assert found(backend, filter=where("structuredProperties.a.b", condition="EXISTS")) == [urn]
    assert found(backend, filter=where("structuredProperties.a_b", condition="EXISTS")) == [other]
    assert found(backend, filter=where("structuredProperties.p1", "p2")) == []
    assert backend.search.request("GET", path) == before


def test_a_blocked_index_moves_no_offset_and_loses_nothing(backend, urn):
    describe(backend, urn, "patient")
    configure(backend, blocks__write=True)
    with pytest.raises(Unavailable):
        drain(backend, "search")
    configure(backend, blocks__write=None)
    drain(backend, "search")
    assert finds(backend, urn, "patient")


def test_a_refused_document_harms_no_neighbour_and_shows_in_verify(backend, urn):
    neighbour = dataset(unique())
    configure(backend, mapping__nested_objects__limit=1)
    put(backend, {urn: with_properties("ab"), neighbour: with_properties("a")})
    drain(backend, "search")
    assert finds(backend, neighbour)
    (refused,) = verify_documents.verify_documents(backend, urns=[urn], repair=True)
    assert (refused.kind, refused.repaired, "nested" in refused.detail) == (DriftKind.REFUSED, False, True)
    configure(backend, mapping__nested_objects__limit=100_000)
    assert drift(backend, repair=True) == {(DriftKind.REFUSED, urn, True)}
    assert finds(backend, urn)


def test_requests_are_bounded_in_bytes(backend, monkeypatch):
    monkeypatch.setattr(
        backend, "settings", backend.settings.model_copy(update={"search_bulk_bytes": 20_000})
    )
    requests = spy_on_bulk(monkeypatch)
    put(
        backend,
        {dataset(unique()): {"datasetProperties": {"description": "padding " * 300}} for _ in range(20)},
    )
    drain(backend, "search")
    assert sum(map(len, requests)) == 20
    assert max(sum(len(it.lines) for it in request) for request in requests) <= 20_000


def test_a_search_under_way_outlasts_the_switch_to_a_new_index(backend, urn):
    describe(backend, urn, "read slowly")
    drain(backend, "search")
    old = serving_index(backend)
    pages = contents.pages(backend.search, backend.search.alias, EVERYTHING)
    next(pages)
    with ThreadPoolExecutor() as pool:
        rebuild = pool.submit(search_index.rebuild_index, backend)
        eventually(lambda: serving_index(backend) not in (old, None))
        wait([rebuild], timeout=1)
        list(pages)
        rebuild.result()
    assert old not in indexes.existing(backend.search)


def test_a_deleted_index_is_rebuilt_by_the_next_write(backend, urn):
    later = dataset(unique())
    describe(backend, urn, "survivor")
    drain(backend, "search")
    indexes.drop(backend.search, [serving_index(backend)])
    with pytest.raises(Unavailable, match="index is missing"):
        found(backend)
    assert drift(backend) == {(DriftKind.MISSING, backend.search.alias, False)}
    describe(backend, later, "survivor")
    relay_all(backend)
    search_role.handle(backend, next_fetch(backend, "search"))
    assert set(found(backend, "survivor")) == {urn, later}
    assert list(indexes.existing(backend.search)) == [serving_index(backend)]


def test_verify_finds_and_repairs_each_kind_of_drift_but_no_write_in_flight(backend, monkeypatch):
    removed, altered, revived, orphan, in_flight = (dataset(unique("drift")) for _ in range(5))
    for each in (removed, altered, revived):
        describe(backend, each, "truth")
    hard_delete(backend, revived)
    drain(backend, "search")
    by_hand(backend, "DELETE", bulk.document_id(removed))
    for each in (altered, revived):
        by_hand(backend, "PUT", bulk.document_id(each), {"urn": each, "type": "dataset", "words": "untrue"})
    by_hand(backend, "PUT", "planted", {"urn": orphan, "type": "dataset", "words": "untrue"})
    kinds = {removed: "missing", altered: "stale", revived: "orphaned", orphan: "orphaned"}
    # The search role runs while verify waits for it.
    monkeypatch.setattr(verify_documents, "wait_until_idle", lambda backend, roles: drain(backend, *roles))
    describe(backend, in_flight, "one")
    assert drift(backend) == {(kind, each, False) for each, kind in kinds.items()}
    assert drift(backend, urns=[altered]) == {("stale", altered, False)}
    assert drift(backend, like=f"%{orphan[-16:]}") == {("orphaned", orphan, False)}
    describe(backend, in_flight, "two")
    assert drift(backend, repair=True) == {(kind, each, True) for each, kind in kinds.items()}
    assert (set(found(backend, "truth")), found(backend, "untrue")) == ({removed, altered}, [])
    describe(backend, altered, "onward")
    drain(backend, "search", "graph")
    assert finds(backend, altered, "onward")
    assert list(verify(backend)) == []


def test_reindex_serves_throughout_and_keeps_writes_behind_its_scan(backend, urn, monkeypatch):
    describe(backend, urn, "scanned")
    drain(backend, "search", "graph")
    old = serving_index(backend)

    def fill_then_write(backend, *arguments):
        count = document_sender.fill(backend, *arguments)
        describe(backend, urn, "behind")
        drain(backend, "search", "graph")
        assert serving_index(backend) == old
        assert finds(backend, urn, "behind")
        return count

    monkeypatch.setattr(search_index, "fill", fill_then_write)
    assert reindex(backend).documents > 0
    assert finds(backend, urn, "behind")
    assert list(indexes.existing(backend.search)) == [serving_index(backend)] != [old]


def test_a_rebuild_reads_every_page_however_far_apart_the_ids_are(backend, monkeypatch):
    word, urns = unique("paged"), [dataset(unique()) for _ in range(7)]
    for each in urns:
        describe(backend, each, word)
        with backend.storage.unit_of_work(discard=True) as work:
            work.entities.lock(dataset(unique()) for _ in range(50))  # which uses up their ids
    monkeypatch.setattr(document_sender, "_SCANNED_AT_ONCE", 3)

    search_index.rebuild_index(backend)

    assert set(found(backend, word)) == set(urns)
    drain(backend, "search")


def test_a_killed_build_is_cleared_up_and_two_at_once_take_turns(backend, monkeypatch):
    drain(backend, "search", "graph")
    total = search(backend, SearchRequest(all_types=True)).total
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(search_index, "fill", lambda *_: 1 / 0)
        search_index.rebuild_index(backend)
    assert len(live_indexes(backend)) == 2
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(reindex, backend) for _ in range(2)]
        while not all(run.done() for run in runs):
            assert search(backend, SearchRequest(all_types=True)).total == total
    assert runs[0].result() == runs[1].result()
    assert [it.name for it in live_indexes(backend)] == list(indexes.existing(backend.search))
    assert drift(backend) == set()


def test_a_scroll_that_the_engine_has_lost_is_an_outage(backend, urn, monkeypatch):
    describe(backend, urn, "listed")
    drain(backend)
    refresh(backend)
    request = backend.search.request

    def as_after_a_restart(method, path, body=None, **options):
        if (method, path) == ("POST", "/_search/scroll"):
            request("DELETE", path, {"scroll_id": body["scroll_id"]})
        return request(method, path, body, **options)

    monkeypatch.setattr(backend.search, "request", as_after_a_restart)
    with pytest.raises(Unavailable):
        list(contents.pages(backend.search, serving_index(backend), EVERYTHING))
