"""The peers: the two baseline writers, and `datahub ingest` to Kafka and to DataHub Lite."""

import io
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import fastavro
import orjson

from benchmarks.rig import Rig, RunDoesNotCount, query, records_in
from streams.model.pipeline.records import ChangeType, Origin, Proposal
from streams.service.backend import Backend
from streams.translate.datahub.proposals import json_of_proposal
from tests.support.datahub import run_datahub
from tests.support.kafka import read_topic, submit
from tests.support.stack import eventually

_WARM_UP = 300


def baseline_rate(rig: Rig, proposals: Sequence[Proposal], module: str) -> float:
    """Runs a baseline's worker on the upserts, and checks its result.

    The rate is by the times of its own writes, so that its start-up and its first proposals do not count.
    """
    upserts = [proposal for proposal in proposals if proposal.change_type is ChangeType.UPSERT]
    with rig.stack() as stack:
        backend = stack.backend
        columns = "urn text, aspect text, version integer, value text"
        query(backend, f"create table baseline_history ({columns}, primary key (urn, aspect, version))")
        query(backend, f"create table baseline_aspect ({columns}, at float, primary key (urn, aspect))")
        submit(backend, upserts, Origin())
        rig.settle(backend)
        before = records_in(backend, backend.topics.changes)
        # At any higher level, Faust makes a record of each debug message to turn its spinner.
        command = [sys.executable, "-m", module, "--datadir", stack.folder, "worker", "--loglevel", "info"]
        log = stack.folder / "baseline.log"
        with log.open("wb") as output:
            worker = subprocess.Popen(command, env=stack.env, stdout=output, stderr=output)

        def is_done() -> bool:
            if worker.poll() is not None:
                raise RunDoesNotCount(f"{module} stopped: {log.read_text()[-1500:]}")
            time.sleep(0.5)
            return records_in(backend, backend.topics.changes) >= before + len(upserts)

        try:
            eventually(is_done, f"{module} to finish", 600)
        finally:
            worker.kill()
            worker.wait()
        _check_baseline(backend, upserts)
        times = [at for (at,) in query(backend, "select at from baseline_aspect order by at")]
    # The rows of a batch share one time.
    warm_at = times[_WARM_UP]
    return float(sum(at > warm_at for at in times) / (times[-1] - warm_at))


def _check_baseline(backend: Backend, upserts: Sequence[Proposal]) -> None:
    """Each aspect's last value is stored, and each proposal has its change in the log."""
    stored = query(backend, "select urn, aspect, value from baseline_aspect")
    if {(urn, aspect): value.encode() for urn, aspect, value in stored} != {
        (it.urn, it.aspect): it.payload for it in upserts
    }:
        raise RunDoesNotCount("a baseline stored other values than it was sent")
    schema = fastavro.parse_schema(backend.model.envelopes["MetadataChangeLog"])
    changes = (
        fastavro.schemaless_reader(io.BytesIO(record.value[5:]), schema)
        for record in read_topic(backend, backend.topics.changes)
    )
    logged = Counter((it["entityUrn"], it["aspectName"], it["aspect"]["value"]) for it in changes)
    if Counter((it.urn, it.aspect, it.payload) for it in upserts) - logged:
        raise RunDoesNotCount("a baseline's change log lacks some of its changes")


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
            before = records_in(stack.backend, routes["MetadataChangeProposal"])
            seconds = _seconds(command)
            eventually(
                lambda: records_in(stack.backend, routes["MetadataChangeProposal"]) >= before + count,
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
