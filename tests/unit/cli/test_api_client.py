"""Which catalogue a command asks, and with which token."""

import json
import os

import httpx
import pytest

from streams.cli import api_client
from streams.cli.api_client import Server, find_server
from streams.errors import StreamsError

FLAG, ENV, FILE = "https://flag.test", "https://env.test", "https://file.test"
IN_ENV = {"DATAHUB_GMS_URL": ENV, "DATAHUB_GMS_TOKEN": "env-token"}
DATABASE = {"STREAMS_DATABASE_URL": "postgresql:///catalogue"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [it for it in os.environ if it.startswith(("DATAHUB_", "STREAMS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".datahubenv").write_text(
        f"gms:\n  server: {FILE}\n  token: file-token\n  timeout_sec: null\n"
    )
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "variables", "expected"),
    [
        ((), {}, (FILE, "file-token")),
        ((), IN_ENV | DATABASE, (ENV, "env-token")),
        ((), DATABASE, None),
        ((), {"DATAHUB_GMS_URL": ENV}, (ENV, None)),
        ((), {"DATAHUB_GMS_TOKEN": "env-token"}, (FILE, "file-token")),
        ((), {"DATAHUB_GMS_HOST": "env.test", "DATAHUB_GMS_PORT": "81"}, ("http://env.test:81", None)),
        ((FLAG,), IN_ENV, (FLAG, None)),
        ((FLAG,), {"DATAHUB_GMS_TOKEN": "env-token"}, (FLAG, None)),
        ((f"{ENV}/",), IN_ENV, (ENV, "env-token")),
        ((FILE,), IN_ENV, (FILE, "file-token")),
        ((FLAG, "flag-token"), IN_ENV | DATABASE, (FLAG, "flag-token")),
        ((None, "flag-token"), IN_ENV, (ENV, "flag-token")),
    ],
)
def test_a_token_goes_only_to_the_address_that_it_was_given_for(monkeypatch, flags, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    server = find_server(*flags)
    assert (server and (server.url, server.token)) == expected


def test_a_local_stack_wins_over_the_file(home):
    (home / ".metadata-streams").mkdir()
    (home / ".metadata-streams" / "settings.json").write_text(json.dumps({"database_url": "postgresql:///a"}))

    assert find_server() is None
    with pytest.raises(StreamsError, match="--token needs an address"):
        find_server(None, "token")


def test_a_skipped_or_broken_file_is_named_without_its_text(home, monkeypatch):
    (home / ".datahubenv").write_text("gms:\n  token: 'secret")
    with pytest.raises(StreamsError, match="datahubenv is not YAML") as raised:
        find_server()
    assert "secret" not in str(raised.value)

    monkeypatch.setenv("DATAHUB_SKIP_CONFIG", "true")
    with pytest.raises(StreamsError, match="no catalogue was found"):
        find_server()


def test_an_address_is_checked_and_shown_without_a_password():
    assert (
        str(Server("https://me:secret@a.test/api/gms/", "--server"))
        == "https://a.test/api/gms (from --server)"
    )
    with pytest.raises(StreamsError, match="--server must give an address"):
        str(Server("a.test:8080", "--server"))


def answering(monkeypatch, *replies):
    sent, left = [], iter(replies)

    def handle(_, request):
        sent.append(request)
        return next(left)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle)
    monkeypatch.setattr(api_client, "_RETRY_SECONDS", 0)
    return sent


def test_a_busy_api_is_asked_again(monkeypatch):
    busy = httpx.Response(503, json={"message": "the API is unavailable: it is overloaded with plans"})
    sent = answering(monkeypatch, busy, httpx.Response(200, json=[1]))

    assert Server(FLAG, "--server", "token\n").post("/api/plan", {}, list[int]) == [1]
    assert [it.headers["authorization"] for it in sent] == ["Bearer token"] * 2


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (httpx.Response(307, headers={"location": ENV}), "redirects to"),
        (httpx.Response(200, text="<html>"), "no answer of Metadata Streams"),
        (
            httpx.Response(503, json={"message": "PostgreSQL is unavailable"}),
            "503: PostgreSQL is unavailable",
        ),
    ],
)
def test_any_other_answer_is_an_error_after_one_request(monkeypatch, reply, message):
    sent = answering(monkeypatch, reply)
    with pytest.raises(StreamsError, match=message):
        Server(FLAG, "--server", "token").post("/api/plan", {}, list[int])
    assert len(sent) == 1
