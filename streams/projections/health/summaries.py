"""The derived aspects that health is read from, and what an assertion or an incident adds to them."""

from collections.abc import Iterable
from typing import NamedTuple

from streams.model.metamodel.schema import Json

ASSERTION_HEALTH, INCIDENTS_SUMMARY = "assertionHealth", "incidentsSummary"
RUN_EVENT, RUN_SUMMARY = "assertionRunEvent", "assertionRunSummary"
ACTIVE_INCIDENTS, _RESOLVED_INCIDENTS = "activeIncidentDetails", "resolvedIncidentDetails"
# Resolved incidents pile up, and a summary is written whole.
MAX_RESOLVED = 100

# For each type of result: the field of `assertionRunSummary` that has its last time, and the status it gives.
_RESULTS = {
    "FAILURE": ("lastFailedAtMillis", "FAILING"),
    "ERROR": ("lastErroredAtMillis", "ERROR"),
    "SUCCESS": ("lastPassedAtMillis", "PASSING"),
    "INIT": ("lastInitializedAtMillis", "INIT"),
}
# The list of `assertionHealth` for each status.
_LISTS = {"FAILING": "failing", "ERROR": "errored", "PASSING": "passing", "INIT": "initializing"}


class Entry(NamedTuple):
    """An item of one of the lists in an entity's summary."""

    field: str
    item: str | Json

    @property
    def urn(self) -> str:
        return self.item if isinstance(self.item, str) else self.item["urn"]


def last_run_time(run_summary: Json) -> int | None:
    times: list[int] = [run_summary[field] for field, _ in _RESULTS.values() if field in run_summary]
    return max(times, default=None)


def with_run(run_summary: Json, run: Json) -> Json:
    """Adds a run to an `assertionRunSummary`. Of two at the same time, the one added later counts."""
    if (result := _RESULTS.get(run.get("result", {}).get("type"))) is None:
        return run_summary
    time: int = run["timestampMillis"]
    (field, status), last = result, last_run_time(run_summary)
    summary = run_summary | {field: max(time, run_summary.get(field, time))}
    return summary | {"assertionStatus": status} if last is None or time >= last else summary


def assertion_entry(urn: str, run_summary: Json) -> Entry | None:
    """None for an assertion that has no result. It holds no time, so a repeated result changes nothing."""
    field = _LISTS.get(run_summary.get("assertionStatus", ""))
    return Entry(field, urn) if field else None


def incident_entry(urn: str, info: Json) -> Entry:
    kind = info.get("customType", "CUSTOM") if info["type"] == "CUSTOM" else info["type"]
    details = {"urn": urn, "type": kind, "createdAt": info["created"]["time"]}
    if "priority" in info:
        details["priority"] = info["priority"]
    if info["status"]["state"] == "ACTIVE":
        return Entry(ACTIVE_INCIDENTS, details)
    return Entry(_RESOLVED_INCIDENTS, details | {"resolvedAt": info["status"]["lastUpdated"]["time"]})


def with_entry(summary: Json, urn: str, entry: Entry | None) -> Json | None:
    """Puts an assertion's or an incident's entry in a summary, or takes it out.

    Gives None if that may make room for a resolved incident which the summary had left out.
    """
    resolved = summary.get(_RESOLVED_INCIDENTS, ())
    if len(resolved) >= MAX_RESOLVED and any(it["urn"] == urn for it in resolved):
        return None
    entries = (Entry(field, item) for field, items in summary.items() for item in items)
    others = [it for it in entries if it.urn != urn]
    return summary_of([*others, entry] if entry else others)


def summary_of(entries: Iterable[Entry]) -> Json:
    """An `assertionHealth` or an `incidentsSummary`. It is the same whatever the order of the entries."""
    summary: Json = {}
    for entry in sorted(entries, key=lambda it: it.urn):
        summary.setdefault(entry.field, []).append(entry.item)
    if resolved := summary.get(_RESOLVED_INCIDENTS):
        summary[_RESOLVED_INCIDENTS] = sorted(resolved, key=lambda it: -it["resolvedAt"])[:MAX_RESOLVED]
    return summary
