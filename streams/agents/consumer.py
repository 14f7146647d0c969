"""The Faust consumer under every agent: one event is a whole fetch, read from the stored offsets.

Stock Faust starts four tasks for each message, and can skip or commit messages that no agent has
handled. This file overrides its private methods, which is why Faust, mode and aiokafka are pinned.

Nothing here is trusted to deliver each record. A fetch says which offsets it spans, the handler
compares them with the stored ones, and after any gap the consumer goes back to those.
"""

import asyncio
import logging
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, cast

import aiokafka.client
from aiokafka import TopicPartition
from aiokafka.consumer.fetcher import FetchResult
from aiokafka.errors import GroupAuthorizationFailedError, TopicAuthorizationFailedError
from aiokafka.protocol.metadata import MetadataRequest
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage
from mode import Service
from mode.utils.futures import notify

from streams.agents.linger import Linger
from streams.agents.records import replace_aiokafka_reader, unpack
from streams.kafka.login.faults import denied

# No partition is fetched again while a request for the idle ones is waiting, so the wait is short under load.
_BUSY_WAIT_MS = 100
_IDLE_WAIT_MS = 1000
# Faust's other calls to the consumer's thread wait behind a fetch.
_LONGEST_WAIT_SECONDS = 0.5
_LINGER_POLL_SECONDS = 0.015
_DENIALS = (GroupAuthorizationFailedError, TopicAuthorizationFailedError)

# Otherwise Faust's talk of starting and stopping would be logged as ours.
_FAUST_LOGGER = logging.getLogger("faust.consumer")


class Source(Protocol):
    """The worker, as its consumer sees it."""

    @property
    def group(self) -> str: ...
    @property
    def topics(self) -> Collection[str]: ...
    @property
    def busy(self) -> bool:
        """Says whether a role is at work that a rebalance should wait for."""

    batch_records: int
    batch_bytes: int

    async def stored_offsets(self, consumer: "FetchConsumer") -> Mapping[tuple[str, int], int]:
        """Says where to read the consumer's partitions. One that is left out is not read."""

    def read_ahead(self, fetched: "Fetched") -> None: ...
    async def on_fetch(self, consumer: "FetchConsumer", fetched: "Fetched") -> None: ...


@dataclass
class Stretch:
    """A partition's records from `start` up to `end`."""

    start: int
    end: int
    records: list[Any]


class Fetched(dict[TP, Stretch]):
    # Counts the seeks, so that what was fetched before one can be told apart.
    epoch = 0
    size = 0
    linger: Linger | None = None
    ahead: Future[object] | None = None

    def records(self) -> list[Any]:
        return [record for stretch in self.values() for record in stretch.records]

    def ends(self) -> dict[tuple[str, int], int]:
        return {partition: stretch.end for partition, stretch in self.items()}


class _WholeFetch:
    def iterate(self, fetched: Fetched) -> Iterator[tuple[TP, Fetched]]:
        if fetched:
            yield next(iter(fetched)), fetched


class _Thread(driver.AIOKafkaConsumerThread):
    """The consumer's thread. Seeks and fetches happen on it, so it keeps the positions."""

    app: Any
    logger = _FAUST_LOGGER

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.positions: dict[TP, int] = {}
        self.epoch = 0
        self._linger: Linger | None = None

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._fetch_max_bytes = self.app.batch_bytes
        consumer._fetch_max_wait_ms = _BUSY_WAIT_MS
        return consumer

    async def on_partitions_revoked(self, revoked: Any) -> None:
        self.positions.clear()
        self._end_linger(self._consumer)
        await super().on_partitions_revoked(revoked)

    async def _seek_wait(self, consumer: Any, partitions: Mapping[TP, int]) -> None:
        self.epoch += 1
        self._end_linger(consumer)
        assigned = consumer.assignment()
        # A slow seek that ended during the last rebalance has noted the partitions from before it.
        self.positions = {it: offset for it, offset in self.positions.items() if it in assigned}
        for partition, offset in partitions.items():
            if partition in assigned:
                consumer.seek(TopicPartition(*partition), offset)
                self.positions[partition] = offset

    async def _fetch_records(
        self, consumer: Any, active: Any, timeout: Any = None, max_records: Any = None
    ) -> Any:
        sought = {partition for partition in self.positions if partition in active}
        if not sought:
            await asyncio.sleep(0.05)
            return {}
        if self._linger:
            await self._wait_out_linger(consumer)
            if self._linger or not sought <= self.positions.keys():
                return {}
        epoch, timeout = self.epoch, min(timeout, _LONGEST_WAIT_SECONDS)
        try:
            records, size = await self._take(consumer, sought, timeout, max_records)
        except _DENIALS as error:  # raised before any record is taken
            self._note_denial(error)
            await asyncio.sleep(_LONGEST_WAIT_SECONDS)
            _drop_denials(consumer._fetcher, error)
            return {}
        except BaseException:
            self.positions.clear()  # records may have been taken and dropped; nothing is read until a seek
            raise
        fetched = Fetched()
        fetched.epoch, fetched.size = epoch, size
        if epoch != self.epoch:  # a seek came between, so it is not known where these records began
            await self._seek_wait(consumer, dict(self.positions))
            return fetched
        for partition, start in list(self.positions.items()):
            taken = records.get(partition, [])
            # A position can move with no records: past a transaction's marker, or what retention removed.
            end = max(_position(consumer, partition), taken[-1].offset + 1 if taken else 0)
            if end > start or taken:
                fetched[partition] = Stretch(start, end, taken)
                self.positions[partition] = end
        count = sum(map(len, records.values()))
        if count >= max_records or size >= self.app.batch_bytes:
            self.app.source.read_ahead(fetched)
        elif count and not consumer._fetcher._records:
            fetched.linger = self._begin_linger(consumer, count)
        return fetched

    def _begin_linger(self, consumer: Any, records: int) -> Linger:
        """Stops aiokafka's requests for a while, so that its next one takes all that has come."""
        consumer._fetcher._get_actions_per_node = lambda assignment: ([], {}, None, False, [])
        self._linger = Linger(records)
        return self._linger

    async def _wait_out_linger(self, consumer: Any) -> None:
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while self._linger and (now := time.monotonic()) < deadline:
            if self._linger.is_over(now):
                self._end_linger(consumer)
            else:
                await asyncio.sleep(_LINGER_POLL_SECONDS)

    def _end_linger(self, consumer: Any) -> None:
        if self._linger:
            self._linger, fetcher = None, consumer._fetcher
            del fetcher._get_actions_per_node
            fetcher._notify(fetcher._wait_consume_future)

    async def _take(
        self, consumer: Any, partitions: Any, timeout: float, limit: int
    ) -> tuple[dict[TP, list[Any]], int]:
        """Waits for a record, then takes more one by one, since a compressed fetch can unpack to any size."""
        taken: Any = await super()._fetch_records(consumer, partitions, timeout, 1)
        fetcher, max_bytes = consumer._fetcher, self.app.batch_bytes
        fetcher._fetch_max_wait_ms = _BUSY_WAIT_MS if taken else _IDLE_WAIT_MS
        fetcher._fetcher_timeout = fetcher._fetch_max_wait_ms / 1000
        first = [record for records in taken.values() for record in records]
        count, size = len(first), sum(record.size for record in first)
        for partition, buffered in list(fetcher._records.items()):
            if count >= limit or size >= max_bytes:
                break
            if partition in partitions and isinstance(buffered, FetchResult):
                records, used = unpack(buffered, partition, limit - count, max_bytes - size)
                taken.setdefault(partition, []).extend(records)
                count, size = count + len(records), size + used
                if not buffered.has_more():
                    del fetcher._records[partition]
                    fetcher._notify(fetcher._wait_consume_future)
        return taken, size

    async def check_group(self, coordinator: Any) -> None:
        """Raises the group's error, if it has one that no grant would cure. aiokafka then tries again."""
        try:
            coordinator.check_errors()
        except _DENIALS as error:
            self._note_denial(error)
            coordinator.request_rejoin()  # only that starts its heartbeats again

    def _note_denial(self, error: Exception) -> None:
        is_group = isinstance(error, GroupAuthorizationFailedError)
        resource = f"group {self.app.source.group}" if is_group else f"topic {error.args[0]}"
        self.app.note_refusal(denied(self.app.settings, "Read", resource))

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        # The group's offsets only show lag to other tools, so a failed commit must not end the worker.
        consumer = self._ensure_consumer()
        assigned = {
            TopicPartition(*it): offset for it, offset in offsets.items() if it in consumer.assignment()
        }
        try:
            await asyncio.wait_for(consumer.commit(assigned), timeout=5)
        except Exception as error:
            self.log.info("the group's offsets were not committed: %r", error)
            return False
        return True


def _drop_denials(fetcher: Any, error: Exception) -> None:
    """Forgets the same error on the topic's other partitions, each of which would cost another pause."""
    for partition, buffered in list(fetcher._records.items()):
        if not isinstance(buffered, FetchResult) and repr(buffered._error) == repr(error):
            del fetcher._records[partition]
    fetcher._notify(fetcher._wait_consume_future)


def _position(consumer: Any, partition: TP) -> int:
    subscription = consumer._subscription.subscription
    state = (
        subscription.assignment.state_value(partition) if subscription and subscription.assignment else None
    )
    return int(state.position) if state and state.has_valid_position else 0


class FetchConsumer(driver.Consumer):
    app: Any
    logger = _FAUST_LOGGER
    scheduler: Any
    _thread: _Thread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.scheduler = _WholeFetch()

    @property
    def epoch(self) -> int:
        return self._thread.epoch

    @property
    def positions(self) -> dict[TP, int]:
        """Where the next fetch of each assigned partition starts."""
        return dict(self._thread.positions)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        if not self.assignment():
            return {}
        stored = await self.app.source.stored_offsets(self)
        positions = {it: stored[it.topic, it.partition] for it in self.assignment() if it in stored}
        await self.seek_wait(positions)
        return {}

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        # Faust leaves the flow running in a worker that had no partitions.
        self.stop_flow()
        await super().on_partitions_revoked(revoked)

    async def wait_empty(self) -> None:
        """Waits for the batch in hand, but only briefly in a rebalance: it is safe to finish later.

        A worker that came late would be evicted. Its return would then evict the next slow one, for ever.
        """
        if self.app.rebalancing:
            deadline = time.monotonic() + self.app.conf.broker_session_timeout / 2
            while self._unacked_messages or self.app.source.busy:
                if time.monotonic() > deadline:
                    return
                await asyncio.sleep(0.02)
        await super().wait_empty()

    def ack(self, message: Any) -> bool:
        message.acked = True
        if linger := message.value.linger:
            linger.finish()
        self._unacked_messages.discard(message)
        notify(self._waiting_for_ack)
        return True

    def show_progress(self, offsets: Mapping[tuple[str, int], int]) -> None:
        """Has these committed as the group's offsets."""
        self._acked.update({it: [offsets[it]] for it in self.assignment() if it in offsets})

    def highwater(self, tp: TP) -> int:
        return 0  # only Faust's monitor asks, and aiokafka raises for a partition that was just revoked

    def on_buffer_full(self, tp: TP) -> None:
        """Does nothing: the full queue blocks the fetcher, and pausing would add sleeps of a second."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Does nothing: Faust's check takes an idle partition for a stuck one. We watch progress."""

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        # With a read offset, Faust would drop the whole fetch when one partition goes back.
        self._read_offset.pop(tp, None)
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            tp.topic,
            tp.partition,
            record[tp].end,
            0.0,
            0,
            [],
            None,
            record,
            None,
            0,
            0,
            tp,
            generation_id=generation,
        )

    def _new_offset(self, tp: TP) -> int | None:
        acked = self._acked[tp]
        return acked.pop() if acked else None

    def _should_commit(self, tp: TP, offset: int) -> bool:
        return True  # after a rewind it goes back

    @Service.task
    async def _surface_group_errors(self) -> None:
        # aiokafka parks on a fatal group error until someone asks for it, and Faust never does.
        while not self.should_stop:
            await self.sleep(1)
            coordinator = getattr(self._thread._consumer, "_coordinator", None)
            if coordinator is not None and not self.should_stop:
                await self._thread.call_thread(self._thread.check_group, coordinator)


class Transport(driver.Transport):
    Consumer = FetchConsumer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        replace_aiokafka_reader(cast(Any, self.app).max_record_bytes)
        # Otherwise the broker may make a missing topic with its own defaults. aiokafka has no setting for it.
        aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)
