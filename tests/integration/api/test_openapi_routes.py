"""OpenAPI v2, search documents, filtered scrolls and the description of the routes, in this process."""

import re
from pathlib import Path

import httpx
import pytest

from tests.support.clients import encoded, graph_at

# isort: split
from datahub.metadata import schema_classes as models
from fastapi.openapi.models import OpenAPI
from jsonschema import Draft202012Validator
from packaging.version import Version

from streams.api.datahub import edge_filters
from streams.model.pipeline.records import Origin, propose
from streams.model.urns.urn import column_urn
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.write.proposals import write
from tests.support.aspects import owners, tags
from tests.support.graphql import only, served
from tests.support.http import every_request
from tests.support.lineage import column_entry
from tests.support.patches import add
from tests.support.samples import dataset, unique, upstreams
from tests.support.search import put
from tests.support.stack import drain, namespace

V2, RAW_DOCUMENTS = "/openapi/v2/entity", "/openapi/operations/elasticSearch/entity/raw"
SOURCE, TABLE, WIDE = (dataset(name, "mysql") for name in ("source", "table", "wide"))
INPUTS = [dataset(f"input{number}", "s3") for number in range(9)]


@pytest.fixture(scope="module")
def backend(services):
    edges = [
        {"dataset": urn, "type": "TRANSFORMED", "properties": {"kind": "third" if at % 3 == 0 else "other"}}
        for at, urn in enumerate(INPUTS)
    ]
    columns = {"fineGrainedLineages": [column_entry([(SOURCE, "id")], [(TABLE, "id")])]}
    with namespace(services, api_tokens=True) as backend:
        put(
            backend,
            {
                SOURCE: {"datasetProperties": {"name": "source", "customProperties": {"tier": "1"}}},
                TABLE: {"upstreamLineage": upstreams(SOURCE) | columns, "ownership": owners("ann")},
                WIDE: {"upstreamLineage": {"upstreams": edges}, "status": {"removed": False}},
            },
        )
        drain(backend, "search", "graph")
        yield backend


@pytest.fixture(scope="module")
def url(backend):
    with served(backend) as url:
        yield url


@pytest.fixture(scope="module")
def token(backend):
    return lambda *privileges: create_token(backend, unique(), "tester", parse_grants(privileges))[1]


@pytest.fixture(scope="module")
def http(url, token):
    with httpx.Client(base_url=url, headers={"Token": token("admin")}, timeout=120) as client:
        yield client


@pytest.fixture(scope="module")
def graph(url, token):
    with graph_at(url, token("admin")) as graph:
        yield graph


def test_a_batch_gives_the_versions_that_it_asks_for(backend, http):
    urn = f"urn:li:tag:{unique()}"
    for name in ("first", "second"):
        put(backend, {urn: {"tagProperties": {"name": name}}})

    def batch(version):
        body = [{"urn": urn, "tagProperties": {"headers": {"If-Version-Match": version}}}]
        return http.post("/openapi/v3/entity/tag/batchGet", json=body)

    names = {it: [each["tagProperties"]["value"]["name"] for each in batch(it).json()] for it in "017"}
    assert names == {"0": ["second"], "1": ["first"], "7": []}
    assert batch("latest").status_code == 400


def pages(http, path, headers=None, **params):
    found = [http.get(path, params=params, headers=headers).json()]
    while "scrollId" in found[-1]:
        found.append(
            http.get(path, params=params | {"scrollId": found[-1]["scrollId"]}, headers=headers).json()
        )
    return [page["results"] for page in found]


def test_v2_writes_reads_patches_and_deletes_an_entity(http, token):
    urn = dataset(unique())
    path, status = f"{V2}/dataset/{encoded(urn)}", {"status": {"value": {"removed": False}}}

    made = http.post(f"{V2}/dataset?async=false", json=[{"urn": urn, "aspects": status}])
    assert made.json() == [{"urn": urn, "aspects": status}]
    tagged = http.post(f"{path}/globalTags", json=tags("a"))
    assert tagged.json() == {"urn": urn, "aspects": {"globalTags": {"value": tags("a")}}}
    assert http.post(f"{path}/globalTags?createIfNotExists=true", json=tags("b")).status_code == 400
    patch = {"patch": [add("/tags/urn:li:tag:c", {"tag": "urn:li:tag:c"})]}
    assert http.patch(f"{path}/globaltags", json=patch).json()["aspects"]["globalTags"]["value"] == tags(
        "a", "c"
    )
    blind = http.patch(f"{path}/globalTags", json=patch, headers={"Token": token("write")})
    assert blind.is_success and "urn:li:tag:a" not in blind.text

    assert http.get(path, params={"aspectNames": "status"}).json() == {"urn": urn, "aspects": status}
    assert http.get(f"{path}/globalTags?version=1").json() == {"value": tags("a")}
    assert http.delete(path, params={"aspectNames": "globalTags"}).is_success
    assert [http.head(it).status_code for it in (path, f"{path}/globalTags")] == [204, 404]
    assert http.delete(path).is_success and http.get(path).status_code == 404


def test_v2_queues_entities_by_default_and_refuses_v3s_form(http, backend):
    urn = f"urn:li:tag:{unique()}"
    aspects = {"tagProperties": {"value": {"name": "Queued"}}}

    wrong = http.post(f"{V2}/tag", json=[{"urn": urn, **aspects}])
    assert (wrong.status_code, "aspects" in wrong.json()["message"]) == (400, True)
    assert http.post(f"{V2}/tag", json=[{"urn": urn, "aspects": aspects}]).status_code == 202
    drain(backend, "writer")
    assert http.get(f"{V2}/tag/{urn}/tagProperties").json() == aspects["tagProperties"]


def test_v2_scrolls_through_a_type_in_order(http):
    found = pages(
        http, f"{V2}/dataset", query="mysql", count=2, sortOrder="DESCENDING", aspectNames="datasetKey"
    )
    assert [[each["urn"] for each in page] for page in found] == [[WIDE, TABLE], [SOURCE]]
    assert found[1][0]["aspects"].keys() == {"datasetKey"}


@pytest.mark.parametrize(
    "path",
    ["/entitiesV2/{}", "/openapi/v3/entity/dataset/{}", "/openapi/v2/entity/dataset/{}/datasetProperties"],
)
@pytest.mark.parametrize("spelt", [f"{SOURCE}%20", f"{encoded(SOURCE)}%20%09", f"{encoded(SOURCE)}+"])
def test_blanks_after_a_urn_in_a_path_are_ignored(http, path, spelt):
    assert '"tier":"1"' in http.get(path.format(spelt)).text.replace(" ", "")


def test_a_scroll_through_a_timeseries_gives_each_point_once_newest_first(http, backend, token):
    first, second = (f"urn:li:chart:(looker,{name})" for name in "ab")
    sent = [(time, urn, message) for time in (1, 2, 3) for urn in (first, second) for message in "xy"]
    values = [(urn, {"timestampMillis": time, "messageId": message}) for time, urn, message in sent]
    write(backend, [propose(urn, "chartUsageStatistics", value) for urn, value in values], Origin())
    path = "/openapi/v2/timeseries/chart/chartusagestatistics"

    def scrolled(**options):
        found = [each for page in pages(http, path, **options) for each in page]
        assert all(each["event"]["messageId"] == each["messageId"] for each in found)
        return [(each["timestampMillis"], each["urn"], each["messageId"]) for each in found]

    found = scrolled(count=5)
    assert (sorted(found), [it[0] for it in found]) == (sent, [3] * 4 + [2] * 4 + [1] * 4)
    assert sorted(scrolled(count=1, startTimeMillis=2, endTimeMillis=2)) == sent[4:8]
    assert {it[1] for it in scrolled(headers={"Token": token(f"read={first}")})} == {first}
    assert "runId" in http.get(path, params={"systemMetadata": True}).json()["results"][0]["systemMetadata"]
    for wrong in (f"{path}?scrollId=e30=", f"{path}?scrollId=é", "/openapi/v2/timeseries/chart/status"):
        assert http.get(wrong).status_code == 400


def test_search_documents_are_shown_under_datahubs_names(http, token):
    found = http.post(RAW_DOCUMENTS, json=[SOURCE, TABLE, WIDE, dataset("absent")]).json()

    flags = {urn: (it["hasUpstreams"], it["hasFineGrainedUpstreams"]) for urn, it in found.items()}
    assert flags == {SOURCE: (False, False), TABLE: (True, True), WIDE: (True, False)}
    assert found[TABLE]["fineGrainedUpstreams"] == [column_urn(SOURCE, "id")]
    assert (found[TABLE]["upstreams"], found[TABLE]["owners"]) == ([SOURCE], ["urn:li:corpuser:ann"])
    assert (found[SOURCE]["name"], found[SOURCE]["customProperties"]) == ("source", ["tier=1"])
    assert (found[WIDE]["urn"], found[WIDE]["removed"]) == (WIDE, False)
    assert http.post(RAW_DOCUMENTS, json=[]).json() == {}
    assert (
        http.post(RAW_DOCUMENTS, json=[TABLE], headers={"Token": token(f"read={SOURCE}")}).status_code == 403
    )


@pytest.mark.parametrize("edges_a_read", [2, 1000])
def test_an_edge_filter_fills_each_page_with_the_edges_that_meet_it(graph, monkeypatch, edges_a_read):
    monkeypatch.setattr(edge_filters, "_EDGES_A_READ", edges_a_read)
    options = {"source_urns": [WIDE], "edge_filter": only("properties.kind", "third"), "count": 2}

    first = graph.scroll_relationships(**options)
    second = graph.scroll_relationships(**options, scroll_id=first.scroll_id)

    found = [[edge.destination_urn for edge in page.relationships] for page in (first, second)]
    assert (found, second.scroll_id) == ([[INPUTS[0], INPUTS[3]], [INPUTS[6]]], None)


def test_an_edge_filter_takes_types_and_refuses_an_unknown_field(graph, http):
    def types(**more):
        page = graph.scroll_relationships(
            source_urns=[TABLE], edge_filter=only("relationshipType", "OwnedBy", **more)
        )
        return {edge.relationship_type for edge in page.relationships}

    assert types() == {"OwnedBy"}
    assert "DownstreamOf" in (others := types(negated=True)) and "OwnedBy" not in others
    reply = http.post("/openapi/v3/relationship/scroll", json={"edgeFilter": only("colour", "red")})
    assert (reply.status_code, "colour" in reply.json()["message"]) == (400, True)


def test_an_entity_scroll_gives_only_urns_unless_it_asks_for_aspects(graph):
    def scrolled(**options):
        return graph.scroll_entities(filter=only("urn", TABLE), **options).entities

    assert scrolled() == {TABLE: {}}
    assert scrolled(aspects=["ownership"])[TABLE].keys() == {"ownership"}
    assert isinstance(scrolled(aspects=[])[TABLE]["upstreamLineage"][0], models.UpstreamLineageClass)


def test_the_default_version_of_the_command_is_that_of_the_oldest_tested_client(graph):
    """`datahub ingest` puts a warning in its report if it is older."""
    pins = "".join(it.read_text() for it in (Path(__file__).parents[2] / "clients/constraints").iterdir())
    tested = re.findall(r"^acryl-datahub==(.*)", pins, re.MULTILINE)
    assert graph.server_config.default_cli_version == min(tested, key=Version)


def test_the_description_is_valid_and_has_every_route(url):
    reply = httpx.get(f"{url}/openapi/v3/api-docs")
    spec = reply.json()
    operations = {(method, path): it for path, item in spec["paths"].items() for method, it in item.items()}

    OpenAPI.model_validate(spec)
    assert len({it["operationId"] for it in operations.values()}) == len(operations)
    assert not any("?" in path for path in spec["paths"])
    for (method, path), operation in list(operations.items()):
        if actions := operation.get("x-actions"):
            assert operation["parameters"][0]["schema"]["enum"] == list(actions)
            del operations[method, path]
            operations |= {(method, f"{path}?action={name}"): it for name, it in actions.items()}
    assert operations.keys() == {(method.lower(), route.path_format) for method, _, route in every_request()}
    assert (
        set(re.findall(r'"#/components/schemas/([^"]+)"', reply.text)) == spec["components"]["schemas"].keys()
    )
    for (_, path), operation in operations.items():
        in_path = {it["name"] for it in operation["parameters"] if it["in"] == "path"}
        assert in_path == set(re.findall(r"\{(\w+)}", path))

    truncation = operations["post", "/operations?action=truncateTimeseriesAspect"]
    assert "`delete`, with no limit" in truncation["description"]
    body = Draft202012Validator(spec | truncation["requestBody"]["content"]["application/json"]["schema"])
    good = {"entityType": "dataset", "aspect": "operation", "endTimeMillis": 1}
    assert [body.is_valid(it) for it in (good, good | {"dryRun": 3}, {})] == [True, False, False]
    [count] = (it for it in operations["get", f"{V2}/{{entity_type}}"]["parameters"] if it["name"] == "count")
    assert count["schema"] == {"type": "integer", "minimum": 0, "maximum": 10_000, "default": 10}
