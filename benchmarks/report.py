"""Medians and spread, against the targets, as a table and as a chart."""

import operator
import statistics
from typing import Any

from streams.cli.output.console import print_table

TARGETS = {
    "writer_vs_baseline": (">=", 15),
    "pipeline_vs_floor": (">=", 0.33),
    "reingest_vs_first": (">=", 2),
    "ingest_vs_datahub_cli": (">=", 10),
    "rate_at_10x": (">=", 0.8),
    "cpu_4_writers_vs_1": ("<=", 1.25),
    "worker_rss_mb": ("<=", 300),
    "searchable_p99_s": ("<=", 2),
    "reindex_vs_floor": (">=", 0.5),
    "lineage_vs_sql": ("<=", 2),
}
_HOLDS = {">=": operator.ge, "<=": operator.le}
# A label, a reading, and whether the bar is ours.
_BARS = [
    ("File to topic: streams ingest", "ingest_rate", True),
    ("File to topic: datahub ingest", "datahub_cli_rate", False),
    ("Stored and published: one writer", "writer_rate", True),
    ("Stored and published: usual Faust agent", "baseline_rate", False),
    ("Searchable: all roles, first load", "pipeline_rate", True),
    ("Searchable: all roles, unchanged reload", "reingest_rate", True),
    ("Searchable: the services alone (floor)", "floor_rate", False),
]


def summarise(readings: dict[str, list[float]]) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for key in sorted(readings, key=lambda key: key not in TARGETS):
        runs = readings[key]
        rows[key] = {"value": statistics.median(runs), "min": min(runs), "max": max(runs), "runs": len(runs)}
        if key in TARGETS:
            sign, bound = TARGETS[key]
            rows[key] |= {"target": f"{sign} {bound}", "met": _HOLDS[sign](rows[key]["value"], bound)}
    return rows


def print_rows(rows: dict[str, dict[str, Any]]) -> None:
    def cells(key: str, row: dict[str, Any]) -> list[object]:
        spread = f"{_number(row['min'])} to {_number(row['max'])}"
        verdict = {True: "met", False: "MISSED", None: ""}[row.get("met")]
        return [key, _number(row["value"]), spread, row["runs"], row.get("target"), verdict]

    print_table(["Key", "Median", "Range", "Runs", "Target", ""], (cells(*it) for it in rows.items()))


def chart(rows: dict[str, dict[str, Any]]) -> str:
    bars = [(label, rows[key]["value"], ours) for label, key, ours in _BARS if key in rows]
    scale = 400 / max(value for _, value, _ in bars)
    shapes = ['<text x="12" y="22" font-weight="bold">Proposals a second</text>']
    for number, (label, value, ours) in enumerate(bars):
        top, width, fill = 38 + 28 * number, value * scale, "#2563eb" if ours else "#94a3b8"
        shapes += [
            f'<text x="290" y="{top + 14}" text-anchor="end">{label}</text>',
            f'<rect x="300" y="{top}" width="{width:.0f}" height="19" fill="{fill}"/>',
            f'<text x="{306 + width:.0f}" y="{top + 14}">{value:,.0f}</text>',
        ]
    size = f'width="770" height="{46 + 28 * len(bars)}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
