"""Finds the API that a command is to ask, as the `datahub` command does, and calls it."""

import os
import ssl
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import httpx
import msgspec

from streams.errors import BadRequest, Fatal, StreamsError, Unavailable
from streams.model.text import quoted, visible

T = TypeVar("T")

_CONFIG_FILE = "~/.datahubenv"
_TIMEOUT = httpx.Timeout(600, connect=10)
_BUSY_SECONDS = 300
_RETRY_SECONDS = 2


@dataclass(frozen=True)
class Server:
    """An address, with the token that was given for it."""

    url: str
    # The flag, variable or file that names it.
    named_by: str
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None

    def __str__(self) -> str:
        return f"{_parsed(self).copy_with(userinfo=b'')} (from {self.named_by})"

    def post(self, path: str, body: object, reply: type[T]) -> T:
        """Sends JSON, again while the API is busy. It follows no redirect, lest the token go elsewhere."""
        content, deadline = msgspec.json.encode(body), time.monotonic() + _BUSY_SECONDS
        while _is_busy(response := self._send(path, content)) and time.monotonic() < deadline:
            time.sleep(_RETRY_SECONDS)
        if not response.is_success:
            raise StreamsError(f"{self} answered {response.status_code}: {visible(self._explain(response))}")
        try:
            return msgspec.json.decode(response.content, type=reply)
        except msgspec.DecodeError as error:
            raise StreamsError(f"{self} gave no answer of Metadata Streams: {error}") from None

    def _send(self, path: str, content: bytes) -> httpx.Response:
        headers = {"Content-Type": "application/json"}
        if token := (self.token or "").strip():
            if not (token.isascii() and token.isprintable()):
                raise BadRequest(f"the token for {self} holds a character that no token has")
            headers["Authorization"] = f"Bearer {token}"
        url = str(_parsed(self)).rstrip("/") + path
        try:
            verify = ssl.create_default_context(cafile=self.ca_file) if self.ca_file else True
            return httpx.post(url, content=content, headers=headers, timeout=_TIMEOUT, verify=verify)
        except (httpx.HTTPError, OSError) as error:
            raise Unavailable(str(self), str(error) or type(error).__name__) from None

    def _explain(self, response: httpx.Response) -> str:
        if response.status_code == 401 and not self.token:
            return "a token is needed. Give --token, or set both DATAHUB_GMS_URL and DATAHUB_GMS_TOKEN"
        if response.is_redirect:
            return f"it redirects to {quoted(response.headers.get('location'))}; give the API's own address"
        if response.status_code == 404:
            return "it is not Metadata Streams, or is an older release"
        return _message(response)


def find_server(url: str | None = None, token: str | None = None) -> Server | None:
    """Gives the API to ask, or None for the database that the other commands use.

    Flags come first, then the environment, and then files: the local stack's, and last `~/.datahubenv`.
    """
    from streams.config import load_settings

    server = _from_environment()
    if url:
        named = Server(url, "--server")
        known = server if token or _is_same(server, named) else _from_file()
        server = replace(known, named_by="--server") if known and _is_same(known, named) else named
    elif server is None and load_settings().database_url is None and not (server := _from_file()):
        raise Fatal("no catalogue was found: give --server, set DATAHUB_GMS_URL, or run `streams up`")
    if token and server is None:
        raise BadRequest("--token needs an address: give --server, or set DATAHUB_GMS_URL")
    return replace(server, token=token) if server and token else server


def _from_environment() -> Server | None:
    get = os.environ.get
    host, port, token = get("DATAHUB_GMS_HOST"), get("DATAHUB_GMS_PORT"), get("DATAHUB_GMS_TOKEN")
    if host and port:
        return Server(f"{get('DATAHUB_GMS_PROTOCOL', 'http')}://{host}:{port}", "DATAHUB_GMS_HOST", token)
    named = (
        Server(url, name, token) for name in ("DATAHUB_GMS_URL", "DATAHUB_GMS_HOST") if (url := get(name))
    )
    return next(named, None)


def _from_file() -> Server | None:
    import yaml

    path = Path(_CONFIG_FILE).expanduser()
    if os.environ.get("DATAHUB_SKIP_CONFIG", "").lower() == "true" or not path.is_file():
        return None
    try:
        gms = msgspec.convert(yaml.safe_load(path.read_bytes()), _ConfigFile).gms
    except OSError as error:
        raise Fatal(f"cannot read {_CONFIG_FILE}: {error.strerror}") from None
    except (
        yaml.YAMLError,
        msgspec.ValidationError,
    ):  # YAML's message quotes the line, which may be the token's
        raise Fatal(f"{_CONFIG_FILE} is not YAML with `server` under `gms`; run `datahub init`") from None
    return Server(gms.server, _CONFIG_FILE, gms.token, gms.ca_certificate_path)


class _Gms(msgspec.Struct):
    server: str
    token: str | None = None
    ca_certificate_path: str | None = None


class _ConfigFile(msgspec.Struct):
    gms: _Gms


def _parsed(server: Server) -> httpx.URL:
    try:
        url = httpx.URL(server.url.strip().rstrip("/"))
        if url.scheme in ("http", "https") and url.host and not (url.query or url.fragment):
            return url
    except httpx.InvalidURL:
        pass
    raise BadRequest(f"{server.named_by} must give an address such as https://catalogue.example.com")


def _is_same(known: Server | None, named: Server) -> bool:
    return known is not None and known.url.rstrip("/") == named.url.rstrip("/")


def _message(response: httpx.Response) -> str:
    try:
        return str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase


def _is_busy(response: httpx.Response) -> bool:
    return response.status_code == 503 and "overloaded" in _message(response)
