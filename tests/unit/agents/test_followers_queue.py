"""A role that waits out an outage holds two fetches, however many the other roles handle."""

import asyncio
import gc
import threading
import weakref
from types import SimpleNamespace

from streams.agents import followers
from streams.agents.consumer import Fetched, Stretch
from streams.agents.followers import Followers
from streams.agents.health import Health
from streams.agents.runner import Runner
from streams.model.pipeline.fetch import Fetch, Span

PARTITION = ("changes", 0)


class Role:
    """Stands for a dispatcher. It handles nothing while its service is away."""

    batch_records, batch_bytes, topics, group = 1, 1, {"changes"}, "group"

    def __init__(self, is_away):
        self.runner = Runner(Health("role", 60), threading.Event(), 1)
        self.service, self.fetches = threading.Event(), []
        if not is_away:
            self.service.set()

    def find_offsets(self, partitions):
        return {PARTITION: 0}

    def fetch_of(self, fetched):
        fetch = Fetch(self.group, [Span("changes", "id", 0, 0, fetched[PARTITION].end, [])])
        self.fetches.append(weakref.ref(fetch))
        return fetch

    def handle(self, consumer, fetch, decoder):
        self.service.wait()
        self.last = fetch.spans[0].end
        return True


def test_a_waiting_role_keeps_the_fetch_in_hand_and_the_latest(monkeypatch):
    monkeypatch.setattr(followers, "_WAIT_SECONDS", 0.01)
    search, graph = Role(is_away=True), Role(is_away=False)
    consumer = SimpleNamespace(assignment=lambda: {PARTITION}, show_progress=lambda offsets: None)

    async def follow():
        source = Followers("group", [search, graph])
        await source.stored_offsets(consumer)
        await asyncio.wrap_future(search.runner.submit(lambda: None))
        for end in range(1, 51):
            await source.on_fetch(consumer, Fetched({PARTITION: Stretch(0, end, [])}))
        gc.collect()
        held = sum(it() is not None for it in search.fetches)
        search.service.set()
        await asyncio.wrap_future(search.runner.submit(lambda: None))
        return held

    assert asyncio.run(follow()) == 2
    assert search.last == 50
