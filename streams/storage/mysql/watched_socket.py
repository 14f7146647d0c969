"""A socket whose waits end on cancellation or on silence."""

import io
import select
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from streams.cancellation import Cancellation

SERVICE = "MySQL"
_TICK_SECONDS = 0.1


class WatchedSocket(io.RawIOBase):
    """Has what the driver uses of a socket. `is_working` tells a long statement from a lost connection."""

    def __init__(self, opened: socket.socket, timeout: float, is_working: Callable[[], bool]) -> None:
        opened.settimeout(_TICK_SECONDS)
        self.cancellation = Cancellation()
        self._socket, self._timeout, self._is_working = opened, timeout, is_working

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._wait(partial(self._socket.recv_into, buffer))

    def sendall(self, data: bytes) -> None:
        left = memoryview(data)
        while left:
            left = left[self._wait(partial(self._socket.send, left)) :]

    def has_input(self) -> bool:
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return bool(poll.poll(0))

    def close(self) -> None:
        self._socket.close()
        super().close()

    def _wait(self, transfer: Callable[[], int]) -> int:
        cancellation, silent = self.cancellation, 0.0
        while True:
            cancellation.check()
            try:
                count = transfer()
            except TimeoutError as error:
                if error.errno:  # the kernel has given up
                    raise
                if silent < 0:
                    raise TimeoutError(
                        f"the connection has given no answer for {self._timeout:g} s"
                    ) from None
                cancellation.waiting_for, silent = SERVICE, silent + _TICK_SECONDS
                if silent > self._timeout:
                    # If the server is not at work, its answer may be on the way: one more tick tells.
                    silent = 0 if self._is_working() else -1
            else:
                cancellation.waiting_for = None
                return count
