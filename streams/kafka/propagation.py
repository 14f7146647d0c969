"""Waits until every broker knows of new topics and partitions.

Each broker hears of them from the controller in its own time, and librdkafka puts each question to a broker
chosen at random. So a topic that was just found can be missing again, and only aiokafka can ask each broker.
"""

import asyncio
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from streams.config import Settings
from streams.errors import Unavailable
from streams.kafka.aiokafka_login import client_options
from streams.kafka.login.faults import NoToken

_WAIT_SECONDS = 30
_POLL_SECONDS = 0.02


def wait_for_each(settings: Settings, brokers: Iterable[Any], partition_counts: Mapping[str, int]) -> None:
    """Waits until each broker gives each topic that many partitions or more, or raises `Unavailable`."""

    async def wait() -> None:
        await asyncio.gather(*(_wait_for(settings, it, partition_counts) for it in brokers))

    asyncio.run(wait())


async def _wait_for(settings: Settings, broker: Any, partition_counts: Mapping[str, int]) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    # A broker that is down catches up before it serves again. A refused login shows in the next request.
    with suppress(KafkaError, OSError, NoToken):
        connection = await create_conn(broker.host, broker.port, **client_options(settings))
        with closing(connection):
            while unknown := await _unknown_topics(connection, partition_counts):
                if time.monotonic() > deadline:
                    raise Unavailable(
                        "Kafka",
                        f"broker {broker.id} has not learnt of the topic {unknown[0]}, or of its new"
                        f" partitions, in {_WAIT_SECONDS} s; check that it reaches its controller",
                    )
                await asyncio.sleep(_POLL_SECONDS)


async def _unknown_topics(connection: Any, partition_counts: Mapping[str, int]) -> list[str]:
    reply = await connection.send(MetadataRequest(list(partition_counts), allow_auto_topic_creation=False))
    return [name for _, name, _, partitions in reply.topics if len(partitions) < partition_counts[name]]
