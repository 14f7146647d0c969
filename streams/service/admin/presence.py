"""Keeps a worker or an API process listed in the database, so that other releases wait for it to end."""

import os
import socket
import threading
from contextlib import suppress

from streams.errors import StreamsError
from streams.projections.neo4j.layout import format_of
from streams.search.index.mapping import index_format
from streams.service.admin.upgrades import upgrade_names
from streams.service.backend import Backend
from streams.service.pipeline.heartbeat import INTERVAL_SECONDS
from streams.service.pipeline.roles import FOLLOWERS
from streams.storage.ports.processes import Process
from streams.storage.ports.unit_of_work import UnitOfWork

_WRITE_DOCUMENTS = ("api", "search", FOLLOWERS)


class Presence:
    def __init__(self, backend: Backend, kind: str) -> None:
        """Lists the process from now on. Only one that has been set up may be listed."""
        self._backend, self._leaving = backend, threading.Event()
        search_format = index_format(backend.model) if kind in _WRITE_DOCUMENTS else None
        upgrades = upgrade_names(backend.model) + ([format_of(backend.model)] if kind == "neo4j" else [])
        self._process = Process(socket.gethostname(), os.getpid(), kind, upgrades, search_format)
        backend.storage.run(self._save)
        backend.storage.refuse_newer()  # a migration since the set-up could not know of this process
        self._thread = threading.Thread(target=self._keep, name="presence", daemon=True)
        self._thread.start()

    def leave(self) -> None:
        """Takes the process off the list. Otherwise it drops off after some seconds of silence."""

        def remove(work: UnitOfWork) -> None:
            self._save(work)
            work.processes.remove(self._process)

        self._leaving.set()
        self._thread.join(INTERVAL_SECONDS)
        with suppress(StreamsError):
            self._backend.storage.run(remove)

    def _keep(self) -> None:
        while not self._leaving.wait(INTERVAL_SECONDS):
            with suppress(StreamsError):  # the process's own work reports an outage
                self._backend.storage.run(self._save)

    def _save(self, work: UnitOfWork) -> None:
        work.processes.save(self._process)
        # This process may write what another release's upgrades correct, so those have to run again.
        work.upgrades.forget_all_but(self._process.upgrades)
