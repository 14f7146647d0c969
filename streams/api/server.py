"""Runs the API until the process is told to stop."""

import logging
import socket
import sys
from collections.abc import Sequence
from contextlib import nullcontext

import uvicorn

from streams.api.app import create_app
from streams.api.listening import listening
from streams.memory_tuning import tune_for_requests
from streams.service.backend import Backend

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10
# Longer than clients and load balancers keep an idle connection, so that they are the ones to close it.
_KEEP_ALIVE_SECONDS = 75
# After each of its dozens of system calls, a quick request waits this long for a slow one to yield the GIL.
_SWITCH_SECONDS = 0.0005


def serve(backend: Backend, inherited: Sequence[int] = ()) -> None:
    """Opens the ports, unless a parent process has, whose sockets' descriptors are `inherited`."""
    settings = backend.settings
    logs_requests = settings.log_level == "DEBUG"
    config = uvicorn.Config(
        create_app(backend),
        log_config=None,
        access_log=logs_requests,
        proxy_headers=logs_requests,  # nothing else reads a client's address
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    shared = [socket.socket(fileno=it) for it in inherited]
    with nullcontext(shared) if shared else listening(settings) as sockets:
        for listener in sockets:
            log.info("the API listens on %s:%d", *listener.getsockname()[:2])
        sys.setswitchinterval(_SWITCH_SECONDS)
        tune_for_requests()
        uvicorn.Server(config).run(sockets)
