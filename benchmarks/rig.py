"""What every measurement shares: a fresh namespace, a timed load, meters, and the checks on a run."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
from confluent_kafka import Producer

from streams.kafka.connection import Connection
from streams.kafka.messages.proposals import origin_headers
from streams.model.pipeline.records import Origin, Proposal
from streams.service.write.submit import new_submission_id, proposal_message, receipt_of
from tests.support.stack import Stack, namespace

PARTITIONS = 12
PATIENCE_SECONDS = 3600


class RunDoesNotCount(Exception):
    pass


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
    def stack(self, *roles: str) -> Iterator[Any]:
        with (
            namespace(self.services, partitions=PARTITIONS) as backend,
            tempfile.TemporaryDirectory() as folder,
            Stack(backend, Path(folder)) as stack,
        ):
            stack.start(*roles)
            if roles:
                stack.wait()
            yield stack

    def load(
        self, stack: Any, proposals: Sequence[Proposal], unchanged: bool = False, refused: int = 0
    ) -> Load:
        """Times the running roles from a full topic until they are idle.

        The proposals are published in one Kafka transaction, so that its commit starts the race.
        """
        submission = new_submission_id()
        producer = self._publish_uncommitted(stack.backend, proposals, submission)
        self.settle(stack.backend)
        before, started = self._cpu(stack), time.perf_counter()
        producer.commit_transaction()
        while not receipt_of(stack.backend, submission).total:
            time.sleep(0.02)
        _await_every_outcome(stack, submission, len(proposals))
        seconds = time.perf_counter() - started
        cpu = self._cpu(stack)
        receipt = receipt_of(stack.backend, submission)
        if receipt.total != len(proposals) or receipt.failed > refused or (unchanged and receipt.applied):
            raise RunDoesNotCount(f"{len(proposals)} proposals gave {receipt}")
        return Load(len(proposals), seconds, {name: cpu[name] - before[name] for name in cpu})

    def verify(self, stack: Any) -> None:
        from streams.service.indexing.verify import verify

        if drift := next(iter(verify(stack.backend)), None):
            raise RunDoesNotCount(f"verify found {drift}")

    def settle(self, backend: Any) -> None:
        """So that no side pays for the writes of the one before it."""
        with backend.storage.database.transaction() as tx:
            tx.execute("checkpoint")

    def _publish_uncommitted(self, backend: Any, proposals: Sequence[Proposal], submission: str) -> Producer:
        options = {"transactional.id": submission, "transaction.timeout.ms": 600_000, "linger.ms": 100}
        options |= {"compression.type": "lz4", "partitioner": "murmur2_random"}
        producer = Producer(Connection(backend.settings).config() | options)
        producer.init_transactions()
        producer.begin_transaction()
        headers = origin_headers(Origin(submission=submission))
        for number, proposal in enumerate(proposals):
            message = proposal_message(backend, proposal, headers)
            producer.produce(message.topic, message.value, message.key, headers=list(headers))
            if number % 50_000 == 0:
                producer.flush()
        producer.flush()
        return producer

    def _cpu(self, stack: Any) -> Counter[str]:
        seconds: Any = Counter()
        for process in stack.processes:
            seconds[process.role] += _cpu_seconds(psutil.Process(process.pid))
        with stack.backend.storage.database.transaction() as tx:
            database_port = tx.info.port
        ports = {
            database_port: "postgresql",
            int(self.services["kafka_bootstrap"].rpartition(":")[2]): "kafka",
            urlsplit(self.services["search_url"]).port: "search engine",
        }
        listeners = {
            it.laddr.port: it.pid for it in psutil.net_connections() if it.status == "LISTEN" and it.laddr
        }
        for port, name in ports.items():
            seconds[name] = _cpu_seconds(psutil.Process(listeners[port]))
        return seconds  # type: ignore[no-any-return]


def peak_rss_mb(stack: Any) -> dict[str, float]:
    """The kernel's own high-water mark of each worker."""
    peaks = {}
    for process in stack.processes:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peaks[process.role] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return peaks


def _await_every_outcome(stack: Any, submission: str, count: int) -> None:
    stack.wait(PATIENCE_SECONDS)
    if receipt_of(stack.backend, submission).total < count:  # the commit had not reached every partition
        stack.wait(PATIENCE_SECONDS)


def _cpu_seconds(process: psutil.Process) -> float:
    total = 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total
