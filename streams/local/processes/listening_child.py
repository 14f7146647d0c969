"""A child process that accepts connections on sockets of ours, beside others like it."""

import socket
from collections.abc import Mapping, Sequence

from streams.local.processes.process import Child


class ListeningChild(Child):
    """We keep the sockets open, so no connection is refused while it is started again."""

    def __init__(
        self, name: str, command: Sequence[str], env: Mapping[str, str], sockets: Sequence[socket.socket]
    ) -> None:
        super().__init__(name, command, env=env)
        self._sockets = sockets

    def launch(self) -> None:
        self._spawn(self.command, pass_fds=[it.fileno() for it in self._sockets])

    def ask_to_stop(self) -> None:
        for listener in self._sockets:
            listener.close()  # or new connections would queue there, with nobody to accept them
        super().ask_to_stop()
