"""Ports on loopback."""

import random
import socket

LOOPBACK = "127.0.0.1"

# Below the range from which systems give ports to outgoing connections, one of which could otherwise take
# a server's port while it restarts.
_CANDIDATES = range(20000, 32000)
_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """A port that nothing listens on, and that this process has not returned before."""
    while (port := random.SystemRandom().choice(_CANDIDATES)) in _handed_out or not is_free(port):
        pass
    _handed_out.add(port)
    return port
