"""Tokens and producers' schemas, which no restore takes back."""

from unittest import mock

import pytest
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.errors import BadRequest, NotFound, Unavailable
from streams.service.auth.tokens import authenticate, create_token, parse_grants, revoke_token
from streams.service.journal.position import keep_once
from streams.service.journal.roll_forward import roll_forward
from streams.service.pipeline.status import pipeline_status
from tests.support.operations import command, ends_of, expire, named, names_of, publish_in_own_schema
from tests.support.restores import back_up, contents_of, restored
from tests.support.samples import dataset
from tests.support.stack import drain, eventually, relay_all


def secret_of(backend, name):
    return create_token(backend, name, name, parse_grants(["write=urn:li:tag:*"]))[1]


def working(backend, **secrets):
    return {name for name, secret in secrets.items() if authenticate(backend, secret)}


def test_a_revocation_holds_from_the_first_request_even_without_the_journal(new_backend, tmp_path):
    backend = new_backend()
    secrets = {name: secret_of(backend, name) for name in ("kept", "leaked", "in_an_outage")}
    backup = back_up(backend, tmp_path / "backup")
    revoke_token(backend, "leaked")
    secrets["replacement"] = secret_of(backend, "leaked")
    with mock.patch.object(backend.publisher, "publish", side_effect=Unavailable("Kafka", "gone")):
        revoke_token(backend, "in_an_outage")
    assert working(backend, **secrets) == {"kept", "replacement"}
    keep_once(backend)
    relay_all(backend)
    expire(backend, ends_of(backend, backend.topics.journal))
    before = contents_of(backend)["tokens"]

    with restored(backend, backup) as backend:
        assert authenticate(backend, secrets["leaked"]) is None
        assert working(backend, **secrets) == {"kept", "replacement"}
        assert contents_of(backend)["tokens"] == before


def test_a_token_command_on_a_restored_database_knows_the_tokens_since_the_backup(new_backend, tmp_path):
    backend = new_backend()
    secrets = {"first": secret_of(backend, "ci")}
    backup = back_up(backend, tmp_path / "backup")
    revoke_token(backend, "ci")
    secrets |= {"second": secret_of(backend, "ci"), "later": secret_of(backend, "later")}

    with restored(backend, backup) as backend:
        revoke_token(backend, "ci")
        assert working(backend, **secrets) == {"later"}
    with restored(backend, backup) as backend, pytest.raises(BadRequest, match="already a token"):
        secret_of(backend, "later")


def test_tokens_are_suspended_until_confirmed_if_their_revocations_may_be_lost(new_backend, tmp_path):
    backend = new_backend()
    secrets = {name: secret_of(backend, name) for name in ("one", "two", "leaked")}
    backup = back_up(backend, tmp_path / "backup")
    revoke_token(backend, "leaked")
    backend.admin.client.delete_topics([backend.topics.state])[backend.topics.state].result()
    eventually(lambda: not backend.admin.find([backend.topics.state]))

    for _ in range(2):  # the first restore must not vouch for them to the second
        with restored(backend, backup) as backend:
            [warning] = command(backend, "roll-forward", "--json").json()["warnings"]
            assert "one, two, leaked" in warning and "streams token confirm" in warning
            keep_once(backend)
            assert working(backend, **secrets) == set()

    with restored(backend, backup) as backend:
        roll_forward(backend)
        assert command(backend, "token", "list").stdout.count("suspended") == 3
        command(backend, "token", "confirm", "one")
        assert working(backend, **secrets) == {"one"}
        with pytest.raises(NotFound, match="no suspended token"):
            command(backend, "token", "confirm", "one")
        command(backend, "token", "revoke", "leaked")
        assert command(backend, "token", "confirm", "--all", "--json").json()["total"] == 1
        assert working(backend, **secrets) == {"one", "two"}
        assert not [it for it in pipeline_status(backend).problems if "token" in it.cause]


def test_a_producers_schema_is_not_forgotten(new_backend, tmp_path):
    backend, urn = new_backend(), dataset("orders")
    backup = back_up(backend, tmp_path / "backup")

    def register_over_http(subject, schema):
        with TestClient(create_app(backend), base_url="http://localhost") as client:
            reply = client.post(f"/schema-registry/api/subjects/{subject}/versions", json={"schema": schema})
        return reply.json()["id"]

    publish_in_own_schema(backend, named(urn, "newer client"), register=register_over_http)
    before = contents_of(backend)["schemas"]

    with restored(backend, backup) as backend:
        roll_forward(backend)
        drain(backend, "writer")
        assert (names_of(backend, [urn]), contents_of(backend)["schemas"]) == ({urn: "newer client"}, before)
