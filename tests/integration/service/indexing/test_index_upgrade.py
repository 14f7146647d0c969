"""An index of an earlier format rebuilds itself while it serves."""

import threading
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from streams.cli.main import build_app
from streams.model.pipeline.drift import DriftKind
from streams.search.index import bulk, indexes
from streams.service.indexing import document_sender, lost_commits, search_index, search_role
from streams.service.indexing.search_index import is_outdated, live_indexes, serving_index
from streams.service.indexing.verify_documents import verify_documents
from streams.service.pipeline.progress import WaitTimedOut, wait_for_index_upgrade
from tests.support.samples import dataset
from tests.support.search import found, put
from tests.support.stack import Stack, drain, eventually, relay_all

pytestmark = pytest.mark.search_engine

URNS = [dataset(f"Wrocław_{number}") for number in range(6)]


@pytest.fixture
def old(backend):
    """Serves an index with no format, few fields, a field of another type, and other words."""
    put(backend, {urn: {"datasetProperties": {"description": "kept"}} for urn in URNS})
    drain(backend, "search")
    engine, index = backend.search, f"{backend.search.alias}-{1:016}"
    indexes.drop(engine, indexes.existing(engine))
    keyword = {"type": "keyword"}
    fields = {"urn": keyword, "type": keyword, "label_length": {"type": "long"}, "words": {"type": "text"}}
    aliases = {engine.alias: {}, indexes.write_alias(index): {}}
    engine.request(
        "PUT", f"/{index}", {"mappings": {"dynamic": "strict", "properties": fields}, "aliases": aliases}
    )
    bulk.send(
        engine, index, [bulk.encode(it, 1, {"urn": it, "type": "dataset", "words": "kept"}) for it in URNS]
    )
    indexes.refresh(engine, index)
    with backend.storage.database.transaction() as tx:
        tx.execute("delete from search_index")
        tx.execute(
            "insert into search_index (name, alias, complete, format) values (%s, %s, true, '')",
            [index, engine.alias],
        )
    assert (found(backend, "kept"), found(backend, "wroclaw")) == (URNS, [])
    return index


@pytest.fixture
def run(backend, monkeypatch):
    monkeypatch.setattr("streams.bootstrap.open_backend", lambda **_: nullcontext(backend))
    return lambda line: CliRunner().invoke(build_app(), line.split(), catch_exceptions=False)


def assert_upgraded(backend, old):
    assert found(backend, "wroclaw") == URNS
    assert [it.name for it in live_indexes(backend)] == list(indexes.existing(backend.search)) != [old]
    assert list(verify_documents(backend)) == []


def test_migrate_rebuilds_an_old_index_once(backend, old, run):
    assert run("migrate").exit_code == 0
    assert_upgraded(backend, old)
    rebuilt = serving_index(backend)
    run("migrate")
    assert serving_index(backend) == rebuilt


def test_the_old_index_takes_writes_and_a_killed_rebuild_resumes(backend, old, run, monkeypatch):
    run("migrate --no-wait")
    with pytest.raises(WaitTimedOut, match="rebuild its index"):
        wait_for_index_upgrade(backend, 0)
    target, sent, send = live_indexes(backend)[-1].name, [], bulk.send

    def die_once_at_the_last(engine, index, writes):
        sent.extend(it.urn for it in writes)
        if URNS[-1] in sent[-len(writes) :] and sent.count(URNS[-1]) == 1:
            raise KeyboardInterrupt
        return send(engine, index, writes)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(bulk, "send", die_once_at_the_last)
        patched.setattr(document_sender, "_SCANNED_AT_ONCE", 50)
        patched.setattr(document_sender, "_SCANS_PER_CHECKPOINT", 1)
        search_index.upgrade_index(backend)

    search_role.prepare(backend)
    behind = "urn:li:dataPlatform:hive"
    assert behind in sent[:100]
    put(
        backend,
        {behind: {"dataPlatformInfo": {"name": "meanwhile", "type": "OTHERS", "datasetNameDelimiter": "."}}},
    )
    drain(backend, "search")
    assert serving_index(backend) == old
    assert (found(backend, "kept"), found(backend, "meanwhile", all_types=True)) == (URNS, [behind])

    sent.clear()
    monkeypatch.setattr(bulk, "send", lambda *call: sent.extend(it.urn for it in call[2]) or send(*call))
    search_index.upgrade_until(backend, threading.Event())
    assert URNS[-1] in sent and len(sent) <= 50
    assert serving_index(backend) == target
    assert found(backend, "meanwhile", all_types=True) == [behind]
    assert_upgraded(backend, old)


def test_a_rebuild_that_is_told_to_stop_leaves_the_old_index_serving(backend, old, monkeypatch):
    stopping = threading.Event()
    monkeypatch.setattr(search_index, "fill", lambda *call: stopping.set() or document_sender.fill(*call))
    search_index.upgrade_until(backend, stopping)
    assert serving_index(backend) == old


def test_verify_reports_an_old_index_once_and_repair_rebuilds_it(backend, old):
    for repair in (False, True):
        (drift,) = verify_documents(backend, repair=repair)
        assert (drift.kind, drift.urn, drift.repaired) == (DriftKind.STALE, backend.search.alias, repair)
    assert_upgraded(backend, old)


def test_the_check_for_lost_commits_waits_for_the_upgrade_and_does_not_start_it(backend, old):
    def is_checked():
        lost_commits.repair_once(backend)
        state = backend.storage.run(lambda work: work.journal.state())
        return state.search_term == state.term

    assert (is_checked(), serving_index(backend)) == (False, old)
    search_index.upgrade_index(backend)
    assert is_checked()


def test_a_worker_indexes_while_another_process_builds_and_takes_over_when_that_ends(backend, old, tmp_path):
    with Stack(backend, tmp_path) as stack:
        with backend.storage.index_build_lock(wait=True):
            stack.start("search")
            put(backend, {dataset("early"): {"status": {"removed": False}}})
            relay_all(backend)
            stack.wait()
            assert (found(backend, "early"), serving_index(backend)) == ([dataset("early")], old)
        eventually(lambda: not is_outdated(backend) and len(indexes.existing(backend.search)) == 1)
        assert_upgraded(backend, old)
