"""The floor: what a load left in the three services, sent straight to them in bulk, side by side."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks.rig import Rig, RunDoesNotCount
from streams.kafka.messages.message import Message
from streams.model.pipeline.grouping import in_groups
from streams.search.index import bulk, indexes
from tests.support.kafka import read_topic

_TABLES = (
    "entity",
    "aspect",
    "aspect_version",
    "timeseries_point",
    "asserter",
    "edge",
    "past_edge",
    "deletion",
)


@dataclass(frozen=True)
class Prepared:
    rows: dict[str, bytes]
    # For each kind of topic, the keys, values and headers.
    messages: dict[str, list[tuple[bytes, bytes, Any]]]
    bulk_requests: list[bytes]
    documents: int


def prepare(backend: Any) -> Prepared:
    with backend.storage.database.transaction() as tx:
        rows = {table: _dump(tx, table) for table in _TABLES}
    messages = {
        kind: [(it.key, it.value, it.headers) for it in read_topic(backend, getattr(backend.topics, kind))]
        for kind in ("changes", "timeseries", "events")
    }
    writes = _documents(backend.search)
    groups = in_groups(writes, lambda write: len(write.lines), backend.settings.search_bulk_bytes)
    requests = [b"".join(write.lines for write in group) for group in groups]
    return Prepared(rows, messages, requests, len(writes))


def pipeline_seconds(rig: Rig, prepared: Prepared) -> float:
    with rig.stack() as stack, ThreadPoolExecutor(3) as pool:
        backend = stack.backend
        with backend.storage.database.transaction() as tx:
            tx.execute(f"truncate {', '.join(_TABLES)}")
        messages = [
            Message(getattr(backend.topics, kind), *each)
            for kind, of_kind in prepared.messages.items()
            for each in of_kind
        ]
        backend.publisher.publish(messages[:1])  # connects
        rig.settle(backend)
        started = time.perf_counter()
        lanes = [
            pool.submit(_copy_rows, backend, prepared),
            pool.submit(backend.publisher.publish, messages),
            pool.submit(_index_documents, backend, prepared),
        ]
        for lane in lanes:
            lane.result()
        return time.perf_counter() - started


def documents_seconds(rig: Rig, prepared: Prepared) -> float:
    with rig.stack() as stack:
        started = time.perf_counter()
        _index_documents(stack.backend, prepared)
        return time.perf_counter() - started


def _dump(tx: Any, table: str) -> bytes:
    with tx.cursor().copy(f"copy {table} to stdout (format binary)") as copy:
        return b"".join(map(bytes, copy))


def _documents(engine: Any) -> list[bulk.Write]:
    reply = engine.request("POST", f"/{engine.alias}/_search?scroll=1m", {"size": 5000, "sort": ["_doc"]})
    writes = []
    while hits := reply["hits"]["hits"]:
        writes += [bulk.encode(hit["_source"]["urn"], 1, hit["_source"]) for hit in hits]
        reply = engine.request("POST", "/_search/scroll", {"scroll": "1m", "scroll_id": reply["_scroll_id"]})
    engine.request("DELETE", "/_search/scroll", {"scroll_id": reply["_scroll_id"]})
    return writes


def _copy_rows(backend: Any, prepared: Prepared) -> None:
    with backend.storage.database.transaction() as tx:
        for table, data in prepared.rows.items():
            with tx.cursor().copy(f"copy {table} from stdin (format binary)") as copy:
                copy.write(data)


def _index_documents(backend: Any, prepared: Prepared) -> None:
    engine = backend.search
    index = indexes.create(engine, backend.model)
    send = partial(engine.request, "POST", f"/{index}/_bulk?filter_path=errors")
    with ThreadPoolExecutor(2) as pool:  # as many at once as the product sends
        if any(reply["errors"] for reply in pool.map(send, prepared.bulk_requests)):
            raise RunDoesNotCount("the search engine refused a document")
    indexes.finish(engine, index)
