"""The Kafka checks of `streams doctor`. They join no group and change nothing."""

import time
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]

from streams.config import Settings
from streams.kafka.admin import Admin, TopicInfo
from streams.kafka.connection import ANY_BATCH, Connection

_TIMEOUT_SECONDS = 10
# Enough to see past the markers that close transactions.
_TAIL_OFFSETS = 3
# A broker that is starting can refuse or drop one connection. One that does so this often will go on.
_MAX_FAULTS_PER_BROKER = 4


class ConnectionFault(NamedTuple):
    reason: str
    settings: tuple[str, ...]


class Newest(NamedTuple):
    timestamp: int
    partition: int
    offset: int
    value: bytes | None


def connection_fault(settings: Settings) -> ConnectionFault | None:
    """Why no connection can be made, or None. It watches errors, since a refused login only times out."""
    errors: list[KafkaError] = []
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    config = Connection(settings).config()
    config["error_cb"] = errors.append
    try:
        client = AdminClient(config)
    except KafkaException as error:
        return _explained(error.args[0], settings)
    answer = client.describe_cluster(request_timeout=_TIMEOUT_SECONDS)
    while not (answer.done() and answer.exception() is None):
        client.poll(0.05)
        faults = [it for it in errors if it.code() != KafkaError._ALL_BROKERS_DOWN]
        if refusal := next((it for it in faults if it.code() == KafkaError._AUTHENTICATION), None):
            return _explained(refusal, settings)
        enough = _MAX_FAULTS_PER_BROKER * len(settings.kafka_bootstrap.split(","))
        if time.monotonic() > deadline or len(errors) >= enough:
            last = faults[-1] if faults else KafkaError(KafkaError._TIMED_OUT)
            return _explained(last, settings)
    return None


def message_limits(admin: Admin, topics: Iterable[str]) -> dict[str, int]:
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in topics]
    futures = admin.client.describe_configs(resources, request_timeout=_TIMEOUT_SECONDS) if resources else {}
    return {it.name: int(admin.result(future)["max.message.bytes"].value) for it, future in futures.items()}


def newest_record(settings: Settings, admin: Admin, topic: TopicInfo) -> Newest | None:
    ends, earliest = admin.end_offsets(topic.partitions()), admin.earliest_offsets(topic.partitions())
    starts = {it[1]: max(end - _TAIL_OFFSETS, earliest[it]) for it, end in ends.items() if end > earliest[it]}
    return max(_last_records(settings, topic.name, starts), default=None) if starts else None


def _last_records(settings: Settings, topic: str, starts: dict[int, int]) -> list[Newest]:
    connection, last = Connection(settings), {}
    options = {
        "group.id": f"{settings.group_prefix}doctor",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 10,
    }
    unfinished, deadline = set(starts), time.monotonic() + 2 * _TIMEOUT_SECONDS
    with closing(Consumer(connection.config() | ANY_BATCH | options)) as consumer:
        consumer.assign([TopicPartition(topic, number, offset) for number, offset in starts.items()])
        while unfinished:
            if (message := consumer.poll(max(deadline - time.monotonic(), 0))) is None:
                raise connection.unavailable(f"the end of {topic} could not be read")
            number = message.partition() or 0
            if (error := message.error()) is None:
                last[number] = Newest(message.timestamp()[1], number, message.offset() or 0, message.value())
            elif error.code() != KafkaError._PARTITION_EOF:
                raise connection.unavailable(error.str())
            # A busy partition may never report its end.
            if error or last[number].offset >= starts[number] + _TAIL_OFFSETS - 1:
                unfinished.discard(number)
    return list(last.values())


def _explained(error: KafkaError, settings: Settings) -> ConnectionFault:
    text, said = error.str(), error.str().lower()
    if "unsupported sasl mechanism" in said:
        return ConnectionFault(f"it does not offer this way to log in: {text}", ("kafka_sasl_mechanism",))
    if "handshake failed: broker" in said:
        return ConnectionFault(f"it does not ask for a login: {text}", ("kafka_security_protocol",))
    if error.code() == KafkaError._AUTHENTICATION or "sasl.username" in said:
        return ConnectionFault(f"wrong user name or password: {text}", ("kafka_username", "kafka_password"))
    if any(word in said for word in ("certificate", "ssl.ca.", "ssl.key.")):
        return ConnectionFault(f"TLS failed: {text}", ("kafka_ca_file", "kafka_cert_file", "kafka_key_file"))
    if "connection refused" in said or error.code() == KafkaError._RESOLVE:
        return ConnectionFault(f"nothing answers: {text}", ("kafka_bootstrap",))
    return ConnectionFault(
        f"no broker answers over {settings.kafka_security_protocol}: {text}",
        ("kafka_security_protocol", "kafka_bootstrap"),
    )
