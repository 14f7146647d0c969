"""A side effect that is refused is kept as a failure, and the write that caused it stands."""

import pytest

from streams.model.pipeline.records import Origin, propose
from streams.model.queries.lineage import Link
from streams.model.urns.urn import column_urn
from streams.rules.lineage.manual import edit_by_hand
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.replay import replay
from streams.service.read.entities import read_aspect
from streams.service.write.proposals import write
from streams.service.write.transaction import edit
from tests.support.aspects import column
from tests.support.kafka import submit
from tests.support.lineage import store, tables
from tests.support.samples import unique
from tests.support.stack import drain


def from_a_topic(backend, proposals, origin):
    submit(backend, proposals, origin)
    drain(backend, "writer")


@pytest.mark.parametrize("send", [write, from_a_topic])
def test_column_edges_that_cannot_be_returned_are_listed_and_replayed(backend, monkeypatch, send):
    [table], chart = tables("t"), f"urn:li:chart:(looker,{unique()})"
    info = {"title": "t", "description": "", "lastModified": {}, "inputs": [{"string": table}]}
    read = {"schemaFieldUrn": column_urn(table, "id"), "schemaField": column("id")}
    large = {
        "schemaFieldUrn": column_urn(chart, "own"),
        "schemaField": column("own", description="x" * 200_000),
    }
    store(backend, (chart, "chartInfo", info), (chart, "inputFields", {"fields": [large, read]}))
    edit(backend, [chart], lambda state: edit_by_hand(state, [], [Link(table, chart)], Origin()))

    def columns_read():
        return len(read_aspect(backend, chart, "inputFields").value()["fields"])

    with monkeypatch.context() as lowered:
        limits = {"max_message_bytes": 100_000, "max_aspect_bytes": 100_000}
        lowered.setattr(backend, "settings", backend.settings.model_copy(update=limits))
        by_hand = {"properties": {"appSource": "ui"}}
        send(backend, [propose(chart, "chartInfo", info, system_metadata=by_hand)], Origin(submission=chart))
    [failure] = list_failures(backend, Selection(run=chart)).results
    assert (failure.urn, failure.aspect, failure.cause) == (chart, "inputFields", "over-limit")
    assert "a side effect of a write of chartInfo" in failure.reason
    assert (read_aspect(backend, chart, "chartInfo").value()["inputs"], columns_read()) == (info["inputs"], 1)

    replay(backend, Selection([failure.id]))
    drain(backend, "writer")
    assert columns_read() == 2
