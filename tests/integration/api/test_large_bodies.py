"""A small request that unpacks to millions of values is refused before they are parsed."""

import gzip
import inspect
import json

import httpx
import pytest

from streams.service.auth.tokens import create_token, parse_grants
from tests.support.http import every_request, restli_proposal
from tests.support.memory import growing_at_most
from tests.support.samples import dataset, unique

# 4 MB of text, and 100 MB once parsed.
TOO_MANY = b'{"x":[' + b"{}," * 1_400_000 + b"{}]}"


@pytest.fixture
def send(guarded_api):
    secret = create_token(guarded_api.backend, unique(), "tester", parse_grants(["admin"]))[1]
    headers = {"Authorization": f"Bearer {secret}", "Content-Encoding": "gzip"}
    with httpx.Client(base_url=guarded_api.url, headers=headers, timeout=120) as client:
        yield lambda path, body, method="POST": client.request(method, path, content=gzip.compress(body, 1))


@pytest.fixture
def api(guarded_api):
    return guarded_api.running("api")[0]


def reads_a_body(dependant):
    reads = inspect.isfunction(dependant.call) and "request.body()" in inspect.getsource(dependant.call)
    return reads or any(map(reads_a_body, dependant.dependencies))


def test_every_route_with_a_body_counts_its_values(send, api):
    requests = [(method, path) for method, path, route in every_request() if reads_a_body(route.dependant)]

    with growing_at_most(api, 60):
        replies = {(method, path): send(path, TOO_MANY, method) for method, path in requests}

    assert len(replies) > 50
    assert {request: it.text for request, it in replies.items() if it.status_code != 413} == {}
    assert all("limit" in it.json()["message"] for it in replies.values())


@pytest.mark.parametrize(
    ("path", "around"),
    [
        ("/aspects?action=ingestProposal", lambda text: {"proposal": with_value(text)}),
        ("/aspects?action=ingestProposal", lambda text: {"proposal": with_value(text), "async": True}),
        ("/api/graphql", lambda text: {"query": "{ __typename }", "variables": text}),
        ("/schema-registry/api/subjects/large/versions", lambda text: {"schema": text}),
    ],
    ids=["an aspect", "an aspect to queue", "variables", "a schema"],
)
def test_json_inside_a_string_is_counted_too(send, api, path, around):
    body = json.dumps(around(TOO_MANY.decode())).encode()

    with growing_at_most(api, 70):
        reply = send(path, body)

    assert reply.is_client_error
    assert "too many values; the limit is" in reply.json()["message"]


def with_value(text):
    aspect = {"value": text, "contentType": "application/json"}
    return restli_proposal(dataset("large"), "datasetProperties", None) | {"aspect": aspect}


def test_a_million_events_are_refused_at_once(send, api):
    with growing_at_most(api, 100):
        reply = send("/api/v1/lineage/batch", json.dumps([0] * 1_000_000).encode())

    assert reply.status_code == 413
    assert "too many events; the limit is 100,000" in reply.json()["message"]


def test_a_reply_lists_the_first_bad_events_and_counts_them_all(send):
    reply = send("/api/v1/lineage/batch", json.dumps([0] * 3000).encode()).json()

    assert reply["summary"] == {"received": 3000, "successful": 0, "failed": 3000}
    assert [it["index"] for it in reply["failed_events"]] == list(range(1000))


def test_too_many_proposals_are_refused(send):
    proposals = [{"entityType": "tag", "changeType": "UPSERT"}] * 100_001

    reply = send("/aspects?action=ingestProposalBatch", json.dumps({"proposals": proposals}).encode())

    assert reply.status_code == 422
    assert "too many proposals; the limit is 100,000" in reply.json()["message"]


def test_an_error_does_not_repeat_a_huge_name(send):
    proposals = [restli_proposal(dataset("large"), name, {}) for name in ("status", "x" * 1_000_000)]

    reply = send("/aspects?action=ingestProposalBatch", json.dumps({"proposals": proposals}).encode())

    assert reply.status_code == 422
    assert len(reply.content) < 21_000
