"""Hands each fetch to its role's service, and tells the consumer where to read."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from faust.types import TP

from streams import metrics
from streams.agents.consumer import FetchConsumer, Fetched, Stretch
from streams.agents.runner import Runner
from streams.errors import PositionLost
from streams.kafka.admin import Partition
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
        self.backend, self.role, self.runner = backend, role, runner
        self.group = backend.group(role.name)
        self.batch_records = role.batch_factor * backend.settings.batch_records
        self.batch_bytes = role.bytes_factor * backend.settings.batch_bytes
        self.topics = backend.admin.describe(role.topics(backend))
        self.lost_tails = LostTails(backend, role)
        self.busy = False
        self.records = 0
        self._handler = role.handler()
        self._reader = ThreadPoolExecutor(1)

    def find_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Reads the stored offsets, once those of these partitions have been checked against Kafka."""
        self.topics = offsets.check_topics(self.backend, self.topics)
        self.lost_tails.check_idle(set(partitions), self.topics)
        return offsets.stored_offsets(self.backend, self.role, self.topics)

    async def stored_offsets(self, consumer: FetchConsumer) -> Mapping[Partition, int]:
        assigned = set(consumer.assignment())
        stored = await asyncio.wrap_future(self.runner.submit(lambda: self.find_offsets(assigned))) or {}
        consumer.show_progress(stored)  # a merge moves them unseen
        return stored

    def read_ahead(self, fetched: Fetched) -> None:
        """Decodes a batch while the one before it waits for the database."""
        if self.role.reads_ahead:
            fetched.ahead = self._reader.submit(self._handler.read, self.backend, fetched.records())

    async def on_fetch(self, consumer: FetchConsumer, fetched: Fetched) -> None:
        if self.runner.stopping.is_set():
            return
        self.busy = True
        work = partial(self.handle, consumer, self.fetch_of(fetched), fetched.ahead)
        handled = await asyncio.wrap_future(self.runner.submit(work))
        self.busy = False
        if handled:
            consumer.show_progress(fetched.ends())
        elif not self.runner.stopping.is_set():
            await consumer.seek_to_committed()

    def fetch_of(self, fetched: Mapping[TP, Stretch]) -> Fetch:
        """Takes what was fetched of the role's topics."""
        spans = [
            Span(topic, self.topics[topic].id, partition, it.start, it.end, it.records)
            for (topic, partition), it in fetched.items()
            if topic in self.topics
        ]
        return Fetch(self.group, spans)

    def handle(self, consumer: FetchConsumer, fetch: Fetch, ahead: Future[object] | None = None) -> bool:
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
                self.runner.stopping,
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
        with metrics.BATCH_SECONDS.labels(self.role.name).time():
            # After an error, such as an outage of the registry, the handler reads for itself.
            read = [ahead.result()] if ahead and not ahead.exception() else []
            self._handler.handle(self.backend, fetch, *read)
        for span in fetch.spans:
            self.records += len(span.records)
            metrics.RECORDS.labels(self.role.name, span.topic).inc(len(span.records))
            log.debug(
                "handled", extra={"topic": span.topic, "partition": span.partition, "offset": span.end - 1}
            )
