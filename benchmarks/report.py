"""Medians and spread, against the targets, as a table and as a chart."""

import json
import operator
import shlex
import statistics
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.install import RELEASE_COMMIT, REPOSITORY
from streams.cli.output.console import print_table


class Key(NamedTuple):
    """A row of the published table. `measured` puts the medians of other readings into words."""

    target: tuple[str, float] | None
    measured: str


KEYS = {
    "pipeline_vs_release": Key((">=", 1.4), "{pipeline_rate} and {release_pipeline_rate} proposals a second"),
    "pipeline_vs_floor": Key((">=", 0.25), "{pipeline_rate} and {floor_rate} proposals a second"),
    "searchable_p99_s": Key(("<=", 2), "at {steady_rate} proposals a second"),
    "reindex_vs_floor": Key(
        (">=", 0.5), "{reindex_documents_rate} and {floor_documents_rate} documents a second"
    ),
    "lineage_vs_sql": Key(("<=", 2), "{walk_s} and {plain_sql_walk_s} s"),
    "plan_vs_ingest": Key(("<=", 1), "{plan_s} and {planned_ingest_s} s"),
    "diagnose_vs_walk": Key(("<=", 3), "{diagnose_s} and {upstream_walk_s} s"),
    "mysql_writer_vs_postgresql": Key(
        (">=", 0.5), "{mysql_writer_rate} and {postgresql_writer_rate} proposals a second"
    ),
    "mysql_pipeline_vs_postgresql": Key(
        None, "{mysql_pipeline_rate} and {postgresql_pipeline_rate} proposals a second"
    ),
    "neo4j_vs_unwind": Key((">=", 0.5), "{neo4j_edge_rate} and {unwind_edge_rate} edges a second"),
    "read_vs_release": Key((">=", 2), "{read_rate} and {release_read_rate} reads a second"),
    "sync_write_vs_release": Key(
        (">=", 1.5), "{sync_write_rate} and {release_sync_write_rate} writes a second"
    ),
    "graphql_vs_release": Key((">=", 3), "{graphql_rate} and {release_graphql_rate} pages a second"),
    "start_vs_release": Key(("<=", 0.7), "{start_s} and {release_start_s} s"),
    "small_answer_at_10x": Key(("<=", 2), "the worst answer of each round"),
    "indexed_answer_at_10x": Key(None, "the same, without the answers that scan"),
    "writer_vs_batched_baseline": Key(None, "{writer_rate} and {batched_baseline_rate} proposals a second"),
    "writer_vs_baseline": Key((">=", 15), "{writer_rate} and {baseline_rate} proposals a second"),
    "reingest_vs_first": Key((">=", 1.5), "{reingest_rate} and {pipeline_rate} proposals a second"),
    "ingest_vs_datahub_cli": Key((">=", 10), "{ingest_rate} and {datahub_cli_rate} records a second"),
    "rate_at_10x": Key((">=", 0.8), "{large_pipeline_rate} and {usual_pipeline_rate} proposals a second"),
    "cpu_4_writers_vs_1": Key(("<=", 1.25), "{cpu_us_4_writers} and {cpu_us_1_writer} µs a proposal"),
    "worker_rss_mb": Key(("<=", 300), "the largest worker, in the large load"),
}
_IN_WORDS = {">=": "or more", "<=": "or less"}
_HOLDS = {">=": operator.ge, "<=": operator.le}
# A label, a reading, and whether the bar is ours.
_BARS = [
    ("File to topic: streams ingest", "ingest_rate", True),
    ("File to topic: datahub ingest", "datahub_cli_rate", False),
    ("Stored and published: one writer", "writer_rate", True),
    ("Stored and published: batched Faust agent", "batched_baseline_rate", False),
    ("Stored and published: usual Faust agent", "baseline_rate", False),
    ("Searchable: all roles, first load", "pipeline_rate", True),
    ("Searchable: release 0.1.0, first load", "release_pipeline_rate", False),
    ("Searchable: all roles, unchanged reload", "reingest_rate", True),
    ("Searchable: the services alone (floor)", "floor_rate", False),
]


def subject(workers: Sequence[str]) -> dict[str, str]:
    """What is measured, and on what."""
    describe = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    is_optimised = "--enable-optimizations" in sysconfig.get_config_var("CONFIG_ARGS")
    return {
        "Command": shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]),
        "Commit": subprocess.check_output(describe, cwd=REPOSITORY, text=True).strip(),
        "Release": RELEASE_COMMIT[:7],
        "Workers": ", ".join(workers),
        "Python": f"{sys.version}, {'with' if is_optimised else 'WITHOUT'} profile-guided optimisation",
        "Machine": f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB",
    }


def summarise(readings: dict[str, list[float]]) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for key in [key for key in KEYS | readings if key in readings]:
        runs = readings[key]
        rows[key] = {"value": statistics.median(runs), "min": min(runs), "max": max(runs), "runs": len(runs)}
        if key in KEYS and (target := KEYS[key].target):
            sign, bound = target
            rows[key] |= {"target": f"{sign} {bound}", "met": _HOLDS[sign](rows[key]["value"], bound)}
    return rows


def save(folder: Path, subject: dict[str, str], readings: dict[str, list[float]]) -> None:
    """Writes every reading, and the tables and the chart for docs/performance.md."""
    rows = summarise(readings)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "readings.json").write_text(json.dumps({"subject": subject, "readings": readings}, indent=2))
    (folder / "results.md").write_text(_markdown(subject, rows))
    (folder / "performance.svg").write_text(chart(rows))


def _markdown(subject: dict[str, str], rows: dict[str, dict[str, Any]]) -> str:
    medians = {key: number(row["value"]) for key, row in rows.items()}
    keys = [["Key", "Measured", "Median", "Range", "Runs", "Target", "Met"], ["---"] * 7]
    others = [["Reading", "Median", "Range", "Runs"], ["---"] * 4]
    for key, row in rows.items():
        figures = [medians[key], _spread(row), str(row["runs"])]
        if key not in KEYS:
            others.append([f"`{key}`", *figures])
            continue
        target, measured = KEYS[key]
        verdict = (
            [f"{target[1]} {_IN_WORDS[target[0]]}", "yes" if row["met"] else "**no**"] if target else ["", ""]
        )
        keys.append([f"`{key}`", measured.format_map(medians), *figures, *verdict])
    blocks = [[f"- {name}: {value}" for name, value in subject.items()]]
    blocks += [[f"| {' | '.join(cells)} |" for cells in table] for table in (keys, others)]
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


def print_rows(rows: dict[str, dict[str, Any]]) -> None:
    def cells(key: str, row: dict[str, Any]) -> list[object]:
        verdict = {True: "met", False: "MISSED", None: ""}[row.get("met")]
        return [key, number(row["value"]), _spread(row), row["runs"], row.get("target"), verdict]

    print_table(["Key", "Median", "Range", "Runs", "Target", ""], (cells(*it) for it in rows.items()))


def chart(rows: dict[str, dict[str, Any]]) -> str:
    bars = [(label, rows[key]["value"], ours) for label, key, ours in _BARS if key in rows]
    scale = 400 / max((value for _, value, _ in bars), default=1)
    shapes = ['<text x="12" y="22" font-weight="bold">Proposals a second</text>']
    for place, (label, value, ours) in enumerate(bars):
        top, width, fill = 38 + 28 * place, value * scale, "#2563eb" if ours else "#94a3b8"
        shapes += [
            f'<text x="290" y="{top + 14}" text-anchor="end">{label}</text>',
            f'<rect x="300" y="{top}" width="{width:.0f}" height="19" fill="{fill}"/>',
            f'<text x="{306 + width:.0f}" y="{top + 14}">{value:,.0f}</text>',
        ]
    size = f'width="770" height="{46 + 28 * len(bars)}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(row: dict[str, Any]) -> str:
    return f"{number(row['min'])} to {number(row['max'])}"
