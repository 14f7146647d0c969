"""Asks each broker for the space on its disks, with a request that neither client library has."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaError, for_code
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields

from streams.config import Settings
from streams.errors import Forbidden, Unavailable
from streams.kafka.aiokafka_login import client_options
from streams.model.pipeline.disk import Disk

_DESCRIBE_LOG_DIRS = 35
# We ask about no topic, so the type of these arrays' items does not matter.
_NO_TOPICS = ("topics", CompactArray(Int32))


class _Reply(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = _DESCRIBE_LOG_DIRS, 4
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("error_code", Int16),
        (
            "log_dirs",
            CompactArray(
                ("error_code", Int16),
                ("path", CompactString("utf-8")),
                _NO_TOPICS,
                ("total_bytes", Int64),
                ("usable_bytes", Int64),
                ("tags", TaggedFields),
            ),
        ),
        ("tags", TaggedFields),
    )


class _Version4(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = _DESCRIBE_LOG_DIRS, 4, True, _Reply
    SCHEMA = Schema(_NO_TOPICS, ("tags", TaggedFields))


class _DescribeLogDirs(Request[_Version4]):  # type: ignore[misc]
    API_KEY = _DESCRIBE_LOG_DIRS

    def build(self, version: type[_Version4]) -> _Version4:
        return version([], {})


def broker_disks(settings: Settings) -> list[Disk]:
    """Lists the log folders of every live broker. Raises `Forbidden` if the brokers will not say."""
    try:
        return asyncio.run(_ask(settings))
    except (KafkaError, OSError) as error:
        raise Unavailable("Kafka", repr(error)) from None


async def _ask(settings: Settings) -> list[Disk]:
    client, disks = _client(settings), []
    try:
        await client.bootstrap()
        for broker in sorted(it.nodeId for it in client.cluster.brokers()):
            reply = await _describe(client, broker)
            if reply.error_code:
                refusal = for_code(reply.error_code).message
                raise Forbidden(f"it takes the permission to describe the cluster ({refusal})")
            for error_code, path, _, total, usable, _ in reply.log_dirs:
                if error_code:
                    raise Unavailable("Kafka", f"{path} of broker {broker} is offline, as after a full disk")
                if total > 0:  # a hosted service may hide it
                    disks.append(Disk(f"{path} of broker {broker}", total, usable))
    finally:
        await client.close()
    return disks


async def _describe(client: AIOKafkaClient, broker: int) -> Any:
    if not await client.ready(broker):
        raise Unavailable("Kafka", f"broker {broker} cannot be reached at the address that it advertises")
    try:
        return await client.send(broker, _DescribeLogDirs())
    except (NotImplementedError, KafkaError):  # the request is not offered, or the connection is cut
        raise Forbidden("brokers before Kafka 3.3, and some managed ones, do not tell their space") from None


def _client(settings: Settings) -> AIOKafkaClient:
    return AIOKafkaClient(bootstrap_servers=settings.kafka_bootstrap.split(","), **client_options(settings))
