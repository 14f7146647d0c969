"""Gives each fetch of the change log to several roles, none of which can hold back the others for long.

Each role has its own thread and its own stored offsets. The consumer reads from the furthest of those, and a
role that is behind reads what it has missed by itself.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache, partial
from typing import Any, TypeAlias

from streams.agents.consumer import FetchConsumer, Fetched
from streams.agents.dispatcher import Dispatcher
from streams.kafka.admin import Partition
from streams.kafka.reader import Reader
from streams.model.pipeline.fetch import Fetch, PartitionId
from streams.service.pipeline.change_decoder import ChangeDecoder
from streams.service.pipeline.ranges import read_in_batches, still_there

Offsets: TypeAlias = dict[Partition, int]

log = logging.getLogger(__name__)

# How long the first role to finish waits for the others. A role that reads by itself decodes it all again.
_WAIT_SECONDS = 2
# No write waits for a follower's batch, and each batch waits for three services while the roles share a core.
_BATCH_FACTOR = 3


class _Follower:
    """One role. Its dispatcher's runner has a single thread."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        # The offsets that it is known to have stored.
        self.reached: Offsets = {}
        # A seek of the consumer ends any catching up.
        self._seeks = 0
        # Its latest jobs, oldest first.
        self.jobs: list[asyncio.Future[Any]] = []
        # It had no room for its latest job, so nobody waits for it.
        self.is_behind = False
        # The latest job's work, until the thread takes it.
        self._queued: list[Callable[[], object]] = []

    def submit(self, work: Callable[[], object], on_done: Callable[[object], None]) -> asyncio.Future[Any]:
        """Queues work, in place of any that is queued. So a role that waits holds two fetches at most."""
        self.jobs = [it for it in self.jobs if not it.done()]
        self.is_behind = len(self.jobs) > 1
        if self.is_behind:
            # A cancelled job would stay in the thread's queue, with its fetch, until the wait was over.
            with suppress(IndexError):
                self._queued[0] = work
                return self.jobs[-1]
        self._queued = [work]
        take = cache(self._queued.pop)  # after an outage the same work is done again
        job = asyncio.wrap_future(self.dispatcher.runner.submit(lambda: take()()))
        job.add_done_callback(on_done)
        self.jobs.append(job)
        return job

    @property
    def is_busy(self) -> bool:
        return not all(it.done() for it in self.jobs)

    def end_catching_up(self) -> None:
        self._seeks += 1

    def find_offsets(self, partitions: set[Partition]) -> Offsets:
        stored = self.dispatcher.find_offsets(partitions)
        self.reached = {each: stored[each] for each in partitions & stored.keys()}
        return self.reached

    def follow(
        self, consumer: FetchConsumer, starts: Offsets, fetch: Fetch, decoder: Future[object] | None = None
    ) -> None:
        """Handles what lies before `starts`, and then the fetch. What is left undone, the next call does."""
        starts = {each: it for each, it in starts.items() if each[0] in self.dispatcher.topics}
        is_level = all(self.reached.get(each, -1) >= it for each, it in starts.items())
        if (is_level or self._catch_up(consumer, starts)) and fetch.spans:
            self._handle(consumer, fetch, decoder)

    def _catch_up(self, consumer: FetchConsumer, goals: Offsets) -> bool:
        dispatcher, backend, seeks = self.dispatcher, self.dispatcher.backend, self._seeks
        missed = {
            PartitionId(topic, dispatcher.topics[topic].id, number): range(offset, goals[topic, number])
            for (topic, number), offset in self.find_offsets(set(goals)).items()
        }
        if not (missed := still_there(backend.admin, missed)):
            return True
        log.info("reading %d offsets that the other roles have passed", sum(map(len, missed.values())))
        with closing(Reader(backend.settings, dispatcher.group)) as reader:
            return all(
                seeks == self._seeks
                and consumer.assignment()
                and self._handle(consumer, Fetch(dispatcher.group, spans))
                for spans, _ in read_in_batches(backend.settings, reader, missed)
            )

    def _handle(self, consumer: FetchConsumer, fetch: Fetch, decoder: Future[object] | None = None) -> bool:
        if self.dispatcher.runner.stopping.is_set():
            return False
        handled = self.dispatcher.handle(consumer, fetch, decoder)
        ends = {(it.topic, it.partition): it.end for it in fetch.spans}
        self.reached = self.reached | ends if handled else {}
        return handled


class Followers:
    def __init__(self, group: str, dispatchers: Sequence[Dispatcher]) -> None:
        self.group = group
        self.topics = sorted({topic for it in dispatchers for topic in it.topics})
        self.batch_records = _BATCH_FACTOR * dispatchers[0].batch_records
        self.batch_bytes = dispatchers[0].batch_bytes
        self._followers = [_Follower(it) for it in dispatchers]
        self._reader = ThreadPoolExecutor(1)
        # Where the next fetch begins.
        self._starts: Offsets = {}

    @property
    def busy(self) -> bool:
        return any(it.is_busy and not it.is_behind for it in self._followers)

    async def stored_offsets(self, consumer: FetchConsumer) -> Mapping[Partition, int]:
        assigned: set[Partition] = set(consumer.assignment())
        for follower in self._followers:
            follower.end_catching_up()
        jobs = [self._submit(consumer, it, partial(it.find_offsets, assigned)) for it in self._followers]
        await _first_and_then(jobs, jobs)
        found = [each for it in jobs if it.done() for each in (it.result() or {}).items()]
        self._starts = starts = dict(sorted(found))  # the highest wins
        for follower in self._followers:
            self._submit(
                consumer, follower, partial(follower.follow, consumer, starts, Fetch(self.group, []))
            )
        return starts

    def read_ahead(self, fetched: Fetched) -> None:
        fetched.ahead = self._reader.submit(ChangeDecoder, fetched.records())

    async def on_fetch(self, consumer: FetchConsumer, fetched: Fetched) -> None:
        starts = self._starts | {partition: it.start for partition, it in fetched.items()}
        self._starts = starts | fetched.ends()
        if not fetched.ahead:
            self.read_ahead(fetched)
        for it in self._followers:
            work = partial(it.follow, consumer, starts, it.dispatcher.fetch_of(fetched), fetched.ahead)
            self._submit(consumer, it, work)
        # With a backlog each role has its next batch at hand, to work on while another waits.
        jobs = {it: it.jobs[-1:] if fetched.linger else it.jobs[:-1] for it in self._followers}
        awaited = [job for it, each in jobs.items() for job in each if not it.is_behind]
        await _first_and_then([each[0] for each in jobs.values()] if all(jobs.values()) else [], awaited)

    def _submit(
        self, consumer: FetchConsumer, follower: _Follower, work: Callable[[], object]
    ) -> asyncio.Future[Any]:
        def on_done(_: object) -> None:
            follower.dispatcher.busy = follower.is_busy
            consumer.show_progress(self._reached_by_all())

        follower.dispatcher.busy = True
        return follower.submit(work, on_done)

    def _reached_by_all(self) -> Offsets:
        lowest = {
            each: min(it.reached.get(each, -1) for it in self._followers if each[0] in it.dispatcher.topics)
            for each in self._starts
        }
        return {each: offset for each, offset in lowest.items() if offset >= 0}


async def _first_and_then(
    any_of: Sequence[asyncio.Future[Any]], all_of: Sequence[asyncio.Future[Any]]
) -> None:
    """Waits for one job however long that takes, and then briefly for the others."""
    if any_of:
        await asyncio.wait(any_of, return_when=asyncio.FIRST_COMPLETED)
    if all_of:
        await asyncio.wait(all_of, timeout=_WAIT_SECONDS)
