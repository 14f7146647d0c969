"""Runs every side on the same services, and prints the medians."""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks import report, rounds, walk
from benchmarks.corpus import repeated_corpus
from benchmarks.rig import Rig
from benchmarks.workload import catalogue
from streams.cli.output.console import print_json
from streams.gc_tuning import tune_for_batches
from tests.support.stack import named_or_new_services

PARTS = ("writers", "pipeline", "ingest", "lineage", "corpus", "large")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print the rows by key")
    parser.add_argument(
        "--size", type=int, default=100_000, help="proposals; the large load has ten times as many"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="`large` needs `pipeline`")
    parser.add_argument("--chart", type=Path, help="also write an SVG chart here")
    options = parser.parse_args()
    if "large" in options.only and "pipeline" not in options.only:
        parser.error("`large` is measured against `pipeline`: name both")

    with named_or_new_services() as services, tempfile.TemporaryDirectory() as folder:
        rows = report.summarise(measure(Rig(services), options, Path(folder)))
    if options.json:
        print_json(rows)
    else:
        report.print_rows(rows)
    if options.chart:
        options.chart.write_text(report.chart(rows))


def measure(rig: Rig, options: argparse.Namespace, folder: Path) -> dict[str, list[float]]:
    readings: dict[str, list[float]] = defaultdict(list)

    def repeat(one_round: Callable[[], rounds.Readings]) -> None:
        tune_for_batches()  # as `streams reindex` does; it also keeps the collector off the workload
        for _ in range(options.rounds):
            taken = one_round()
            print(
                ", ".join(f"{key} {value:.4g}" for key, value in taken.items()), file=sys.stderr, flush=True
            )
            for key, value in taken.items():
                readings[key].append(value)

    proposals = catalogue(options.size)
    rounds.warm_up(rig, options.size)
    if "writers" in options.only:
        repeat(lambda: rounds.writers(rig, proposals))
    if "pipeline" in options.only:
        repeat(lambda: rounds.pipeline(rig, proposals))
    if "ingest" in options.only:
        repeat(lambda: rounds.ingest(rig, proposals[: options.size // 2], folder))
    if "lineage" in options.only:
        with walk.large_graph(rig) as backend:
            repeat(lambda: rounds.lineage(backend))
    if "corpus" in options.only and (recorded := repeated_corpus(options.size)):
        repeat(lambda: rounds.corpus(rig, recorded))
    if "large" in options.only:
        many = catalogue(10 * options.size)
        repeat(lambda: rounds.large(rig, many, statistics.median(readings["pipeline_rate"])))
    return readings


if __name__ == "__main__":
    main()
