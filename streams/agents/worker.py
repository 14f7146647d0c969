"""One worker process: it hands each fetch to its role's service, and waits out outages."""

import asyncio
import gc
import logging
import os
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import faust

from streams import metrics
from streams.agents.app import build_app
from streams.agents.consumer import Fetched
from streams.agents.health import Health, serve_health
from streams.errors import Fatal, MustRestart, PositionLost, Unavailable
from streams.model.fetch import Fetch, Span
from streams.service import positions, relay, upkeep
from streams.service.backend import Backend
from streams.service.roles import Role
from streams.service.setup import set_up

T = TypeVar("T")

log = logging.getLogger(__name__)

_WATCH_SECONDS = 2
_EXIT_CRASHED = 70


class _Stopping(Exception):
    """The worker was told to stop during an outage. Its fetch is left for the next one."""


def run(backend: Backend, role: Role) -> int:
    """Returns the exit code after SIGTERM or SIGINT, once the batch in hand is committed."""
    with tempfile.TemporaryDirectory(prefix="streams-worker-") as folder:
        return Worker(backend, role, Path(folder)).run()


class Worker:
    def __init__(self, backend: Backend, role: Role, folder: Path) -> None:
        settings = backend.settings
        self.batch_bytes = settings.batch_bytes
        self._backend = backend
        self._role = role
        self._group = backend.group(role.name)
        self._handler = role.handler()
        self._health = Health(settings.stuck_after_seconds)
        self._health_port = serve_health(self._health, settings.health_host, settings.health_port)
        self._stopping = threading.Event()
        self._handled: dict[tuple[str, int], int] = {}
        self._records = 0
        self._busy = False
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self._app: Any = build_app(settings, self._group, role.topics(backend), folder, self._on_fetch)
        self._app.source = self
        self._topics = self._patiently(self._set_up)

    def run(self) -> int:
        self._start_thread(self._watch)
        relaying = self._role.writes and self._start_thread(
            lambda: relay.relay_until(self._backend, self._stopping)
        )
        # A batch makes many objects and no cycles; the default thresholds would keep walking them.
        gc.freeze()
        gc.set_threshold(200_000, 10, 10)
        process = _FaustProcess(self._app, loop=self._loop, quiet=True, redirect_stdouts=False)
        process.stopping, process.spinner = self._stopping, None
        log.info("consuming %s as the group %s", " and ".join(self._topics), self._group)
        try:
            process.execute_from_commandline()
        except SystemExit as ended:
            if ended.code and not self._stopping.is_set():
                _start_again("Faust stopped after an error")
        self._stopping.set()
        if relaying:
            relaying.join(5)
        with suppress(Unavailable):
            upkeep.retire(self._backend, self._report())
        return 0

    async def stored_positions(self) -> Mapping[tuple[str, int], int]:
        def read() -> dict[tuple[str, int], int]:
            self._topics = positions.check_topics(self._backend, self._topics)
            return positions.stored_positions(self._backend, self._role, self._topics)

        self._handled = {}
        return await self._in_thread(read) or {}

    async def _on_fetch(self, fetched: Fetched) -> None:
        consumer = self._app.consumer
        if fetched.epoch != consumer.epoch or self._stopping.is_set():
            return
        spans = [
            Span(topic, self._topics[topic].id, partition, it.start, it.end, it.records)
            for (topic, partition), it in fetched.items()
        ]
        self._busy = True
        handled = await self._in_thread(lambda: self._handle(Fetch(self._group, spans)))
        self._busy = False
        if handled:
            consumer.show_progress(fetched)
        elif not self._stopping.is_set():
            await consumer.seek_to_committed()
        fetched.clear()  # Faust keeps its last event

    def _handle(self, fetch: Fetch) -> bool:
        """False if the fetch did not begin at the stored offsets."""
        # Records of a recreated topic must not be counted against the old one's offsets.
        positions.check_topics(self._backend, self._topics)
        positions.account_for_losses(self._backend, self._role, fetch)
        try:
            with metrics.BATCH_SECONDS.time():
                self._handler.handle(self._backend, fetch)
        except PositionLost as lost:
            log.info("going back to the stored offsets: %s", lost)
            return False
        for span in fetch.spans:
            self._handled[span.topic, span.partition] = span.end
            self._records += len(span.records)
            metrics.RECORDS.labels(span.topic).inc(len(span.records))
            log.debug(
                "handled", extra={"topic": span.topic, "partition": span.partition, "offset": span.end - 1}
            )
        return True

    def _set_up(self) -> Any:
        set_up(self._backend, search=self._role.name == "search")
        topics = self._backend.admin.describe(self._role.topics(self._backend))
        positions.stored_positions(self._backend, self._role, topics)
        return topics

    def _watch(self) -> None:
        """Notices what no fetch would show an idle worker: a recreated topic, a rewind, a restore."""
        expired_at = 0.0
        while not self._stopping.wait(_WATCH_SECONDS if self._health.joined else 0.2):
            try:
                self._health.joined = self._app.consumer_generation_id > 0 and not self._app.rebalancing
                upkeep.report(self._backend, self._report())
                if self._health.joined:
                    self._check_position()
                    upkeep.measure_backlog(self._backend, self._role)
                if self._role.writes and time.monotonic() > expired_at + 600:
                    upkeep.expire_receipts(self._backend)
                    expired_at = time.monotonic()
            except Unavailable as outage:
                if not self._busy:
                    self._health.note_progress(str(outage))

    def _check_position(self) -> None:
        consumer = self._app.consumer
        topics = positions.check_topics(self._backend, self._topics)
        epoch, fetched, handled = consumer.epoch, consumer.positions, dict(self._handled)
        stored = positions.stored_positions(self._backend, self._role, topics)
        ends = self._backend.admin.end_offsets(fetched)
        settled = (epoch, fetched, handled) == (
            consumer.epoch,
            consumer.positions,
            self._handled,
        ) and not self._busy
        if settled and any(stored[it] != fetched[it] for it in fetched) | (
            fetched.keys() != consumer.assignment()
        ):
            asyncio.run_coroutine_threadsafe(consumer.seek_to_committed(), self._loop)
        elif not self._busy and all(stored[it] >= end for it, end in ends.items()):
            self._health.note_progress()

    def _report(self) -> upkeep.WorkerReport:
        partitions = len(self._app.consumer.positions) if self._health.joined else 0
        return upkeep.WorkerReport(
            socket.gethostname(), os.getpid(), self._role.name, self._health_port, partitions, self._records,
            self._health.why_not_ready(),
        )  # fmt: skip

    async def _in_thread(self, work: Callable[[], T]) -> T | None:
        """None if the worker is stopping. Any other error ends the process: Faust must never see one."""
        return await asyncio.to_thread(self._or_exit, lambda: self._patiently(work))

    def _start_thread(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._or_exit, args=[work], daemon=True)
        thread.start()
        return thread

    def _or_exit(self, work: Callable[[], T]) -> T | None:
        try:
            return work()
        except _Stopping:
            return None
        except MustRestart as reason:
            _start_again(str(reason))
        except Exception as error:
            log.critical("stopping: %s", error, exc_info=not isinstance(error, Fatal))
            os._exit(_EXIT_CRASHED)

    def _patiently(self, work: Callable[[], T]) -> T:
        pause = 0.05
        while True:
            try:
                result = work()
            except Unavailable as outage:
                log.warning("waiting: %s", outage)
                metrics.OUTAGES.labels(outage.service).inc()
                self._health.note_progress(str(outage))
                if self._stopping.wait(pause):
                    raise _Stopping from None
                pause = min(2 * pause, 2)
            else:
                self._health.note_progress()
                return result


class _FaustProcess(faust.Worker):
    logger = logging.getLogger("faust.worker")
    stopping: threading.Event

    def _setup_logging(self) -> None:
        """Ours is set up already."""

    def _schedule_shutdown(self, signal: Any) -> None:
        self.stopping.set()
        super()._schedule_shutdown(signal)


def _start_again(reason: str) -> NoReturn:
    """aiokafka does not recover from this. A new program under the same pid needs no supervisor."""
    log.error("starting again: %s", reason)
    time.sleep(1)
    os.execv(sys.executable, sys.orig_argv)
