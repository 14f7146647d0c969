"""Hands each fetch to its role's service, and tells the consumer where to read."""

import logging
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from streams import metrics
from streams.agents.consumer import FetchConsumer, Fetched
from streams.agents.runner import Runner
from streams.errors import PositionLost
from streams.model.pipeline.fetch import Fetch, Span
from streams.service.backend import Backend
from streams.service.journal.roll_forward import ensure_current
from streams.service.pipeline import offsets
from streams.service.pipeline.lost_tails import LostTails
from streams.service.pipeline.merge import finish_merge
from streams.service.pipeline.roles import Role

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, backend: Backend, role: Role, runner: Runner) -> None:
        self.backend = backend
        self.role = role
        self.group = backend.group(role.name)
        self.batch_bytes = backend.settings.batch_bytes
        self.topics = backend.admin.describe(role.topics(backend))
        self.lost_tails = LostTails(backend, role)
        self.busy = False
        self.fetches = 0
        self.records = 0
        self._handler = role.handler()
        self._runner = runner
        self._reader = ThreadPoolExecutor(1)
        offsets.stored_offsets(backend, role, self.topics)  # fixes where a new group starts

    async def stored_offsets(self, partitions: Collection[tuple[str, int]]) -> Mapping[tuple[str, int], int]:
        def read() -> dict[tuple[str, int], int]:
            self.topics = offsets.check_topics(self.backend, self.topics)
            self.lost_tails.check_idle(set(partitions), self.topics)
            return offsets.stored_offsets(self.backend, self.role, self.topics)

        return await self._runner.in_thread(read) or {}

    def read_ahead(self, fetched: Fetched) -> None:
        """Decodes a batch while the one before it waits for the database."""
        if self.role.reads_ahead:
            records = [record for stretch in fetched.values() for record in stretch.records]
            fetched.ahead = self._reader.submit(self._handler.read, self.backend, records)

    async def on_fetch(self, consumer: FetchConsumer, fetched: Fetched) -> None:
        if fetched.epoch != consumer.epoch or self._runner.stopping.is_set():
            return
        spans = [
            Span(topic, self.topics[topic].id, partition, it.start, it.end, it.records)
            for (topic, partition), it in fetched.items()
        ]
        metrics.BATCH_BYTES.observe(fetched.size)
        self.busy = True
        fetch = Fetch(self.group, spans)
        handled = await self._runner.in_thread(lambda: self._handle(consumer, fetch, fetched.ahead))
        self.fetches, self.busy = self.fetches + 1, False
        if handled:
            consumer.show_progress(fetched)
        elif not self._runner.stopping.is_set():
            await consumer.seek_to_committed()
        fetched.clear()  # Faust keeps its last event
        fetched.ahead = None

    def _handle(self, consumer: FetchConsumer, fetch: Fetch, ahead: Future[object] | None) -> bool:
        """Applies the fetch, or a rewound range in its place. False if reading must go on from elsewhere."""
        ensure_current(self.backend)  # or a follower would pass changes that the store has yet to get back
        try:
            stored = self._positions()
            if all(it.merge_until is None for it in stored.values()):
                self._apply(fetch, stored, ahead)
                return True
            finish_merge(
                self.backend,
                self.group,
                self.topics,
                lambda step: self._apply(step, self._positions()),
                lambda partition: partition in consumer.assignment(),
                self._runner.stopping,
            )
        except PositionLost as lost:
            log.info("going back to the stored offsets: %s", lost)
        return False

    def _positions(self) -> offsets.Positions:
        return offsets.positions(self.backend, self.group)

    def _apply(self, fetch: Fetch, stored: offsets.Positions, ahead: Future[object] | None = None) -> None:
        # Records of a recreated topic must not be counted against the old one's offsets.
        offsets.check_topics(self.backend, self.topics)
        self.lost_tails.check_fetch(fetch, stored, self.topics)
        offsets.account_for_losses(self.backend, self.role, fetch)
        with metrics.BATCH_SECONDS.time():
            # After an error, such as an outage of the registry, the handler reads for itself.
            read = [ahead.result()] if ahead and not ahead.exception() else []
            self._handler.handle(self.backend, fetch, *read)
        for span in fetch.spans:
            self.records += len(span.records)
            metrics.RECORDS.labels(span.topic).inc(len(span.records))
            log.debug(
                "handled", extra={"topic": span.topic, "partition": span.partition, "offset": span.end - 1}
            )
