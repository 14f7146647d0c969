"""Creates and describes topics, and looks up offsets. Every method may raise `Unavailable`."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import wait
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
from streams.kafka.login.faults import denied
from streams.kafka.replication import choices
from streams.model.pipeline.fetch import PartitionId
from streams.retry import until_available

Partition: TypeAlias = tuple[str, int]
# An operation and a resource, as an ACL has them.
Grant: TypeAlias = tuple[str, str]
T = TypeVar("T")

_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.25
_REFUSED_SECONDS = 2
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
_NOT_AUTHORISED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_REFUSED_SETTINGS = (
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_CONFIG,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_REQUEST,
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
        self.client = self._connection.open(AdminClient, {"topic.metadata.refresh.interval.ms": 1000})

    def find(self, topics: Iterable[str]) -> dict[str, TopicInfo]:
        """Describes those of the topics that exist."""
        found = self.descriptions(topics).items()
        return {name: TopicInfo(name, str(it.topic_id), len(it.partitions)) for name, it in found}

    def descriptions(self, topics: Iterable[str]) -> dict[str, Any]:
        """The client's own descriptions of those of the topics that exist."""
        futures = self.client.describe_topics(TopicCollection(list(topics)), request_timeout=_TIMEOUT_SECONDS)
        found = {
            name: self.result(future, KafkaError.UNKNOWN_TOPIC_OR_PART, ("Describe", f"topic {name}"))
            for name, future in futures.items()
        }
        return {name: it for name, it in found.items() if it}

    def brokers(self) -> dict[int, str | None]:
        """The ids of the live brokers, with their racks."""
        return {it.id: it.rack for it in self._nodes()}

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
        counts = {it: 1 if it in with_one_partition else self._settings.partitions for it in configs}
        refused: dict[str, list[str]] = {name: [] for name in configs}
        for replicas, safety in choices(self._settings.replication_factor, len(self.brokers())):
            topics = [NewTopic(it, counts[it], replicas, config=safety | configs[it]) for it in refused]
            futures = self.client.create_topics(topics, request_timeout=3 * _TIMEOUT_SECONDS)
            reasons = {name: self._refusal_to_make(name, it) for name, it in futures.items()}
            if not (refused := {name: [*refused[name], it] for name, it in reasons.items() if it}):
                break
        for name, said in refused.items():
            raise Unavailable(
                "Kafka",
                f"it refuses to create the topic {name} in each way tried ({'; '.join(dict.fromkeys(said))});"
                " check STREAMS_REPLICATION_FACTOR, STREAMS_MAX_MESSAGE_BYTES and STREAMS_PARTITIONS",
            )
        # A broker learns of a topic a moment after its controller has made it.
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while len(self.find(configs)) < len(configs) and time.monotonic() < deadline:
            time.sleep(0.02)
        self.wait_for_brokers(dict.fromkeys(configs, 1))

    def wait_for_brokers(self, partition_counts: Mapping[str, int]) -> None:
        """Waits until the brokers agree that each topic has that many partitions or more."""
        if len(nodes := self._nodes()) > 1:
            from streams.kafka.propagation import wait_for_each  # aiokafka is slow to import

            wait_for_each(self._settings, nodes, partition_counts)

    def grow(self, topic: str, partition_count: int) -> None:
        request = [NewPartitions(topic, partition_count)]
        future = self.client.create_partitions(request, request_timeout=_TIMEOUT_SECONDS)[topic]
        self.result(future, needs=("Alter", f"topic {topic}"))

    def earliest_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def end_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """The last stable offsets, which stop short of an open transaction, as our consumers do."""
        return self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def ends_by_id(self, topics: Iterable[TopicInfo], uncommitted: bool = False) -> dict[PartitionId, int]:
        """The `end_offsets`, or `high_watermarks`, of these topics' partitions, keyed as stored ones are."""
        partitions = [PartitionId(it.name, it.id, n) for it in topics for n in range(it.partition_count)]
        ends = (self.high_watermarks if uncommitted else self.end_offsets)(it.in_kafka for it in partitions)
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
            return self._ended(futures[group]).result().topic_partitions

        committed = self._with_retries(ask, ("Describe", f"group {group}"))
        return {(it.topic, it.partition): it.offset for it in committed if it.offset >= 0}

    def result(self, future: Any, tolerated: int | None = None, needs: Grant | None = None) -> Any:
        """The result of a request made on `client`, or None if it failed with the tolerated code."""
        try:
            return self._ended(future).result()
        except KafkaException as error:
            if error.args[0].code() == tolerated:
                return None
            raise self._unavailable(error, needs) from None

    def _nodes(self) -> list[Any]:
        return list(self.result(self.client.describe_cluster(request_timeout=_TIMEOUT_SECONDS)).nodes)

    def _ended(self, future: Any) -> Any:
        """Waits for a request to end, but not for its time-out while the client is known to be locked out."""
        deadline = time.monotonic() + _REFUSED_SECONDS
        while not wait([future], _POLL_SECONDS).done:
            self.client.poll(0)  # delivers the connection's own faults
            if time.monotonic() > deadline and self._connection.refusal():
                raise self._connection.unavailable("no login")
        if (error := future.exception()) is None or error.args[0].code() > 0:  # the client's own are negative
            self._connection.note_answer()
        return future

    def _refusal_to_make(self, topic: str, future: Any) -> str | None:
        """Waits for a topic to be made, and gives the broker's reason if it refuses the topic's settings."""
        if (error := self._ended(future).exception()) and error.args[0].code() in _REFUSED_SETTINGS:
            return str(error.args[0].str())
        self.result(future, KafkaError.TOPIC_ALREADY_EXISTS, ("Create", f"topic {topic}"))
        return None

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
            found = {(it.topic, it.partition): _leaders_answer(self._ended(futures[it])) for it in futures}
            if leaderless := [each for each, it in found.items() if it is None]:
                reason = "{}:{} has no leader".format(*leaderless[0])
                raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE, reason))
            return found

        topics = " or ".join(sorted({it.topic for it in request}))
        return self._with_retries(ask, ("Describe", f"topic {topics}")) if request else {}

    def _with_retries(self, ask: Callable[[], T], needs: Grant) -> T:
        deadline = time.monotonic() + _TIMEOUT_SECONDS

        def attempt() -> T:
            try:
                return ask()
            except KafkaException as error:
                raise self._unavailable(error, needs) from error

        def unless_passing(outage: Unavailable) -> None:
            cause = outage.__cause__
            if not cause or cause.args[0].code() not in _RETRIABLE or time.monotonic() > deadline:
                raise outage

        return until_available(attempt, None, on_outage=unless_passing)

    def _unavailable(self, error: KafkaException, needs: Grant | None) -> Unavailable:
        if needs and error.args[0].code() in _NOT_AUTHORISED:
            return denied(self._settings, *needs)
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
