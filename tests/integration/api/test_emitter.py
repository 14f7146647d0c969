"""DatahubRestEmitter, in each emit mode and on both APIs."""

import pytest

from tests.support.clients import graph_at, mcp

# isort: split
from datahub.configuration.common import OperationalError, TraceValidationError
from datahub.emitter.rest_emitter import DatahubRestEmitter, EmitMode
from datahub.metadata import schema_classes as models
from datahub.specific.dataset import DatasetPatchBuilder

from streams.service.auth.tokens import create_token, parse_grants
from tests.support.samples import dataset, unique
from tests.support.stack import drain

both_apis = pytest.mark.parametrize("openapi", [False, True], ids=["restli", "openapi"])


def emitter_at(url, openapi, token=None):
    emitter = DatahubRestEmitter(url, token, openapi_ingestion=openapi, retry_max_times=0)
    emitter.test_connection()
    return emitter


def described(urn, text="Orders"):
    return mcp(urn, models.DatasetPropertiesClass(description=text))


def derived(urn, source):
    return mcp(urn, models.UpstreamLineageClass([models.UpstreamClass(source, "TRANSFORMED")]))


def description(graph, urn):
    return graph.get_aspect(urn, models.DatasetPropertiesClass).description


def is_indexed(graph, urn, source):
    by_urn = [{"and": [{"field": "urn", "values": [urn]}]}]
    found = graph.scroll_entities(filter=by_urn).entities
    edges = graph.scroll_lineage(urns=[urn]).relationships
    return list(found) == [urn] and [edge.upstream_urn for edge in edges] == [source]


@both_apis
@pytest.mark.parametrize("mode", list(EmitMode))
def test_each_emit_mode_keeps_its_promise(stack, graph, openapi, mode):
    alone, batched, source = (dataset(unique("café/表 ")) for _ in range(3))
    emitter = emitter_at(stack.url, openapi)

    emitter.emit_mcp(described(alone, "Größe 😀"), emit_mode=mode)
    emitter.emit_mcps([described(batched), derived(batched, source)], emit_mode=mode)

    # On Rest.li the client sends the two waiting modes as the plain ones.
    if mode is EmitMode.ASYNC or (mode is EmitMode.ASYNC_WAIT and not openapi):
        stack.wait()
    assert (description(graph, alone), description(graph, batched)) == ("Größe 😀", "Orders")
    if openapi and mode in (EmitMode.SYNC_WAIT, EmitMode.ASYNC_WAIT):
        assert is_indexed(graph, batched, source)


@both_apis
def test_patches_add_to_what_is_stored(stack, graph, openapi):
    urn, emitter = dataset(unique()), emitter_at(stack.url, openapi)
    emitter.emit(described(urn))

    patches = DatasetPatchBuilder(urn).add_tag(models.TagAssociationClass("urn:li:tag:é"))
    emitter.emit_mcps(list(patches.add_custom_property("a/b", "c").build()))

    properties = graph.get_aspect(urn, models.DatasetPropertiesClass)
    assert (properties.description, properties.customProperties) == ("Orders", {"a/b": "c"})
    assert [each.tag for each in graph.get_tags(urn).tags] == ["urn:li:tag:é"]


@both_apis
def test_deleting_the_key_deletes_the_entity(stack, graph, openapi):
    urn, emitter = dataset(f"bucket/{unique()}%28x%29/status"), emitter_at(stack.url, openapi)
    emitter.emit(described(urn))
    assert graph.exists(urn)

    emitter.emit_mcp(
        models.MetadataChangeProposalClass("dataset", "DELETE", entityUrn=urn, aspectName="datasetKey")
    )

    assert not graph.exists(urn)


def test_snapshots_and_usage_are_stored(stack, graph):
    urn, emitter = dataset(unique()), emitter_at(stack.url, openapi=False)
    snapshot = models.DatasetSnapshotClass(urn, [models.DatasetPropertiesClass(description="Old form")])
    metrics = models.UsageAggregationMetricsClass(totalSqlQueries=7)

    emitter.emit_mce(models.MetadataChangeEventClass(snapshot))
    with pytest.warns(DeprecationWarning):
        emitter.emit_usage(models.UsageAggregationClass(86_400_000, "DAY", urn, metrics))

    assert description(graph, urn) == "Old form"
    assert [each.totalSqlQueries for each in graph.get_usage_aspects_from_urn(urn, 0, 86_400_000)] == [7]


@both_apis
@pytest.mark.parametrize("mode", [EmitMode.SYNC_PRIMARY, EmitMode.ASYNC])
def test_the_client_is_told_which_field_is_wrong(stack, openapi, mode):
    wrong = mcp(dataset(unique()), models.GlobalTagsClass([models.TagAssociationClass("pii")]))
    with pytest.raises(OperationalError, match=r"tags\[0\]\.tag"):
        emitter_at(stack.url, openapi).emit_mcp(wrong, emit_mode=mode)


def test_a_waiting_client_learns_of_a_failure_in_the_writer(stack):
    stale = described(dataset(unique()))
    stale.headers = {"If-Version-Match": "7"}
    with pytest.raises(TraceValidationError, match="Expected version 7"):
        emitter_at(stack.url, openapi=True).emit_mcp(stale, emit_mode=EmitMode.ASYNC_WAIT)


def test_behind_a_backlog_a_synchronous_write_is_readable_and_a_queued_one_is_pending(guarded_api):
    stack = guarded_api
    _, token = create_token(stack.backend, "backlog", "backlog", parse_grants(["read,write"]))
    queued, direct = dataset("queued"), dataset("direct")
    emitter, graph = emitter_at(stack.url, openapi=True, token=token), graph_at(stack.url, token)
    traces = [emitter.emit_mcp(described(queued, text), emit_mode=EmitMode.ASYNC) for text in "abb"]

    def statuses():
        replies = (emitter.get_trace_status(trace)[queued]["datasetProperties"] for trace in traces)
        return [(it["primaryStorage"]["writeStatus"], it["searchStorage"]["writeStatus"]) for it in replies]

    emitter.emit_mcp(described(direct), emit_mode=EmitMode.SYNC_PRIMARY)
    assert (description(graph, direct), graph.exists(queued)) == ("Orders", False)
    assert statuses() == [("PENDING", "PENDING")] * 3

    drain(stack.backend, "writer", "graph")
    assert statuses() == [(each, each) for each in ("HISTORIC_STATE", "ACTIVE_STATE", "NO_OP")]
