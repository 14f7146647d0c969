"""Creates and describes topics, and looks up offsets. Every method may raise `Unavailable`."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from confluent_kafka import (
    OFFSET_INVALID,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from streams.config import Settings
from streams.errors import Fatal, Unavailable
from streams.kafka.connection import Connection
from streams.model.pipeline.fetch import PartitionId
from streams.retry import until_available

Partition: TypeAlias = tuple[str, int]
T = TypeVar("T")

_TIMEOUT_SECONDS = 10
# What a broker from before Kafka 2.8 gives as the id of every topic.
NO_TOPIC_ID = "A" * 22
# A new partition, leader or broker answers with these for a moment.
_RETRIABLE = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
)


class TopicInfo(NamedTuple):
    name: str
    id: str
    partition_count: int

    def partitions(self) -> list[Partition]:
        return [(self.name, number) for number in range(self.partition_count)]


class LogEnd(NamedTuple):
    offset: int
    # That of the partition's present leader.
    leader_epoch: int | None


class Admin:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connection = Connection(settings)
        # Requests go to the broker that the last metadata named, and wait for it even if it is dead.
        self.client = AdminClient(self._connection.config() | {"topic.metadata.refresh.interval.ms": 1000})

    def find(self, topics: Iterable[str]) -> dict[str, TopicInfo]:
        """Describes those of the topics that exist."""
        futures = self.client.describe_topics(TopicCollection(list(topics)), request_timeout=_TIMEOUT_SECONDS)
        found = {
            name: self.result(future, KafkaError.UNKNOWN_TOPIC_OR_PART) for name, future in futures.items()
        }
        return {
            name: TopicInfo(name, str(it.topic_id), len(it.partitions)) for name, it in found.items() if it
        }

    def describe(self, topics: Iterable[str]) -> dict[str, TopicInfo]:
        """Describes topics that must exist. Raises `Fatal` if one has no id, by which offsets are stored."""
        names = list(topics)
        found = self.find(names)
        if missing := [name for name in names if name not in found]:
            raise self._connection.unavailable(
                f"the topic {missing[0]} does not exist; run `streams migrate`"
            )
        if any(it.id == NO_TOPIC_ID for it in found.values()):
            raise Fatal(
                f"the broker at {self._settings.kafka_bootstrap} gives topics no ids; "
                "Kafka 2.8 or later is needed"
            )
        return found

    def create(self, configs: Mapping[str, dict[str, str]], with_one_partition: Collection[str] = ()) -> None:
        """Creates each named topic with its settings, and waits until it is known. One that exists stays."""
        partitions, replicas = self._settings.partitions, self._settings.replication_factor
        topics = [
            NewTopic(name, 1 if name in with_one_partition else partitions, replicas, config=config)
            for name, config in configs.items()
        ]
        for future in self.client.create_topics(topics, request_timeout=3 * _TIMEOUT_SECONDS).values():
            self.result(future, KafkaError.TOPIC_ALREADY_EXISTS)
        # A broker learns of a topic a moment after its controller has made it.
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while len(self.find(configs)) < len(configs) and time.monotonic() < deadline:
            time.sleep(0.02)

    def grow(self, topic: str, partition_count: int) -> None:
        request = [NewPartitions(topic, partition_count)]
        self.result(self.client.create_partitions(request, request_timeout=_TIMEOUT_SECONDS)[topic])

    def earliest_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def end_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """The last stable offsets, which stop short of an open transaction, as our consumers do."""
        return self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def ends_by_id(self, topics: Iterable[TopicInfo]) -> dict[PartitionId, int]:
        """The `end_offsets` of all these topics' partitions, keyed as stored offsets are."""
        partitions = [PartitionId(it.name, it.id, n) for it in topics for n in range(it.partition_count)]
        ends = self.end_offsets(it.in_kafka for it in partitions)
        return {it: ends[it.in_kafka] for it in partitions}

    def log_ends(self, partitions: Iterable[Partition]) -> dict[Partition, LogEnd]:
        """The last stable offsets, with the leaders' epochs."""
        found = self._list_offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return {partition: LogEnd(it.offset, it.leader_epoch) for partition, it in found.items()}

    def high_watermarks(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """The end offsets, open transactions included."""
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        return self._offsets(partitions, latest, IsolationLevel.READ_UNCOMMITTED)

    def offsets_at(self, partitions: Iterable[Partition], millis: int) -> dict[Partition, int]:
        """The offset of the first record stamped at or after the time, or else the end offset."""
        ends = self.end_offsets(partitions)
        found = self._offsets(ends, OffsetSpec.for_timestamp(millis))
        return {partition: offset if offset >= 0 else ends[partition] for partition, offset in found.items()}

    def oldest_timestamp(self, partitions: Iterable[Partition]) -> int | None:
        """The earliest time, in ms, among the partitions' first records, or None if all are empty."""
        firsts = self._list_offsets(partitions, OffsetSpec.for_timestamp(0)).values()
        return min((it.timestamp for it in firsts if it.offset >= 0), default=None)

    def group_offsets(self, group: str) -> dict[Partition, int]:
        def ask() -> Any:
            request = [ConsumerGroupTopicPartitions(group)]
            futures = self.client.list_consumer_group_offsets(request, request_timeout=_TIMEOUT_SECONDS)
            return futures[group].result().topic_partitions

        return {(it.topic, it.partition): it.offset for it in self._with_retries(ask) if it.offset >= 0}

    def result(self, future: Any, tolerated: int | None = None) -> Any:
        """The result of a request made on `client`, or None if it failed with the tolerated code."""
        try:
            return future.result()
        except KafkaException as error:
            if error.args[0].code() == tolerated:
                return None
            raise self._unavailable(error) from None

    def _offsets(
        self, partitions: Iterable[Partition], spec: Any, isolation: Any = IsolationLevel.READ_COMMITTED
    ) -> dict[Partition, int]:
        return {each: it.offset for each, it in self._list_offsets(partitions, spec, isolation).items()}

    def _list_offsets(
        self, partitions: Iterable[Partition], spec: Any, isolation: Any = IsolationLevel.READ_COMMITTED
    ) -> dict[Partition, Any]:
        request = {TopicPartition(*partition): spec for partition in partitions}

        def ask() -> dict[Partition, Any]:
            futures = self.client.list_offsets(
                request, isolation_level=isolation, request_timeout=_TIMEOUT_SECONDS
            )
            found = {(it.topic, it.partition): _leaders_answer(future) for it, future in futures.items()}
            if leaderless := [each for each, it in found.items() if it is None]:
                reason = "{}:{} has no leader".format(*leaderless[0])
                raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE, reason))
            return found

        return self._with_retries(ask) if request else {}

    def _with_retries(self, ask: Callable[[], T]) -> T:
        deadline = time.monotonic() + _TIMEOUT_SECONDS

        def attempt() -> T:
            try:
                return ask()
            except KafkaException as error:
                raise self._unavailable(error) from error

        def unless_passing(outage: Unavailable) -> None:
            cause = outage.__cause__
            if not cause or cause.args[0].code() not in _RETRIABLE or time.monotonic() > deadline:
                raise outage

        return until_available(attempt, None, on_outage=unless_passing)

    def _unavailable(self, error: KafkaException) -> Unavailable:
        self.client.poll(0)  # delivers the connection's own fault
        return self._connection.unavailable(error.args[0].str())


def _leaders_answer(future: Any) -> Any:
    """A partition's offset, or None if it has no leader. The client says that in one of two ways."""
    try:
        answer = future.result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.LEADER_NOT_AVAILABLE:
            return None
        raise
    return None if answer.offset == OFFSET_INVALID else answer
