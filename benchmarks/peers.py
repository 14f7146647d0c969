"""The other sides: the usual Faust writer, and `datahub ingest` to Kafka and to DataHub Lite."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import orjson

from benchmarks.rig import Rig, RunDoesNotCount
from streams.model.pipeline.records import ChangeType, Origin, Proposal
from streams.translate.datahub.proposals import json_of_proposal
from tests.support.datahub import run_datahub
from tests.support.kafka import submit
from tests.support.stack import eventually

_WARM_UP = 300


def baseline_rate(rig: Rig, proposals: Sequence[Proposal]) -> float:
    """By the times of its own writes, so that its start-up and its first proposals do not count."""
    upserts = [proposal for proposal in proposals if proposal.change_type is ChangeType.UPSERT]
    with rig.stack() as stack:
        backend = stack.backend
        columns = "urn text, aspect text, version integer, value text"
        _query(backend, f"create table baseline_history ({columns}, primary key (urn, aspect, version))")
        _query(backend, f"create table baseline_aspect ({columns}, at float, primary key (urn, aspect))")
        submit(backend, upserts, Origin())
        rig.settle(backend)
        command = [
            sys.executable,
            "-m",
            "benchmarks.baseline_worker",
            "--datadir",
            stack.folder,
            "--quiet",
            "worker",
        ]
        worker = subprocess.Popen(command, env=stack.env, stdout=subprocess.DEVNULL)
        try:
            while _records_in(backend, backend.topics.changes) < len(upserts):
                if worker.poll() is not None:
                    raise RunDoesNotCount("the baseline's worker stopped")
                time.sleep(0.5)
        finally:
            worker.kill()
            worker.wait()
        times = [at for (at,) in _query(backend, "select at from baseline_aspect order by at")][_WARM_UP:]
    return float((len(times) - 1) / (times[-1] - times[0]))


def write_file(proposals: Sequence[Proposal], path: Path) -> Path:
    """As DataHub's file sink writes it."""
    path.write_bytes(orjson.dumps(list(map(json_of_proposal, proposals)), option=orjson.OPT_INDENT_2))
    return path


def file_to_topic_rates(rig: Rig, file: Path, count: int) -> tuple[float, float]:
    """Ours and DataHub's. Each is a whole command on the same file, start-up included."""
    with rig.stack() as stack:
        stack.start("api")
        connection = {"bootstrap": stack.bootstrap, "schema_registry_url": stack.registry_url}
        routes = {
            "MetadataChangeProposal": stack.backend.topics.proposals,
            "MetadataChangeEvent": stack.backend.topics.snapshots,
        }
        sink = {"type": "datahub-kafka", "config": {"connection": connection, "topic_routes": routes}}

        def rate(command: Callable[[], object]) -> float:
            before = _records_in(stack.backend, routes["MetadataChangeProposal"])
            seconds = _seconds(command)
            eventually(
                lambda: _records_in(stack.backend, routes["MetadataChangeProposal"]) >= before + count,
                "every record",
                10,
            )
            return count / seconds

        return rate(lambda: stack.cli("ingest", file)), rate(lambda: _datahub_ingest(file, sink))


def lite_rate(file: Path, count: int) -> float:
    database = file.with_name(f"lite-{time.time_ns()}.db")
    sink = {"type": "datahub-lite", "config": {"config": {"file": str(database)}}}
    return count / _seconds(lambda: _datahub_ingest(file, sink))


def _datahub_ingest(file: Path, sink: dict[str, Any]) -> None:
    recipe = file.with_name("recipe.json")
    recipe.write_text(json.dumps({"source": {"type": "file", "config": {"path": str(file)}}, "sink": sink}))
    run_datahub("ingest", "-c", recipe, "--no-default-report", "--no-progress", home=file.parent)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _records_in(backend: Any, topic: str) -> int:
    return sum(backend.admin.end_offsets(backend.admin.describe([topic])[topic].partitions()).values())


def _query(backend: Any, statement: str) -> list[Any]:
    with backend.storage.database.transaction() as tx:
        cursor = tx.execute(statement)
        return cursor.fetchall() if cursor.description else []
