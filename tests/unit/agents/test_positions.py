"""The consumer's own record of where each partition's next fetch starts."""

import asyncio
from types import SimpleNamespace

from faust.types import TP

from streams.agents.consumer import _Thread

KEPT, LOST = TP("changes", 0), TP("changes", 1)


def test_a_seek_forgets_the_partitions_that_have_gone_to_another_worker():
    thread = SimpleNamespace(positions={}, epoch=0, _end_linger=lambda consumer: None)

    def seek(offsets):
        consumer = SimpleNamespace(assignment=offsets.keys, seek=lambda partition, offset: None)
        asyncio.run(_Thread._seek_wait(thread, consumer, offsets))

    seek({KEPT: 5, LOST: 7})
    seek({KEPT: 6})

    assert thread.positions == {KEPT: 6}
