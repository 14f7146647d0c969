import orjson
import pytest

from streams.model.queries.graph import Edge, Flow
from streams.model.urns.urn import column_urn
from streams.projections.events.broken_columns import broken_columns
from streams.projections.graph.edges import can_have_edges, edges_of
from tests.support.aspects import column, schema, tags
from tests.support.lineage import column_entry, job_io
from tests.support.samples import dataset

A, B, C = map(dataset, "abc")
JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),load)"
ETL = "urn:li:corpuser:etl"


@pytest.fixture
def edges(model):
    return lambda urn, aspect, value: list(edges_of(model, urn, aspect, orjson.dumps(value)))


def test_attributes_belong_to_their_own_entry_and_zero_is_no_time(edges):
    bare = {"dataset": A, "type": "COPY", "auditStamp": {"time": 0, "actor": ETL}}
    rich = {
        "dataset": B,
        "created": {"time": 5, "actor": ETL},
        "query": "urn:li:query:q",
        "properties": {"k": "v"},
    }
    assert edges(C, "upstreamLineage", {"upstreams": [bare, rich]}) == [
        Edge(C, "DownstreamOf", A, Flow.TO_SOURCE, updated_actor=ETL),
        Edge(C, "DownstreamOf", B, Flow.TO_SOURCE, "urn:li:query:q", '{"properties":{"k":"v"}}', 5, ETL),
    ]


def test_an_edge_in_both_of_a_jobs_lists_is_one_edge_with_its_stamps(edges):
    stamped = [{"destinationUrn": A, "created": {"time": 5, "actor": ETL}}]
    assert edges(JOB, "dataJobInputOutput", job_io([A], [B], inputDatasetEdges=stamped)) == [
        Edge(JOB, "Consumes", A, Flow.TO_SOURCE, created_on=5, created_actor=ETL),
        Edge(JOB, "Produces", B, Flow.TO_DESTINATION),
    ]


def test_the_types_at_the_ends_decide_what_is_lineage(edges):
    entry = column_entry([(A, "x")], [(C, "y")])
    entry["upstreams"].append(B)
    found = edges(C, "upstreamLineage", {"upstreams": [], "fineGrainedLineages": [entry]})
    assert {(edge.source, edge.destination) for edge in found if edge.flow} == {
        (C, B),
        (column_urn(C, "y"), column_urn(A, "x")),
    }
    [field] = edges(JOB, "dataJobInputOutput", job_io([], [], inputDatasetFields=[column_urn(A, "x")]))
    assert (field.name, field.flow) == ("Consumes", Flow.NONE)


def test_a_jobs_column_edges_go_via_the_job_and_an_empty_entry_loses_no_others(edges):
    entries = [
        {"upstreamType": "NONE", "downstreamType": "FIELD"},
        column_entry([(A, "x")], [(B, "y")], query="urn:li:query:q"),
    ]
    assert edges(JOB, "dataJobInputOutput", job_io([], [], fineGrainedLineages=entries)) == [
        Edge(column_urn(B, "y"), "DownstreamOf", column_urn(A, "x"), Flow.TO_SOURCE, JOB)
    ]


def test_a_charts_input_fields_are_column_edges(edges):
    chart, read = "urn:li:chart:(looker,sales)", column_urn(A, "x")
    fields = [{"schemaFieldUrn": read}, {"schemaFieldUrn": read, "schemaField": column("sum(x)")}]
    lineage = [
        (edge.source, edge.destination)
        for edge in edges(chart, "inputFields", {"fields": fields})
        if edge.flow
    ]
    assert lineage == [(f"urn:li:schemaField:({chart},sum%28x%29)", read)]


def test_a_process_is_upstream_of_its_outputs(edges):
    found = edges("urn:li:dataProcess:(p,azkaban,PROD)", "dataProcessInfo", {"inputs": [A], "outputs": [B]})
    assert [(edge.destination, edge.flow) for edge in found] == [
        (A, Flow.TO_SOURCE),
        (B, Flow.TO_DESTINATION),
    ]


def test_annotations_apply_inside_nested_records(edges, model):
    [edge] = edges(A, "schemaMetadata", schema(column("id"), column("email", globalTags=tags("pii"))))
    assert (edge.name, edge.destination) == ("SchemaFieldTaggedWith", "urn:li:tag:pii")
    assert can_have_edges(model, "schemaMetadata")
    assert not can_have_edges(model, "datasetProperties")


def test_a_typed_path_that_changes_its_type_is_one_retyped_column():
    before = schema(column("[version=2.0].[type=int].id"), column("same", "int"), column("NAME"))
    after = schema(column("[version=2.0].[type=long].id", "BIGINT"), column("same", "INT"), column("name"))
    assert broken_columns(before, after) == [
        ("[version=2.0].[type=int].id", "RETYPED", "INT", "BIGINT"),
        ("NAME", "DROPPED", "INT", None),
    ]
