"""Runs before routing: normalizes the path, checks Host and Origin, bounds the body and times the reply."""

import asyncio
import time
from collections.abc import Set
from contextlib import closing
from urllib.parse import parse_qs

from prometheus_client import Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streams.api.http.bodies import LARGE_BODIES, BoundedBody
from streams.api.http.hosts import check_host_and_origin
from streams.api.http.replies import error_reply
from streams.config.api import ApiSettings
from streams.errors import BadRequest, StreamsError

# DataHub's front end serves the back end's routes under this path.
_FRONT_END_PREFIX = "/api/gms"

_REQUESTS = Histogram(
    "streams_http_request_seconds",
    "Time taken to answer HTTP requests",
    ("route", "status"),
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10),
)


class RequestMiddleware:
    def __init__(self, app: ASGIApp, settings: ApiSettings, paths: Set[str]) -> None:
        self._app = app
        self._settings = settings
        self._paths = paths
        self._large_slots = asyncio.Semaphore(LARGE_BODIES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        scope["path"] = self._route_path(scope)
        send = _measured(scope, send)
        try:
            self._check(scope, headers)
        except StreamsError as error:
            await error_reply(error, scope["path"])(scope, receive, send)
        else:
            limit = self._settings.api_max_body_bytes
            with closing(BoundedBody(receive, headers, limit, self._large_slots)) as body:
                await self._app(scope, body, send)

    def _check(self, scope: Scope, headers: Headers) -> None:
        if not self._settings.api_tokens:
            check_host_and_origin(self._settings, headers.get("host"), headers.get("origin"))
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise BadRequest("the request's address holds the character U+0000")

    def _route_path(self, scope: Scope) -> str:
        """Makes a Rest.li action part of the path, so that each is a route with its own privilege."""
        path: str = scope["path"]
        if path.startswith(f"{_FRONT_END_PREFIX}/"):
            path = path.removeprefix(_FRONT_END_PREFIX)
        # Clients join a base that ends in a slash to a path that begins with one.
        path = "/" + path.lstrip("/").replace("schema-registry/api//", "schema-registry/api/", 1)
        bare = path.rstrip("/")
        if scope["method"] == "POST" and bare.count("/") == 1:
            actions = parse_qs(scope["query_string"].decode("latin-1")).get("action")
            if actions:
                return f"{bare}?action={actions[0]}"
        return next((known for known in (path, bare, f"{bare}/") if known in self._paths), path)


def _measured(scope: Scope, send: Send) -> Send:
    started = time.perf_counter()

    async def measuring(message: Message) -> None:
        if message["type"] == "http.response.start":
            route = getattr(scope.get("route"), "path", "unknown")
            _REQUESTS.labels(route, message["status"]).observe(time.perf_counter() - started)
        await send(message)

    return measuring
