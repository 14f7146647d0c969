"""Requests written by hand or by the Java clients, good and bad."""

import gzip
import json
from contextlib import closing
from urllib.parse import quote_plus

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.config import Settings
from streams.service.backend import Backend
from tests.support.clients import encoded
from tests.support.http import every_request, ingest, restli_proposal
from tests.support.samples import dataset, unique

INGEST = "/aspects?action=ingestProposal"
URN = dataset("sample")
# A good body for each route that reads one. Every field of each is made wrong in turn.
CRITERIA = {"or": [{"and": [{"field": "rowCount", "values": ["1"], "condition": "LESS_THAN"}]}]}
PROPOSAL = restli_proposal(URN, "status", {}, systemMetadata={"runId": "r"}, headers={"a": "b"})
SNAPSHOT = {"value": {"com.linkedin.metadata.snapshot.DatasetSnapshot": {"urn": URN, "aspects": []}}}
GOOD_BODIES = {
    INGEST: {"proposal": PROPOSAL, "async": "false"},
    "/entities?action=ingest": {"entity": SNAPSHOT},
    "/usageStats?action=batchIngest": {
        "buckets": [{"bucket": 1, "duration": "DAY", "resource": URN, "metrics": {}}]
    },
    "/openapi/v3/entity/dataset": [
        {"urn": URN, "status": {"value": {}, "systemMetadata": {}, "headers": {}}}
    ],
    "/openapi/v3/entity/dataset/batchGet": [{"urn": URN, "status": {}}],
    "/openapi/v2/entity/batch/dataset": {"urns": [URN], "aspectNames": ["status"]},
    "/openapi/v2/entity/dataset": [{"urn": URN, "aspects": {"status": {"value": {}}}}],
    "/openapi/operations/elasticSearch/entity/raw": [URN],
    "/operations?action=truncateTimeseriesAspect": {
        "entityType": "dataset",
        "aspect": "operation",
        "endTimeMillis": 0,
    },
    "/usageStats?action=query": {"resource": URN, "duration": "DAY", "startTime": 0, "timeZone": "UTC"},
    "/openapi/v3/entity/scroll": {
        "entities": ["tag"],
        "aspects": ["status"],
        "sortCriteria": [{"field": "urn"}],
    },
    "/openapi/v3/lineage/scroll": {"urns": [URN]},
    "/openapi/v3/relationship/scroll": {"sourceFilter": {"criteria": [{"field": "urn", "values": [URN]}]}},
    f"/openapi/v1/trace/write/{'0' * 32}": {URN: ["status"]},
    "/entities?action=search": {"input": "x", "entity": "tag", "start": 0, "count": 1, "filter": CRITERIA},
    "/entities?action=scrollAcrossEntities": {"input": "x", "entities": ["tag"], "scrollId": ""},
    "/entities?action=listUrns": {"entity": "tag", "start": 0, "count": 1},
    "/entities?action=delete": {"urn": URN, "aspectName": "operation", "startTimeMillis": 0},
    "/aspects?action=getCount": {"aspect": "status", "urnLike": "%"},
    "/aspects?action=getTimeseriesAspectValues": {
        "urn": URN,
        "aspect": "operation",
        "limit": 1,
        "filter": CRITERIA,
    },
    "/analytics?action=getTimeseriesStats": {
        "entityName": "dataset",
        "aspectName": "operation",
        "metrics": [{"fieldPath": "actor", "aggregationType": "LATEST"}],
        "buckets": [{"key": "@timestamp", "type": "DATE_GROUPING_BUCKET", "timeZone": "UTC"}],
        "filter": {"criteria": [{"field": "timestampMillis", "value": "1", "condition": "LESS_THAN"}]},
    },
    "/runs?action=describe": {"runId": "r", "start": 0, "count": 1},
    "/schema-registry/api/subjects/sample/versions": {"schema": '"int"'},
}
WRONG_VALUES = (None, -1, 2**64 - 1, "", "\0\\", [], {"": [True]})


def spoiled(value):
    yield from WRONG_VALUES
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for wrong in spoiled(value[key]):
            copy = value.copy()
            copy[key] = wrong
            yield copy


def is_clear(reply):
    return reply.is_success or (reply.is_client_error and isinstance(reply.json()["message"], str))


@pytest.mark.parametrize("path", GOOD_BODIES)
def test_no_wrong_field_causes_a_server_error(http, path):
    assert http.post(path, json=GOOD_BODIES[path]).is_success
    assert [body for body in spoiled(GOOD_BODIES[path]) if not is_clear(http.post(path, json=body))] == []


@pytest.mark.parametrize("body", [b"{", b"\xff\xfe\x00", b"7", b'"\\ud800"', b"[" * 5000], ids=range(5))
def test_no_route_takes_a_malformed_body_for_a_server_error(http, body):
    requests = [(method, path) for method, path, _ in every_request() if method in ("POST", "PATCH", "PUT")]
    assert [it for it in requests if not is_clear(http.request(*it, content=body))] == []


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/nowhere", 404, "no such route"),
        ("/entitiesV2/orders", 400, "not a valid URN"),
        ("/entitiesV2/urn%3Ali%3Atag%3A%00", 400, "U+0000"),
        ("/aspects/urn:li:tag:x", 400, "aspect: Field required"),
        (f"/aspects/urn:li:tag:x?aspect=status&version={10**30}", 404, "no aspect status"),
        ("/openapi/v3/entity/table", 400, "not an entity type"),
        ("/openapi/v3/entity/tag?count=10001", 400, "10000"),
        ("/openapi/v3/entity/tag?scrollId=x", 400, "scroll"),
        (f"/openapi/v3/entity/tag/{URN}", 400, "is a dataset"),
        (f"/openapi/v3/entity/dataset/{URN}/statsu", 400, "not an aspect"),
        ("/openapi/v2/timeline/v1/urn:li:tag:x?categories=COLOUR", 400, "COLOUR"),
        ("/relationships?urn=urn:li:tag:x&direction=UP", 400, "INCOMING"),
    ],
)
def test_a_bad_address_is_explained(http, path, status, message):
    reply = http.get(path)
    assert reply.status_code == status
    assert message in reply.json()["message"]


def test_the_size_limit_counts_a_body_after_decompression(stack, http):
    body = json.dumps({"proposal": restli_proposal(dataset(unique()), "status", {})}).encode()
    fitting = body.ljust(stack.backend.settings.api_max_body_bytes)

    def status(content, encoding="gzip"):
        return http.post(INGEST, content=content, headers={"Content-Encoding": encoding}).status_code

    assert (status(gzip.compress(fitting, 1)), status(gzip.compress(fitting + b" ", 1))) == (200, 413)
    assert (status(fitting + b" ", "identity"), status(gzip.compress(body)[:-9]), status(body, "br")) == (
        413,
        400,
        415,
    )


@pytest.mark.parametrize("headers", [{"Host": "other.example"}, {"Origin": "https://other.example"}])
def test_another_sites_page_cannot_write_while_tokens_are_off(http, graph, headers):
    urn = dataset(unique())
    assert ingest(http, restli_proposal(urn, "status", {}), headers=headers).status_code == 403
    assert not graph.exists(urn)


@pytest.mark.parametrize(
    ("setting", "address", "path", "body"),
    [
        ("database_url", "postgresql://127.0.0.1:{}/none", "/entities?action=exists", {"urn": URN}),
        ("database_url", "postgresql://127.0.0.1:{}/none", INGEST, {"proposal": PROPOSAL}),
        ("search_url", "http://127.0.0.1:{}", "/entities?action=search", {}),
        ("kafka_bootstrap", "127.0.0.1:{}", INGEST, {"proposal": PROPOSAL, "async": "true"}),
    ],
)
def test_an_outage_is_a_503(stack, dead_port, setting, address, path, body):
    settings = Settings(**stack.backend.settings.model_dump() | {setting: address.format(dead_port)})
    with closing(Backend(settings)) as backend:
        http = TestClient(create_app(backend), base_url="http://localhost")
        reply = http.post(path, json=body)

    assert (reply.status_code, http.get("/health").status_code) == (503, 200)
    assert " is unavailable: " in reply.json()["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_a_body_reads_the_same_however_it_was_saved(http, encoding):
    urn = dataset(unique("café a+b "))
    proposal = restli_proposal(urn, "datasetProperties", {})
    proposal["aspect"]["value"] = '{"name": "é"}'
    http.post(INGEST, content=json.dumps({"proposal": proposal}, ensure_ascii=False).encode(encoding))

    reply = http.get(
        f"/api/gms/entitiesV2/{quote_plus(urn)}?aspects=List(datasetProperties)"
    )  # as Java encodes it

    assert reply.headers["content-type"] == "application/json; charset=utf-8"
    assert reply.json()["aspects"]["datasetProperties"]["value"] == {"name": "é"}
    assert "null" not in reply.text


def test_a_version_conflict_has_the_status_that_each_api_gives_it(http):
    urn, stale = dataset(unique()), {"If-Version-Match": "3"}
    ingest(http, restli_proposal(urn, "status", {}))

    restli = ingest(http, restli_proposal(urn, "status", {"removed": True}, headers=stale))
    openapi = http.post(f"/openapi/v3/entity/dataset/{urn}/status", json={"value": {}, "headers": stale})

    assert (restli.status_code, openapi.status_code) == (422, 412)
    assert "Expected version 3, actual version 1" in restli.json()["message"]


def test_one_aspect_is_written_patched_read_and_deleted_by_its_path(http):
    urn = dataset(unique("a/"))
    entity = f"/openapi/v3/entity/dataset/{encoded(urn)}"
    aspect = f"{entity}/datasetproperties"

    http.post(aspect, json={"value": {"name": "a"}}).raise_for_status()
    http.patch(
        aspect, json={"patch": [{"op": "add", "path": "/description", "value": "b"}]}
    ).raise_for_status()
    value = http.get(aspect).json()["value"]
    snapshot = http.get(f"/entities?ids=List({encoded(urn)})").json()["results"][urn]["value"]
    http.delete(aspect).raise_for_status()

    assert (value["name"], value["description"]) == ("a", "b")
    held = snapshot["com.linkedin.metadata.snapshot.DatasetSnapshot"]["aspects"]
    assert {"com.linkedin.dataset.DatasetProperties": value} in held
    assert (http.head(aspect).status_code, http.head(entity).status_code) == (404, 204)


def test_entities_of_several_types_are_written_together_and_found_at_once(http):
    name = unique("ledger")
    urn, tag = dataset(name), f"urn:li:tag:{name}"
    body = {
        "dataset": [{"urn": urn, "datasetProperties": {"value": {"name": name}}}],
        "tag": [{"urn": tag, "tagProperties": {"value": {"name": name}}}],
    }

    def ask(action, **question):
        return http.post(f"/entities?action={action}", json=question).json()["value"]

    written = http.post(
        "/openapi/v3/entity/generic?async=false", json=body, headers={"X-DataHub-Sync-Index-Update": "true"}
    )

    assert written.json() == body
    assert {hit["entity"] for hit in ask("searchAcrossEntities", input=name)["entities"]} == {urn, tag}
    assert ask("autocomplete", entity="tag", query=name[:-1])["suggestions"] == [name]
    assert ask("list", entity="tag", filter={"criteria": [{"field": "name", "value": name}]})["entities"] == [
        tag
    ]
    scrolled = http.get(
        "/openapi/v3/entity/TAG", params={"query": f'(name:"{name}")', "aspects": "tagProperties"}
    )
    assert scrolled.json()["entities"] == body["tag"]


def test_clearing_an_entity_leaves_only_its_key(http):
    urn = dataset(unique())
    aspects = [{"com.linkedin.common.Status": {"removed": False}}]
    snapshot = {"value": {"com.linkedin.metadata.snapshot.DatasetSnapshot": {"urn": urn, "aspects": aspects}}}
    http.post("/entities?action=batchIngest", json={"entities": [snapshot]})
    path = f"/openapi/v3/entity/dataset/{urn}"
    assert "status" in http.get(path).json()

    assert http.delete(path, params={"aspects": ""}).status_code == 400
    http.delete(path, params={"clear": "true"})

    assert set(http.get(path).json()) == {"urn", "datasetKey"}
    assert http.post("/entities?action=exists", json={"urn": urn}).json() == {"value": True}


def test_one_request_is_rolled_back_by_its_trace_id(http):
    urn = dataset(unique())
    replies = [
        ingest(http, restli_proposal(urn, "datasetProperties", {"name": name})) for name in ("good", "bad")
    ]

    http.post("/runs?action=rollback", json={"runId": replies[1].headers["traceparent"].split("-")[1]})

    assert http.get(f"/openapi/v3/entity/dataset/{urn}/datasetProperties").json() == {
        "value": {"name": "good"}
    }


def test_requests_are_counted_by_route_and_not_by_urn(http):
    http.get(f"/entitiesV2/{encoded(URN)}")
    assert (
        'streams_http_request_seconds_count{route="/entitiesV2/{urn:path}",status="200"}'
        in http.get("/metrics").text
    )


def test_confluents_client_registers_and_finds_schemas(stack):
    def client():
        return SchemaRegistryClient({"url": stack.registry_url})  # each has an empty cache

    subject, schemas = unique(), [Schema(f'"{kind}"', "AVRO") for kind in ("int", "long")]
    ids = [client().register_schema(subject, schema) for schema in (*schemas, schemas[0])]

    assert ids[0] == ids[2] != ids[1]
    assert subject in client().get_subjects()
    assert client().get_versions(subject) == [1, 2]
    assert (client().get_latest_version(subject).schema_id, client().get_version(subject, 1).schema_id) == (
        ids[1],
        ids[0],
    )
    assert client().lookup_schema(subject, schemas[1]).version == 2
    assert client().get_schema(ids[1]).schema_str == '"long"'
    assert client().get_compatibility() == "NONE"
    for call, code in [
        (lambda: client().get_versions(unique()), 40401),
        (lambda: client().get_version(subject, 3), 40402),
        (lambda: client().get_schema(2**40), 40403),
        (lambda: client().register_schema(subject, Schema("{", "AVRO")), 42201),
    ]:
        with pytest.raises(SchemaRegistryError) as raised:
            call()
        assert raised.value.error_code == code
