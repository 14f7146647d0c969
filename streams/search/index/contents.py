"""Reads back what an index holds, to compare it with the store."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from streams.errors import StreamsError
from streams.model.metamodel.schema import Json
from streams.search.engine import Engine, classify, require_complete
from streams.search.index.bulk import Listed, document_id

_KEEP_SCROLL = "10m"
_PAGE = 2_000


class IndexedDocument(NamedTuple):
    version: int
    document: Json


def fetch(
    engine: Engine, index: str, urns: Sequence[str], *, content: bool = True
) -> dict[str, IndexedDocument]:
    """Gets documents by URN. It sees every acknowledged write, refreshed or not."""
    body = {"ids": list(map(document_id, urns))}
    replies = engine.request("POST", f"/{index}/_mget?_source={str(content).lower()}", body)["docs"]
    if failed := next((reply for reply in replies if "error" in reply), None):
        raise classify(503, failed["error"])
    return {
        urn: IndexedDocument(reply["_version"], reply.get("_source", {}))
        for urn, reply in zip(urns, replies, strict=True)
        if reply["found"]
    }


def pages(engine: Engine, index: str, query: Json) -> Iterator[list[Listed]]:
    """Lists every matching document as of the last refresh, even one that lacks a URN to sort by."""
    body = {
        "query": query,
        "size": _PAGE,
        "sort": ["_doc"],
        "_source": False,
        "docvalue_fields": ["urn", "type"],
        "version": True,
        "seq_no_primary_term": True,
    }
    reply = engine.request("POST", f"/{index}/_search?scroll={_KEEP_SCROLL}", body)
    try:
        while hits := require_complete(reply)["hits"]["hits"]:
            yield list(map(_listed, hits))
            onward = {"scroll": _KEEP_SCROLL, "scroll_id": reply["_scroll_id"]}
            reply = engine.request("POST", "/_search/scroll", onward)
    finally:
        with suppress(StreamsError):  # it expires anyway
            engine.request("DELETE", "/_search/scroll", {"scroll_id": reply.get("_scroll_id")})


def _listed(hit: Json) -> Listed:
    fields = hit.get("fields", {})
    urn = fields.get("urn", [None])[0]
    return Listed(
        hit["_id"], urn, "type" not in fields, hit["_version"], hit["_seq_no"], hit["_primary_term"]
    )
