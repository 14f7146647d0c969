"""Runs every side on the same services, and prints the medians."""

import argparse
import dataclasses
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks import report, rounds
from benchmarks.install import REPOSITORY
from benchmarks.rig import Rig
from benchmarks.sides import RELEASE, TODAY
from streams.cli.output.console import print_json
from streams.memory_tuning import tune_for_batches
from tests.support.stack import named_or_new_services

# In the order in which they run, each with its number of rounds. The last six take minutes a round.
PARTS = {
    "pipeline": 5,
    "latency": 5,
    "reindex": 5,
    "api": 5,
    "graphql": 5,
    "start": 5,
    "lineage": 5,
    "diagnose": 5,
    "small": 5,
    "writers": 5,
    "mysql": 3,
    "neo4j": 3,
    "plan": 3,
    "corpus": 3,
    "ingest": 3,
    "large": 3,
}
_NEED_WARM_UP = {"pipeline", "reindex", "writers", "mysql", "plan", "corpus", "large"}


def main() -> None:
    options = _parse_options()
    subject = report.subject(options.workers)
    _say("\n".join(f"{name}: {value}" for name, value in subject.items()))
    tune_for_batches()  # as `streams reindex` does; the collector then seldom runs in a reading
    RELEASE.find_python()  # installs it, before anything is timed
    with named_or_new_services() as services, tempfile.TemporaryDirectory() as folder:
        today = dataclasses.replace(TODAY, workers=tuple(options.workers))
        run = rounds.Run(Rig(services), today, options.size, options.seconds, Path(folder))
        plan = {"warm_up": 1} if _NEED_WARM_UP & set(options.only) else {}
        plan |= {name: options.rounds or count for name, count in PARTS.items() if name in options.only}

        def save() -> None:
            report.save(options.output, subject, run.readings)

        failed = [name for name, count in plan.items() if not measure(run, name, count, save)]
    rows = report.summarise(run.readings)
    if options.json:
        print_json(rows)
    else:
        report.print_rows(rows)
    if options.chart:
        options.chart.write_text(report.chart(rows))
    _say(f"The table, the chart and every reading are in {options.output}.")
    if failed:
        sys.exit(f"These parts failed, and have fewer rounds or none: {', '.join(failed)}")


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="`latency` needs `pipeline`")
    add("--size", type=int, default=100_000, help="proposals; the large load has ten times as many")
    add("--seconds", type=float, default=10, help="of a steady load; the floor and the API scale with it")
    add("--rounds", type=int, help="of every part; otherwise five, or three of the long ones")
    add("--workers", nargs="+", default=TODAY.workers, help="today's processes; otherwise `streams up`'s")
    add("--json", action="store_true", help="print the rows by key")
    add("--output", type=Path, default=REPOSITORY / "build" / "bench", help="the folder for the results")
    add("--chart", type=Path, help="also write the SVG chart here")
    options = parser.parse_args()
    if "latency" in options.only and "pipeline" not in options.only:
        parser.error("`latency` takes its rate from `pipeline`: name both")
    return options


def measure(run: rounds.Run, part: str, count: int, save: Callable[[], None]) -> bool:
    """Takes the part's rounds, printing and saving each as it ends, and says whether none failed."""
    started = time.monotonic()
    try:
        with closing(getattr(rounds, part)(run)) as all_rounds:
            for number, taken in enumerate(islice(all_rounds, count), start=1):
                readings = ", ".join(f"{key} {report.number(value)}" for key, value in taken.items())
                _say(f"{part} {number}/{count} ({time.monotonic() - started:.0f} s) {readings}")
                for key, value in taken.items():
                    run.readings[key].append(value)
                save()
    except Exception:
        _say(f"{part} FAILED\n{traceback.format_exc()}")
        return False
    return True


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
