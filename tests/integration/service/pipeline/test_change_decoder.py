"""Roles that share a fetch decode each change, and find its edges, once."""

from unittest import mock

from streams.model.pipeline.records import Origin, propose
from streams.service.events import events_role
from streams.service.indexing import graph_role
from streams.service.indexing.verify_edges import is_current
from streams.service.pipeline import change_decoder
from streams.service.write.proposals import write
from tests.support.kafka import read_topic
from tests.support.samples import dataset, unique
from tests.support.stack import drain, next_fetch, relay_all


def test_the_second_role_takes_what_the_first_found(new_backend):
    backend, urns = new_backend(), [dataset(unique()) for _ in range(5)]
    write(backend, [propose(it, "status", {"removed": False}) for it in urns], Origin())
    drain(backend, "graph", "events")
    earlier = len(read_topic(backend, backend.topics.events))
    write(
        backend, [propose(it, "globalTags", {"tags": [{"tag": "urn:li:tag:pii"}]}) for it in urns], Origin()
    )
    relay_all(backend)
    fetch = next_fetch(backend, "graph")
    decoder = change_decoder.ChangeDecoder(fetch.records())

    with (
        mock.patch.object(change_decoder, "decode_change", wraps=change_decoder.decode_change) as decode,
        mock.patch.object(change_decoder, "edges_of", wraps=change_decoder.edges_of) as find,
    ):
        graph_role.handle(backend, fetch, decoder)
        events_role.handle(backend, type(fetch)(backend.group("events"), fetch.spans), decoder)

    assert (decode.call_count, find.call_count) == (5, 5)
    assert is_current(backend, urns)
    assert len(read_topic(backend, backend.topics.events)) == earlier + 2 * 5  # a tag's and an edge's
