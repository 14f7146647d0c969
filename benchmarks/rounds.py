"""The benchmark's parts. Each sets itself up, and then yields the readings of one round after another."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, cycle
from pathlib import Path
from typing import TypeAlias, TypeVar

from msgspec.structs import replace

from benchmarks import (
    diagnosis,
    floor,
    graphql_pages,
    neo4j_floor,
    peers,
    small_answers,
    small_lineage,
    small_store,
    walk,
)
from benchmarks.api import Traffic
from benchmarks.corpus import repeated_corpus
from benchmarks.latency import searchable_p99
from benchmarks.plan import next_night, plan_and_ingest_seconds
from benchmarks.rig import Encoded, Load, Rig, documents_in, peak_rss_mb, query, records_in
from benchmarks.sides import RELEASE, RunDoesNotCount, Side, SideStack
from benchmarks.start import existing_home, up_seconds
from benchmarks.workload import catalogue, run_metadata
from streams.model.pipeline.records import Proposal
from streams.service.indexing.neo4j.verify import verify_mirror
from streams.service.indexing.search_index import rebuild_index
from tests.support.neo4j import empty_neo4j, fill_all, running_neo4j, start_role
from tests.support.services import database_server, server_folder

T = TypeVar("T")
Readings: TypeAlias = dict[str, float]

_BASELINE_PROPOSALS = 2000
_BATCHED_BASELINE_PROPOSALS = 10_000
_LITE_PROPOSALS = 1000
_WALKS = 7
_DIAGNOSES = 25
# Some of the corpus's records break DataHub's own rules.
_CORPUS_REFUSED_SHARE = 0.01


@dataclass
class Run:
    """One invocation: what its parts share, and the readings so far."""

    rig: Rig
    today: Side
    size: int
    # How long a steady load lasts.
    seconds: float
    folder: Path
    readings: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @cached_property
    def proposals(self) -> list[Proposal]:
        return catalogue(self.size)

    @cached_property
    def encoded(self) -> Encoded:
        return self.rig.encode(self.proposals)


def warm_up(run: Run) -> Iterator[Readings]:
    """Loads the catalogue on each side, because the JVMs compile their hot paths only after a while."""
    for side in (RELEASE, run.today):
        with run.rig.stack(*side.workers, side=side) as stack:
            run.rig.load(stack, run.encoded)
    yield {}


def pipeline(run: Run) -> Iterator[Readings]:
    """Today's code runs between the release and the floor, and those two change places in each round."""
    next_night = run.rig.encode(
        replace(it, system_metadata=run_metadata(2, number)) for number, it in enumerate(run.proposals)
    )
    prepared = None

    def on_release() -> Readings:
        with run.rig.stack(*RELEASE.workers, side=RELEASE) as stack:
            readings = _described(stack, run.rig.load(stack, run.encoded))
            run.rig.verify(stack)
        return {f"release_{key}": value for key, value in readings.items()}

    def on_today() -> Readings:
        nonlocal prepared
        with run.rig.stack(*run.today.workers) as stack:
            readings = _described(stack, run.rig.load(stack, run.encoded))
            prepared = prepared or floor.prepare(stack.backend)
            again = run.rig.load(stack, next_night, unchanged=True)
            run.rig.verify(stack)
        return readings | {"reingest_rate": again.rate}

    def on_floor() -> Readings:
        return {"floor_rate": run.size / floor.pipeline_seconds(run.rig, prepared, 1.5 * run.seconds)}

    for steps in _in_alternating_order(on_release, on_today, on_floor):
        taken = {key: value for step in steps for key, value in step().items()}
        yield {
            "pipeline_vs_release": taken["pipeline_rate"] / taken["release_pipeline_rate"],
            "pipeline_vs_floor": taken["pipeline_rate"] / taken["floor_rate"],
            "reingest_vs_first": taken["reingest_rate"] / taken["pipeline_rate"],
            **taken,
        }


def latency(run: Run) -> Iterator[Readings]:
    """A steady load at half the rate of the release's fastest round of `pipeline`."""
    if not (release_rates := run.readings.get("release_pipeline_rate")):
        raise RunDoesNotCount("`latency` takes its rate from `pipeline`, which has no reading")
    rate = max(release_rates) / 2
    with run.rig.stack(*run.today.workers) as stack:
        run.rig.load(stack, run.encoded)
        # A steady load has hot paths of its own in the JVMs.
        searchable_p99(stack, catalogue(int(rate * 4 * run.seconds), seed=2), rate)
        for seed in count(3):
            p99 = searchable_p99(stack, catalogue(int(rate * run.seconds), seed), rate)
            run.rig.verify(stack)
            yield {"searchable_p99_s": p99, "steady_rate": rate}


def reindex(run: Run) -> Iterator[Readings]:
    """A rebuild is short, so a round has two on each side, in turn."""
    with run.rig.stack(*run.today.workers) as stack, run.rig.stack() as empty:
        run.rig.load(stack, run.encoded)
        documents = floor.prepare_documents(stack.backend)

        def ours() -> float:
            started = time.perf_counter()
            rebuild_index(stack.backend)
            seconds = time.perf_counter() - started
            if documents_in(stack.backend) != documents.count:
                raise RunDoesNotCount("a rebuilt index has another number of documents")
            return seconds

        def bare() -> float:
            return floor.documents_seconds(empty.backend, documents)

        run.rig.settle(stack.backend)
        ours(), bare()
        for first, second in _in_alternating_order(ours, bare):
            seconds = dict.fromkeys((ours, bare), 0.0)
            for step in (first, second, second, first):
                seconds[step] += step() / 2
            run.rig.verify(stack)
            yield {
                "reindex_vs_floor": seconds[bare] / seconds[ours],
                "reindex_documents_rate": documents.count / seconds[ours],
                "floor_documents_rate": documents.count / seconds[bare],
            }


def neo4j(run: Run) -> Iterator[Readings]:
    """One worker mirrors a load that waits in the change log. Each side starts with an empty Neo4j."""
    with running_neo4j() as server:
        prepared: neo4j_floor.Prepared = {}

        def ours() -> float:
            # The timeout keeps the paused worker in its group.
            with run.rig.stack(**server.client_settings, group_timeout_seconds="300") as stack:
                empty_neo4j(stack.backend)
                start_role(stack.backend)
                fill_all(stack.backend)
                stack.start("writer", "neo4j")
                stack.wait()
                with stack.last_paused():
                    run.rig.load(stack, run.encoded)
                    started = time.perf_counter()
                stack.wait()
                seconds = time.perf_counter() - started
                if not prepared:
                    if drift := next(verify_mirror(stack.backend), None):
                        raise RunDoesNotCount(f"verify found {drift}")
                    prepared.update(neo4j_floor.prepare(stack.backend))
                neo4j_floor.check_count(stack.backend, prepared)
            return seconds

        def bare() -> float:
            with run.rig.stack(**server.client_settings) as stack:
                empty_neo4j(stack.backend)
                return neo4j_floor.write_seconds(stack.backend, prepared)

        ours(), bare()  # Neo4j compiles its hot paths only after a while
        for steps in _in_alternating_order(ours, bare):
            seconds, edges = {step: step() for step in steps}, neo4j_floor.edges_in(prepared)
            yield {
                "neo4j_vs_unwind": seconds[bare] / seconds[ours],
                "neo4j_edge_rate": edges / seconds[ours],
                "unwind_edge_rate": edges / seconds[bare],
                "neo4j_edges": edges,
            }


def api(run: Run) -> Iterator[Readings]:
    """Each side has one API process, and a writer to relay its changes."""
    stored, seconds = run.size // 5, run.seconds / 2
    with ExitStack() as opened:
        traffic = []
        for side in (RELEASE, run.today):
            stack = opened.enter_context(run.rig.stack("api", "writer", side=side))
            run.rig.load(stack, run.encoded[:stored])
            query(stack.backend, "vacuum analyze")  # or autovacuum would, in the middle of a reading
            traffic.append(each := Traffic(stack, run.proposals[:stored]))
            each.read_rate(1), each.write_rate(1)
        release, today = traffic
        for order in _in_alternating_order(release, today):
            reads = {each: each.read_rate(seconds) for each in order}
            writes = {each: each.write_rate(seconds) for each in order}
            yield {
                "read_vs_release": reads[today] / reads[release],
                "sync_write_vs_release": writes[today] / writes[release],
                "read_rate": reads[today],
                "release_read_rate": reads[release],
                "sync_write_rate": writes[today],
                "release_sync_write_rate": writes[release],
            }


def graphql(run: Run) -> Iterator[Readings]:
    """Each side has one API process, and idle workers beside it."""
    encoded = run.rig.encode(graphql_pages.catalogue())
    with ExitStack() as opened:
        stacks = []
        for side in (RELEASE, run.today):
            stacks.append(stack := opened.enter_context(run.rig.stack("api", *side.workers, side=side)))
            run.rig.load(stack, encoded)
            query(stack.backend, "vacuum analyze")
            graphql_pages.page_rate(stack, run.seconds)
        release, today = stacks
        for order in _in_alternating_order(release, today):
            rates = {stack: graphql_pages.page_rate(stack, run.seconds / 2) for stack in order}
            yield {
                "graphql_vs_release": rates[today] / rates[release],
                "graphql_rate": rates[today],
                "release_graphql_rate": rates[release],
            }


def start(run: Run) -> Iterator[Readings]:
    with existing_home(RELEASE, run.folder) as release, existing_home(run.today, run.folder) as today:
        for order in _in_alternating_order(release, today):
            seconds = {home: up_seconds(home) for home in order}
            yield {
                "start_vs_release": seconds[today] / seconds[release],
                "start_s": seconds[today],
                "release_start_s": seconds[release],
            }


def lineage(run: Run) -> Iterator[Readings]:
    """A walk is short, so a round is the median of several, taken in turn."""
    with walk.large_graph(run.rig) as backend:
        while True:
            walks = [walk.walk_seconds(backend) for _ in range(_WALKS)]
            ours, plain = map(statistics.median, zip(*walks, strict=True))
            yield {"lineage_vs_sql": ours / plain, "walk_s": ours, "plain_sql_walk_s": plain}


def diagnose(run: Run) -> Iterator[Readings]:
    with diagnosis.catalogue(run.rig) as backend:
        while True:
            pairs = [diagnosis.seconds(backend) for _ in range(_DIAGNOSES)]
            ours, plain = map(statistics.median, zip(*pairs, strict=True))
            yield {"diagnose_vs_walk": ours / plain, "diagnose_s": ours, "upstream_walk_s": plain}


def small(run: Run) -> Iterator[Readings]:
    with small_answers.built(run.rig, [*small_store.SUBJECTS, *small_lineage.SUBJECTS]) as one_round:
        while True:
            yield one_round()


def writers(run: Run) -> Iterator[Readings]:
    def load(writer_count: int) -> Load:
        with run.rig.stack(*["writer"] * writer_count) as stack:
            return run.rig.load(stack, run.encoded)

    steps = {
        "four": lambda: load(4),
        "batched": lambda: peers.baseline_rate(
            run.rig, run.proposals[:_BATCHED_BASELINE_PROPOSALS], "benchmarks.batched_baseline_worker"
        ),
        "one": lambda: load(1),
        "plain": lambda: peers.baseline_rate(
            run.rig, run.proposals[:_BASELINE_PROPOSALS], "benchmarks.baseline_worker"
        ),
    }
    for order in _in_alternating_order(*steps):
        taken = {name: steps[name]() for name in order}
        cpu = {name: taken[name].cpu_micros("writer", "postgresql") for name in ("one", "four")}
        yield {
            "writer_vs_batched_baseline": taken["one"].rate / taken["batched"],
            "writer_vs_baseline": taken["one"].rate / taken["plain"],
            "cpu_4_writers_vs_1": cpu["four"] / cpu["one"],
            "writer_rate": taken["one"].rate,
            "batched_baseline_rate": taken["batched"],
            "baseline_rate": taken["plain"],
            "cpu_us_1_writer": cpu["one"],
            "cpu_us_4_writers": cpu["four"],
        }


def mysql(run: Run) -> Iterator[Readings]:
    """The same load on each database, through one writer alone and through all the workers."""

    def loads(name: str, rig: Rig) -> Readings:
        with rig.stack("writer") as stack:
            alone = rig.load(stack, run.encoded)
        with rig.stack(*run.today.workers) as stack:
            whole = rig.load(stack, run.encoded)
            rig.verify(stack)
        return {
            f"{name}_writer_rate": alone.rate,
            f"{name}_pipeline_rate": whole.rate,
            f"cpu_us_writer_on_{name}": alone.cpu_micros("writer"),
            f"cpu_us_{name}_for_writer": alone.cpu_micros(name),
            f"cpu_us_{name}_for_pipeline": whole.cpu_micros(name),
        }

    with server_folder() as folder, ExitStack() as running:
        running.callback((server := database_server("mysql", folder / "mysql")).kill)
        server.start()
        rigs = {"postgresql": run.rig, "mysql": Rig(run.rig.services | {"database_url": server.url})}
        for order in _in_alternating_order(*rigs):
            taken = {key: value for name in order for key, value in loads(name, rigs[name]).items()}
            yield taken | {
                f"mysql_{load}_vs_postgresql": taken[f"mysql_{load}_rate"] / taken[f"postgresql_{load}_rate"]
                for load in ("writer", "pipeline")
            }


def plan(run: Run) -> Iterator[Readings]:
    night = next_night(run.proposals[: run.size // 2], run.folder / "night.json")
    stored = run.rig.encode(night.stored)
    while True:
        with run.rig.stack("api", *run.today.workers) as stack:
            run.rig.load(stack, stored)
            planning, ingesting = plan_and_ingest_seconds(run.rig, stack, night)
        yield {"plan_vs_ingest": planning / ingesting, "plan_s": planning, "planned_ingest_s": ingesting}


def corpus(run: Run) -> Iterator[Readings]:
    """It has no rounds where the corpus is absent."""
    recorded = run.rig.encode(repeated_corpus(run.size))
    while recorded:
        with run.rig.stack(*run.today.workers) as stack:
            load = run.rig.load(stack, recorded, refused=int(len(recorded) * _CORPUS_REFUSED_SHARE))
            run.rig.verify(stack)
        yield {"corpus_pipeline_rate": load.rate}


def ingest(run: Run) -> Iterator[Readings]:
    half, few = run.proposals[: run.size // 2], run.proposals[:_LITE_PROPOSALS]
    half_file = peers.write_file(half, run.folder / "half.json")
    few_file = peers.write_file(few, run.folder / "few.json")
    while True:
        ours, theirs = peers.file_to_topic_rates(run.rig, half_file, len(half))
        yield {
            "ingest_vs_datahub_cli": ours / theirs,
            "ingest_rate": ours,
            "datahub_cli_rate": theirs,
            "datahub_lite_rate": peers.lite_rate(few_file, len(few)),
        }


def large(run: Run) -> Iterator[Readings]:
    """Ten times the catalogue, each time just after a load of the usual size."""
    many = run.rig.encode(catalogue(10 * run.size))
    while True:
        with run.rig.stack(*run.today.workers) as stack:
            usual = run.rig.load(stack, run.encoded)
            run.rig.verify(stack)
        with run.rig.stack(*run.today.workers) as stack:
            load = run.rig.load(stack, many)
            peaks = peak_rss_mb(stack)
            run.rig.verify(stack)
            sizes = _stored_sizes(stack, len(many))
        yield {
            "rate_at_10x": load.rate / usual.rate,
            "worker_rss_mb": max(peaks.values()),
            "large_pipeline_rate": load.rate,
            "usual_pipeline_rate": usual.rate,
            **{f"rss_mb_{role}": peak for role, peak in peaks.items()},
            **sizes,
        }


def _in_alternating_order(*items: T) -> Iterator[tuple[T, ...]]:
    return cycle([items, items[::-1]])


def _described(stack: SideStack, load: Load) -> Readings:
    """A first load's rate, its CPU by process, and what it made of each proposal."""
    backend, topics = stack.backend, stack.backend.topics
    made = {
        "changes": records_in(backend, topics.changes) + records_in(backend, topics.timeseries),
        "events": records_in(backend, topics.events),
        "documents": documents_in(backend),
    }
    return {
        "pipeline_rate": load.rate,
        **{f"cpu_us_{name}": load.cpu_micros(name) for name in load.cpu_seconds},
        "cpu_us_all": load.cpu_micros(*load.cpu_seconds),
        **{f"{name}_a_proposal": number / load.proposals for name, number in made.items()},
    }


def _stored_sizes(stack: SideStack, proposals: int) -> Readings:
    sizes = "select pg_database_size(current_database()), count(*) from aspect"
    [(database_bytes, aspects)] = query(stack.backend, sizes)
    engine = stack.backend.search
    index = engine.request("GET", f"/{engine.alias}/_stats/store")["_all"]["primaries"]["store"]
    return {
        "aspects_a_proposal": aspects / proposals,
        "database_bytes_an_aspect": database_bytes / aspects,
        "index_bytes_an_aspect": index["size_in_bytes"] / aspects,
    }
