"""The floor: what a load left in the three services, sent straight to them in bulk, side by side.

The journal is left out. It is a second copy of the changes, and so a cost of ours and not of the services.
"""

import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg

from benchmarks.rig import Rig, RunDoesNotCount, bulk_producer, connect, records_in
from streams.model.pipeline.grouping import in_groups
from streams.search.index import bulk, indexes
from streams.service.backend import Backend
from tests.support.kafka import read_topic

_TOPIC_KINDS = ("changes", "timeseries", "events")


@dataclass(frozen=True)
class Documents:
    count: int
    bulk_requests: list[bytes]


@dataclass(frozen=True)
class Prepared:
    # For each table that has rows, its binary COPY data.
    rows: dict[str, bytes]
    # For each kind of topic, the keys, values and headers.
    messages: dict[str, list[tuple[bytes, bytes, Any]]]
    documents: Documents


def prepare(backend: Backend) -> Prepared:
    with connect(backend) as database:
        rows = {table: _dump(database, table) for table in _filled_tables(database)}
    messages = {
        kind: [
            (it.key, it.value, list(it.headers)) for it in read_topic(backend, getattr(backend.topics, kind))
        ]
        for kind in _TOPIC_KINDS
    }
    return Prepared(rows, messages, prepare_documents(backend))


def prepare_documents(backend: Backend) -> Documents:
    engine = backend.search
    reply = engine.request("POST", f"/{engine.alias}/_search?scroll=1m", {"size": 5000, "sort": ["_doc"]})
    writes = []
    while hits := reply["hits"]["hits"]:
        writes += [bulk.encode(hit["_source"]["urn"], 1, hit["_source"]) for hit in hits]
        reply = engine.request("POST", "/_search/scroll", {"scroll": "1m", "scroll_id": reply["_scroll_id"]})
    engine.request("DELETE", "/_search/scroll", {"scroll_id": reply["_scroll_id"]})
    groups = in_groups(writes, lambda write: len(write.lines), backend.settings.search_bulk_bytes)
    return Documents(len(writes), [b"".join(write.lines for write in group) for group in groups])


def pipeline_seconds(rig: Rig, prepared: Prepared, total_seconds: float) -> float:
    """The mean time of a pass. One is too short to be steady, so they go on for `total_seconds`."""
    passes: list[float] = []
    with rig.stack() as stack, connect(stack.backend) as database:
        producer = bulk_producer(stack.backend, {"delivery.report.only.error": True})
        producer.list_topics(timeout=60)  # connects
        while sum(passes) < total_seconds:
            database.execute(f"truncate {', '.join(prepared.rows)} cascade")
            rig.settle(stack.backend)
            passes.append(_pass_seconds(stack.backend, database, producer, prepared))
    return statistics.mean(passes)


def documents_seconds(backend: Backend, documents: Documents) -> float:
    """Like a rebuild, and unlike a load, this begins with no index."""
    started = time.perf_counter()
    index = indexes.create(backend.search, backend.model)
    _index_documents(backend, index, documents)
    seconds = time.perf_counter() - started
    _check_and_drop(backend, index, documents)
    return seconds


def _pass_seconds(backend: Backend, database: Any, producer: Any, prepared: Prepared) -> float:
    expected = _output_records(backend) + sum(map(len, prepared.messages.values()))
    index = indexes.create(backend.search, backend.model)
    started = time.perf_counter()
    with _short_switch_interval(), ThreadPoolExecutor(3) as pool:
        sending = [
            pool.submit(_index_documents, backend, index, prepared.documents),
            pool.submit(_copy_rows, database, prepared),
            pool.submit(_publish, backend, producer, prepared),
        ]
    seconds = time.perf_counter() - started
    for each in sending:
        each.result()
    _check_and_drop(backend, index, prepared.documents)
    if _output_records(backend) != expected:
        raise RunDoesNotCount("Kafka lacks some of the floor's messages")
    return seconds


@contextmanager
def _short_switch_interval() -> Iterator[None]:
    """Otherwise each write to a socket waits 5 ms for the GIL, which the thread that publishes holds."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _filled_tables(database: psycopg.Connection[Any]) -> list[str]:
    tables = "select relname from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace"
    names = [name for (name,) in database.execute(tables).fetchall()]
    return [name for name in names if database.execute(f"select 1 from {name} limit 1").fetchone()]


def _dump(database: psycopg.Connection[Any], table: str) -> bytes:
    with database.cursor().copy(f"copy {table} to stdout (format binary)") as copy:
        return b"".join(map(bytes, copy))


def _copy_rows(database: psycopg.Connection[Any], prepared: Prepared) -> None:
    with database.transaction():
        database.execute("set local session_replication_role = replica")  # what triggers wrote is copied too
        for table, data in prepared.rows.items():
            with database.cursor().copy(f"copy {table} from stdin (format binary)") as copy:
                copy.write(data)


def _publish(backend: Backend, producer: Any, prepared: Prepared) -> None:
    for kind, messages in prepared.messages.items():
        topic = getattr(backend.topics, kind)
        for key, value, headers in messages:
            producer.produce(topic, value, key, headers=headers)
    producer.flush()


def _output_records(backend: Backend) -> int:
    return sum(records_in(backend, getattr(backend.topics, kind)) for kind in _TOPIC_KINDS)


def _index_documents(backend: Backend, index: str, documents: Documents) -> None:
    engine = backend.search
    send = partial(engine.request, "POST", f"/{index}/_bulk?filter_path=errors")
    with ThreadPoolExecutor(2) as pool:  # as many at once as the product sends
        if any(reply["errors"] for reply in pool.map(send, documents.bulk_requests)):
            raise RunDoesNotCount("the search engine refused a document")
    indexes.finish(engine, index)


def _check_and_drop(backend: Backend, index: str, documents: Documents) -> None:
    if backend.search.request("GET", f"/{index}/_count")["count"] != documents.count:
        raise RunDoesNotCount("some of the floor's documents are not searchable")
    indexes.drop(backend.search, [index])
