import json
from contextlib import nullcontext

import pytest
from fastapi.testclient import TestClient
from typer.main import get_command

from streams.api.app import create_app
from streams.cli.main import build_app
from streams.model.pipeline.records import Origin, propose
from streams.model.queries.search import SearchRequest
from streams.service.indexing.search_index import rebuild_index
from streams.service.indexing.verify_documents import verify_documents
from streams.service.search.queries import scroll, search
from tests.support.corpus import datahub_records
from tests.support.graphql import GraphQL
from tests.support.writes import write_each

pytestmark = pytest.mark.search_engine

SEARCH = """query($filters: [FacetFilterInput!]) {
  searchAcrossEntities(input: {
    query: "*", count: 0, orFilters: [{and: $filters}], searchFlags: {maxAggValues: 1000}
  }) { %s }
}"""
# `--domain` and `--container` also take those below, so `--where` is the way to choose just one.
OPTIONS = {
    "_entityType": "--type=",
    "platform": "--platform=",
    "origin": "--env=",
    "env": "--env=",
    "owners": "--owner=",
    "tags": "--tag=",
    "glossaryTerms": "--term=",
}


@pytest.fixture(scope="module", autouse=True)
def corpus(backend):
    latest = {
        (it["entityUrn"], it["aspectName"]): it["aspect"]["json"]
        for _, it in datahub_records()
        if it.get("changeType") == "UPSERT" and it.get("entityUrn") and "json" in it.get("aspect", ())
    }
    write_each(backend, [propose(*key, value) for key, value in latest.items()], Origin())
    rebuild_index(backend)


@pytest.fixture(scope="module")
def http(backend):
    with TestClient(create_app(backend), base_url="http://localhost") as http:
        yield http


@pytest.fixture(scope="module")
def counts(http):
    """Of every value of every default facet."""
    facets = GraphQL(http)(SEARCH % "facets { field truncated aggregations { value count } }", filters=[])[
        "facets"
    ]
    assert not any(facet["truncated"] for facet in facets)
    counts = {(facet["field"], it["value"]): it["count"] for facet in facets for it in facet["aggregations"]}
    assert len(counts) > 100
    return counts


def test_every_entity_of_the_corpus_is_indexed_and_found_by_its_name(backend):
    assert list(verify_documents(backend)) == []

    everything = {"all_types": True, "include_soft_deleted": True, "include_old_versions": True}
    hits = scroll(backend, SearchRequest(count=9_000, **everything)).hits
    with backend.storage.snapshot() as work:
        presence = work.entities.presence(work.entities.scan("", 9_000, None))
    assert [hit.urn for hit in hits] == [urn for urn, exists in presence.items() if exists]
    assert len(hits) > 1_000
    for hit in hits[::50]:
        result = search(backend, SearchRequest(text=hit.name, count=100, **everything))
        assert result.hits[0].name.lower() == hit.name.lower()


def test_choosing_a_facet_value_in_graphql_returns_its_count(http, counts):
    def total(field, value):
        return GraphQL(http)(SEARCH % "total", filters=[{"field": field, "values": [value]}])["total"]

    assert {chosen: total(*chosen) for chosen in counts} == counts


def test_choosing_a_facet_value_in_the_command_returns_its_count(backend, counts, monkeypatch, capsys):
    monkeypatch.setattr("streams.bootstrap.open_backend", lambda: nullcontext(backend))
    command = get_command(build_app())

    def total(field, value):
        option = OPTIONS.get(field, f"--where={field}=")
        command.main(["search", "--json", "--limit=0", option + value], standalone_mode=False)
        return json.loads(capsys.readouterr().out)["total"]

    assert {chosen: total(*chosen) for chosen in counts} == counts


def test_choosing_a_facet_value_on_the_page_returns_its_count(http):
    facets = http.get("/api/web/search").json()["facets"]
    counts = {(name, it["value"]): it["count"] for name, facet in facets.items() for it in facet["values"]}
    totals = {it: http.get("/api/web/search", params=[it]).json()["total"] for it in counts}
    assert totals == counts
    assert ("environment", "TEST") in counts
