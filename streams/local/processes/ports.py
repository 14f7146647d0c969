"""Finds free ports on loopback, and probes servers there."""

import http.client
import os
import random
import socket
from contextlib import closing

LOOPBACK = "127.0.0.1"

# Below the range from which systems give ports to outgoing connections, one of which could otherwise take
# a server's port while it restarts.
_CANDIDATES = range(20000, 32000)
_handed_out: set[int] = set()


def why_not_free(port: int) -> str | None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        return os.strerror(error.errno or 0).lower()
    return None


def is_free(port: int) -> bool:
    return why_not_free(port) is None


def answers(port: int, path: str) -> bool:
    """Whether a GET succeeds. Unlike most clients, this one never asks a proxy."""
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


def free_port() -> int:
    """A port that nothing listens on, and that this process has not returned before."""
    while (port := random.SystemRandom().choice(_CANDIDATES)) in _handed_out or not is_free(port):
        pass
    _handed_out.add(port)
    return port
