"""Stands before the test's database, and passes its bytes on or drops them without closing anything."""

import socket
import threading
from contextlib import suppress

from tests.support.databases import host_and_port, with_port


class DatabaseRelay:
    def __init__(self, database_url):
        self._target = host_and_port(database_url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._silent = [self._listener], set()
        self.partitioned = False  # new connections are silent too
        self.url = with_port(database_url, self._listener.getsockname()[1])

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        for each in self._sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """The connections that are open now carry nothing more."""
        self._silent.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._target)
                self._sockets += ends
                if self.partitioned:
                    self._silent.update(ends)
                for source, sink in (ends, ends[::-1]):
                    threading.Thread(target=self._pass_on, args=[source, sink], daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and source not in self._silent:
                sink.sendall(data)
            if source not in self._silent:
                sink.shutdown(socket.SHUT_RDWR)
