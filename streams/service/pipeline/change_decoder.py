"""Decodes a fetch of the change log once, for all the roles of a process that read it."""

from collections.abc import Iterable, Sequence

from streams.kafka.messages.changes import ChangeHead, decode_change, peek
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import Change
from streams.projections.graph.aspect_edges import PAGE_BYTES, AspectEdges
from streams.projections.graph.edges import can_have_edges, edges_of
from streams.service.backend import Backend

_NO_EDGES = AspectEdges()


class ChangeDecoder:
    """Several threads may use it. At worst, two of them decode the same record."""

    def __init__(self, shared: Sequence[KafkaRecord] = ()) -> None:
        """Only what is found in the `shared` records is kept."""
        self._shared = shared  # so that no other record takes the id of one
        self._heads = dict(zip(map(id, shared), map(peek, shared), strict=True))
        self._with_edges: dict[int, tuple[Change, AspectEdges]] = {}
        self._room = 2 * PAGE_BYTES

    def with_heads(self, records: Iterable[KafkaRecord]) -> list[tuple[KafkaRecord, ChangeHead]]:
        """Pairs records with their headers, leaving out those that our relay did not write."""
        known = self._heads.get
        return [(it, head) for it in records if (head := known(id(it)) or peek(it))]

    def change(self, backend: Backend, record: KafkaRecord, head: ChangeHead) -> Change:
        found = self._with_edges.get(id(record))
        return found[0] if found else decode_change(backend.schemas, record, head)

    def edges(self, backend: Backend, record: KafkaRecord, change: Change) -> AspectEdges:
        """Finds the edges of the record's new value. Graph and events both ask, and the second frees them."""
        if found := self._with_edges.pop(id(record), None):
            self._room += found[1].size
            return found[1]
        if not can_have_edges(backend.model, change.aspect):
            return _NO_EDGES
        edges = edges_of(backend.model, change.urn, change.aspect, change.json)
        if 0 < edges.size <= self._room and id(record) in self._heads:
            self._with_edges[id(record)] = change, edges
            self._room -= edges.size
        return edges
