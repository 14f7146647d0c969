"""What every measurement shares: a fresh namespace, a timed load, meters, and the checks on a run."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

import psutil
import psycopg
from confluent_kafka import Producer

from benchmarks.sides import TODAY, RunDoesNotCount, Side, SideStack
from streams.kafka.connection import Connection
from streams.kafka.messages.proposals import origin_headers
from streams.model.pipeline.records import Origin, Proposal
from streams.service.backend import Backend
from streams.service.write.submit import new_submission_id, proposal_message
from tests.support.databases import host_and_port, is_mysql, url_of
from tests.support.stack import namespace

PARTITIONS = 12

# The key and value of each proposal. Schema ids are the same in every namespace, and on both sides.
Encoded: TypeAlias = Sequence[tuple[bytes | None, bytes | None]]


@dataclass(frozen=True)
class Load:
    proposals: int
    seconds: float
    cpu_seconds: dict[str, float]

    @property
    def rate(self) -> float:
        return self.proposals / self.seconds

    def cpu_micros(self, *names: str) -> float:
        return sum(self.cpu_seconds[name] for name in names) / self.proposals * 1e6


class Rig:
    def __init__(self, services: dict[str, str]) -> None:
        self.services = services

    @contextmanager
    def stack(self, *roles: str, side: Side = TODAY, **settings: str) -> Iterator[SideStack]:
        """A fresh namespace, which the side has set up, with the roles running and idle."""
        is_today = side.name == TODAY.name
        with (
            namespace(self.services, create=is_today, partitions=PARTITIONS, **settings) as backend,
            tempfile.TemporaryDirectory() as folder,
            SideStack(side, backend, Path(folder)) as stack,
        ):
            if not is_today:
                stack.cli("migrate")
            if roles:
                stack.start(*roles)
                stack.wait()
            yield stack

    def encode(self, proposals: Iterable[Proposal]) -> Encoded:
        with self.stack() as stack:
            messages = (proposal_message(stack.backend, proposal, []) for proposal in proposals)
            return [(message.key, message.value) for message in messages]

    def load(self, stack: SideStack, proposals: Encoded, unchanged: bool = False, refused: int = 0) -> Load:
        """Times the running roles from a full topic until they are idle.

        The proposals are published in one Kafka transaction, so that its commit starts the race.
        """
        submission = new_submission_id()
        producer = _publish_uncommitted(stack.backend, proposals, submission)
        self.settle(stack.backend)
        before, started = self._cpu(stack), time.perf_counter()
        producer.commit_transaction()
        receipt = stack.wait(submission, len(proposals))
        seconds = time.perf_counter() - started
        cpu = self._cpu(stack)
        if receipt.total != len(proposals) or receipt.failed > refused or (unchanged and receipt.applied):
            raise RunDoesNotCount(f"{len(proposals)} proposals gave {receipt}")
        return Load(len(proposals), seconds, {name: cpu[name] - before[name] for name in cpu})

    def verify(self, stack: SideStack) -> None:
        """Has the side's own `streams verify` compare its indexes with its store."""
        if (done := stack.cli("verify", "--limit", 5, check=False)).returncode:
            raise RunDoesNotCount(f"verify said: {done.stdout}{done.stderr}")

    def settle(self, backend: Backend) -> None:
        """Flushes PostgreSQL, so that no side pays for the writes of the one before it.

        MySQL forgets the unwritten pages of a database that is dropped.
        """
        if not is_mysql(url_of(backend)):
            query(backend, "checkpoint")

    def _cpu(self, stack: SideStack) -> dict[str, float]:
        seconds: Any = Counter()
        for process in stack.processes:
            seconds[process.role] += _cpu_seconds(psutil.Process(process.pid))
        url = self.services["database_url"]
        ports = {
            host_and_port(url)[1]: "mysql" if is_mysql(url) else "postgresql",
            int(self.services["kafka_bootstrap"].rpartition(":")[2]): "kafka",
            urlsplit(self.services["search_url"]).port: "search_engine",
        }
        listeners = {
            it.laddr.port: it.pid for it in psutil.net_connections() if it.status == "LISTEN" and it.laddr
        }
        for port, name in ports.items():
            seconds[name] = _cpu_seconds(psutil.Process(listeners[port]))
        return dict(seconds)


def connect(backend: Backend) -> psycopg.Connection[Any]:
    return psycopg.connect(backend.settings.database_url.get_secret_value(), autocommit=True)


def query(backend: Backend, statement: str) -> list[Any]:
    with connect(backend) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def bulk_producer(backend: Backend, more_options: dict[str, Any]) -> Producer:
    options = {"linger.ms": 100, "compression.type": "lz4", "partitioner": "murmur2_random"}
    options |= {"enable.idempotence": True, "queue.buffering.max.messages": 0}
    return Producer(Connection(backend.settings).config() | options | more_options)


def records_in(backend: Backend, topic: str) -> int:
    return sum(backend.admin.end_offsets(backend.admin.describe([topic])[topic].partitions()).values())


def documents_in(backend: Backend) -> int:
    return int(backend.search.request("GET", f"/{backend.search.alias}/_count")["count"])


def peak_rss_mb(stack: SideStack) -> dict[str, float]:
    """The kernel's own high-water mark of each worker."""
    peaks = {}
    for process in stack.processes:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peaks[process.role] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return peaks


def _publish_uncommitted(backend: Backend, proposals: Encoded, submission: str) -> Producer:
    producer = bulk_producer(backend, {"transactional.id": submission, "transaction.timeout.ms": 600_000})
    producer.init_transactions()
    producer.begin_transaction()
    topic, headers = backend.topics.proposals, origin_headers(Origin(submission=submission))
    for number, (key, value) in enumerate(proposals):
        producer.produce(topic, value, key, headers=headers)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()
    return producer


def _cpu_seconds(process: psutil.Process) -> float:
    total = 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total
