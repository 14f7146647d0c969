"""Ports that no other process takes between a test's choice of one and its use."""

import socket
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

from streams.local.processes import ports

# Below the product's own range, from which the stacks that tests start choose.
_BLOCKS = [range(start, start + 1000) for start in range(10_000, 20_000, 1000)]


@contextmanager
def own_block_of_ports():
    """Makes `free_port` choose from a block that this process alone uses, if one is left.

    `free_port` sees only what listens now, and a server binds its port seconds after it was chosen.
    """
    with ExitStack() as held:
        for block in _BLOCKS:
            with suppress(OSError):
                held.enter_context(socket.create_server((ports.LOOPBACK, block[0])))  # the claim
                held.enter_context(mock.patch.object(ports, "_CANDIDATES", block[1:]))
                break
        yield
