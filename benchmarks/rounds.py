"""The measurements. Each function is one round: it runs every side once and returns named readings."""

import statistics
import time
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchmarks import floor, latency, peers, walk
from benchmarks.rig import Rig, peak_rss_mb
from benchmarks.workload import catalogue, run_metadata
from streams.model.pipeline.records import Proposal
from streams.service.indexing.search_index import rebuild_index

Readings = dict[str, float]

PIPELINE = ("writer", "search", "graph", "events", "openlineage")
_BASELINE_PROPOSALS = 2000
_LITE_PROPOSALS = 1000
_LATENCY_SECONDS = 10
_WALKS = 7
_WARM_UP_SEEDS = (4, 5)
_WARM_UP_STEADY_SECONDS = 60
# Some of the corpus's records break DataHub's own rules.
_CORPUS_REFUSED_SHARE = 0.01


def warm_up(rig: Rig, size: int) -> None:
    """The JVMs compile their hot paths only after a while, and a steady load has paths of its own."""
    with rig.stack(*PIPELINE) as stack:
        for seed in _WARM_UP_SEEDS:
            load = rig.load(stack, catalogue(size, seed))
        rebuild_index(stack.backend)
        _steady_p99(stack, load.rate / 2, _WARM_UP_STEADY_SECONDS)


def _steady_p99(stack: Any, rate: float, seconds: int) -> float:
    return latency.searchable_p99(stack, catalogue(int(rate * seconds), seed=3), rate)


def writers(rig: Rig, proposals: list[Proposal]) -> Readings:
    loads = {}
    for count in (1, 4):
        with rig.stack(*["writer"] * count) as stack:
            loads[count] = rig.load(stack, proposals)
    baseline = peers.baseline_rate(rig, proposals[:_BASELINE_PROPOSALS])
    cpu = {count: load.cpu_micros("writer", "postgresql") for count, load in loads.items()}
    return {
        "writer_rate": loads[1].rate,
        "baseline_rate": baseline,
        "writer_vs_baseline": loads[1].rate / baseline,
        "cpu_us_1_writer": cpu[1],
        "cpu_us_4_writers": cpu[4],
        "cpu_4_writers_vs_1": cpu[4] / cpu[1],
    }


def pipeline(rig: Rig, proposals: list[Proposal]) -> Readings:
    next_night = [replace(it, system_metadata=run_metadata(2, number)) for number, it in enumerate(proposals)]
    with rig.stack(*PIPELINE) as stack:
        first = rig.load(stack, proposals)
        prepared = floor.prepare(stack.backend)
        again = rig.load(stack, next_night, unchanged=True)
        rig.verify(stack)
        rig.settle(stack.backend)
        started = time.perf_counter()
        rebuild_index(stack.backend)
        reindex_seconds = time.perf_counter() - started
        p99 = _steady_p99(stack, first.rate / 2, _LATENCY_SECONDS)
        stack.wait()
        rig.verify(stack)
    floor_seconds, documents_seconds = (
        floor.pipeline_seconds(rig, prepared),
        floor.documents_seconds(rig, prepared),
    )
    return {
        "pipeline_rate": first.rate,
        "floor_rate": len(proposals) / floor_seconds,
        "pipeline_vs_floor": floor_seconds / first.seconds,
        "reingest_rate": again.rate,
        "reingest_vs_first": again.rate / first.rate,
        "reindex_documents_rate": prepared.documents / reindex_seconds,
        "floor_documents_rate": prepared.documents / documents_seconds,
        "reindex_vs_floor": documents_seconds / reindex_seconds,
        "searchable_p99_s": p99,
        **{f"cpu_us_{name.replace(' ', '_')}": first.cpu_micros(name) for name in first.cpu_seconds},
    }


def large(rig: Rig, proposals: list[Proposal], small_rate: float) -> Readings:
    with rig.stack(*PIPELINE) as stack:
        load = rig.load(stack, proposals)
        peaks = peak_rss_mb(stack)
        rig.verify(stack)
        with stack.backend.storage.database.transaction() as tx:
            query = "select pg_database_size(current_database()) / count(*), count(*) from aspect"
            database_bytes, aspects = tx.execute(query).fetchone()
        engine = stack.backend.search
        index_bytes = engine.request("GET", f"/{engine.alias}/_stats/store")["_all"]["primaries"]["store"]
    return {
        "large_pipeline_rate": load.rate,
        "rate_at_10x": load.rate / small_rate,
        "worker_rss_mb": max(peaks.values()),
        **{f"rss_mb_{role}": peak for role, peak in peaks.items()},
        "aspects_a_proposal": aspects / len(proposals),
        "database_bytes_an_aspect": database_bytes,
        "index_bytes_an_aspect": index_bytes["size_in_bytes"] / aspects,
    }


def corpus(rig: Rig, proposals: list[Proposal]) -> Readings:
    with rig.stack(*PIPELINE) as stack:
        load = rig.load(stack, proposals, refused=int(len(proposals) * _CORPUS_REFUSED_SHARE))
        rig.verify(stack)
    return {"corpus_pipeline_rate": load.rate}


def ingest(rig: Rig, proposals: list[Proposal], folder: Path) -> Readings:
    ours, theirs = peers.file_to_topic_rates(
        rig, peers.write_file(proposals, folder / "all.json"), len(proposals)
    )
    few = peers.write_file(proposals[:_LITE_PROPOSALS], folder / "few.json")
    return {
        "ingest_rate": ours,
        "datahub_cli_rate": theirs,
        "ingest_vs_datahub_cli": ours / theirs,
        "datahub_lite_rate": peers.lite_rate(few, _LITE_PROPOSALS),
    }


def lineage(backend: Any) -> Readings:
    """A walk is short, so a run is the median of several, taken in turn."""
    ours, plain = map(
        statistics.median, zip(*(walk.walk_seconds(backend) for _ in range(_WALKS)), strict=True)
    )
    return {"walk_s": ours, "plain_sql_walk_s": plain, "lineage_vs_sql": ours / plain}
