"""Gives each fetch of the change log to several roles, none of which can hold back the others for long.

Each role has its own thread and its own stored offsets. The consumer reads from the furthest of those, and a
role that is behind reads what it has missed by itself.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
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


class _Follower:
    """One role. Its dispatcher's runner has a single thread."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        # The offsets that it is known to have stored, and whether the consumer has moved since.
        self.reached: Offsets = {}
        self._seeks = 0
        self._latest: Future[Any] | None = None

    @property
    def is_idle(self) -> bool:
        return self._latest is None or self._latest.done()

    def submit(self, work: Callable[[], object]) -> asyncio.Future[Any]:
        """Queues work in place of any that has not begun, so a role that waits holds two fetches at most."""
        if self._latest:
            self._latest.cancel()
        self._latest = self.dispatcher.runner.submit(work)
        return asyncio.wrap_future(self._latest)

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
        self.busy = False
        self.fetches = 0
        self._followers = [_Follower(it) for it in dispatchers]
        self._reader = ThreadPoolExecutor(1)
        # Where the next fetch begins.
        self._starts: Offsets = {}

    async def stored_offsets(self, consumer: FetchConsumer) -> Mapping[Partition, int]:
        assigned: set[Partition] = set(consumer.assignment())
        for follower in self._followers:
            follower.end_catching_up()
        answers = await self._have_each(
            consumer, lambda it: partial(it.find_offsets, assigned), self._followers
        )
        found = sorted(each for answer in answers if answer for each in answer.items())
        self._starts = starts = dict(found)  # the highest comes last
        for follower in self._followers:
            self._submit(
                consumer, follower, partial(follower.follow, consumer, starts, Fetch(self.group, []))
            )
        return starts

    def read_ahead(self, fetched: Fetched) -> None:
        fetched.ahead = self._reader.submit(ChangeDecoder, fetched.records())

    async def on_fetch(self, consumer: FetchConsumer, fetched: Fetched) -> None:
        starts = self._starts | {partition: it.start for partition, it in fetched.items()}
        self._starts, self.busy = starts | fetched.ends(), True
        if not fetched.ahead:
            self.read_ahead(fetched)
        await self._have_each(
            consumer,
            lambda it: partial(it.follow, consumer, starts, it.dispatcher.fetch_of(fetched), fetched.ahead),
            [it for it in self._followers if it.is_idle],
        )
        self.fetches, self.busy = self.fetches + 1, False

    async def _have_each(
        self,
        consumer: FetchConsumer,
        work_of: Callable[[_Follower], Callable[[], object]],
        awaited: Sequence[_Follower],
    ) -> list[Any]:
        """Gives every role its work. Waits for one, then briefly for the `awaited`, and lists the results."""
        jobs = {it: self._submit(consumer, it, work_of(it)) for it in self._followers}
        await asyncio.wait(jobs.values(), return_when=asyncio.FIRST_COMPLETED)
        if awaited:
            await asyncio.wait([jobs[it] for it in awaited], timeout=_WAIT_SECONDS)
        return [it.result() for it in jobs.values() if it.done() and not it.cancelled()]

    def _submit(
        self, consumer: FetchConsumer, follower: _Follower, work: Callable[[], object]
    ) -> asyncio.Future[Any]:
        def on_done(_: object) -> None:
            follower.dispatcher.busy = not follower.is_idle
            consumer.show_progress(self._reached_by_all())

        follower.dispatcher.busy = True
        (job := follower.submit(work)).add_done_callback(on_done)
        return job

    def _reached_by_all(self) -> Offsets:
        lowest = {
            each: min(it.reached.get(each, -1) for it in self._followers if each[0] in it.dispatcher.topics)
            for each in self._starts
        }
        return {each: offset for each, offset in lowest.items() if offset >= 0}
