"""Runs the API until the process is told to stop."""

import logging
import socket
import sys
from contextlib import ExitStack

import uvicorn

from streams.api.app import create_app
from streams.api.http.hosts import is_loopback
from streams.config.api import ApiSettings
from streams.errors import Fatal
from streams.service.backend import Backend

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10
# Longer than clients and load balancers keep an idle connection, so that they are the ones to close it.
_KEEP_ALIVE_SECONDS = 75
# After each of its dozens of system calls, a quick request waits this long for a slow one to yield the GIL.
_SWITCH_SECONDS = 0.0005


def serve(backend: Backend) -> None:
    settings = backend.settings
    check_exposure(settings)
    sys.setswitchinterval(_SWITCH_SECONDS)
    config = uvicorn.Config(
        create_app(backend),
        log_config=None,
        access_log=settings.log_level == "DEBUG",
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    ports = dict.fromkeys(port for port in (settings.api_port, settings.api_frontend_port) if port)
    with ExitStack() as stack:
        sockets = [stack.enter_context(_listen(settings.api_host, port)) for port in ports]
        uvicorn.Server(config).run(sockets)


def check_exposure(settings: ApiSettings) -> None:
    if not (is_loopback(settings.api_host) or settings.api_tokens or settings.api_allow_open):
        raise Fatal(
            f"anyone who reaches {settings.api_host} could change or delete metadata: set "
            "STREAMS_API_TOKENS=true, or STREAMS_API_ALLOW_OPEN=true if the network is trusted"
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise Fatal(f"the API cannot listen on {host}:{port}: {error.strerror or error}") from None
    # asyncio sets this only on sockets of its own making; without it a reply's body waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info("the API listens on %s:%d", host, port)
    return listener
