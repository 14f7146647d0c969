"""Gives an entity's health, from the same aspects that search filters by."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import TypeAlias

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.projections.health.subjects import ASSERTION_INFO, INCIDENT_INFO
from streams.projections.health.summaries import (
    ACTIVE_INCIDENTS,
    ASSERTION_HEALTH,
    INCIDENTS_SUMMARY,
    RUN_SUMMARY,
    last_run_time,
)

_TESTS = "testResults"
# What to read of the entity, and of its assertions and incidents.
OWN_ASPECTS = (ASSERTION_HEALTH, INCIDENTS_SUMMARY, _TESTS)
DETAIL_ASPECTS = (ASSERTION_INFO, RUN_SUMMARY, INCIDENT_INFO)

# One entity's aspects, by name.
Values: TypeAlias = Mapping[str, Json]


class Verdict(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"


class ActiveIncidents(Struct, frozen=True, rename="camel"):
    count: int
    # Of the one whose status was updated last.
    latest_incident_urn: str | None = None
    latest_incident_title: str | None = None
    last_activity_at: int | None = None


class AssertionsOfType(Struct, frozen=True, rename="camel"):
    type: str
    status: Verdict
    total: int
    # How many have that status, and when the last of those ran.
    status_count: int
    last_status_result_at: int | None


class Health(Struct, frozen=True, rename="camel"):
    """One side of an entity's health. Its `type` is INCIDENTS, ASSERTIONS or TESTS."""

    type: str
    status: Verdict
    message: str | None = None
    causes: list[str] | None = None
    # These come from the details.
    reported_at: int | None = None
    active_incident_health_details: ActiveIncidents | None = None
    latest_assertion_status_by_type: list[AssertionsOfType] | None = None


def health_of(entities: Sequence[Values], details: Mapping[str, Values]) -> list[Health]:
    """The health of one entity, or of several that are the same data, from their `OWN_ASPECTS`.

    `details` has the `DETAIL_ASPECTS` of any of the `detailed_urns`. No status or message depends on it.
    """
    sides = _incidents(entities, details), _assertions(entities, details), _tests(entities)
    return [side for side in sides if side]


def detailed_urns(entities: Sequence[Values]) -> list[str]:
    """The active incidents, and the assertions that count."""
    return active_incidents(entities) + _listed(entities, "failing", "errored", "passing")


def _incidents(entities: Sequence[Values], details: Mapping[str, Values]) -> Health:
    if not (active := active_incidents(entities)):
        return Health("INCIDENTS", Verdict.PASS)
    infos = {urn: info for urn in active if (info := details.get(urn, {}).get(INCIDENT_INFO))}
    times = {urn: info["status"]["lastUpdated"]["time"] for urn, info in infos.items()}
    found = ActiveIncidents(len(active))
    if times:
        latest = max(times, key=times.__getitem__)
        found = ActiveIncidents(len(active), latest, infos[latest].get("title"), times[latest])
    message = f"{len(active)} active incident{'s' * (len(active) > 1)}"
    return Health("INCIDENTS", Verdict.FAIL, message, ["ACTIVE_INCIDENTS"], found.last_activity_at, found)


def _assertions(entities: Sequence[Values], details: Mapping[str, Values]) -> Health | None:
    if not (counted := _listed(entities, "failing", "errored", "passing")):
        return None
    failing = failing_assertions(entities)
    message = f"{len(failing)} of {len(counted)} assertions are failing"
    return Health(
        "ASSERTIONS",
        Verdict.FAIL if failing else Verdict.PASS,
        message if failing else "All assertions are passing",
        failing or None,
        _last_run(counted, details),
        latest_assertion_status_by_type=_by_type(counted, set(failing), details),
    )


def _by_type(urns: list[str], failing: set[str], details: Mapping[str, Values]) -> list[AssertionsOfType]:
    by_type: dict[str, list[str]] = defaultdict(list)
    for urn in urns:
        if info := details.get(urn, {}).get(ASSERTION_INFO):
            by_type[info["type"]].append(urn)
    found = []
    for kind, own in sorted(by_type.items()):
        failed = failing.intersection(own)
        status, alike = (Verdict.FAIL, failed) if failed else (Verdict.PASS, set(own))
        found.append(AssertionsOfType(kind, status, len(own), len(alike), _last_run(alike, details)))
    return found


def _last_run(urns: Iterable[str], details: Mapping[str, Values]) -> int | None:
    times = (last_run_time(details.get(urn, {}).get(RUN_SUMMARY, {})) for urn in urns)
    return max((time for time in times if time is not None), default=None)


def _tests(entities: Sequence[Values]) -> Health | None:
    failing, passing = (
        {result["test"] for result in _items(entities, _TESTS, field)} for field in ("failing", "passing")
    )
    if failing:
        return Health("TESTS", Verdict.FAIL, f"{len(failing)} of {len(failing | passing)} tests failing")
    return Health("TESTS", Verdict.PASS, "All tests are passing") if passing else None


def active_incidents(entities: Sequence[Values]) -> list[str]:
    return sorted({each["urn"] for each in _items(entities, INCIDENTS_SUMMARY, ACTIVE_INCIDENTS)})


def failing_assertions(entities: Sequence[Values]) -> list[str]:
    """As in DataHub, one that could not be evaluated counts as failing."""
    return _listed(entities, "failing", "errored")


def _listed(entities: Sequence[Values], *fields: str) -> list[str]:
    summaries = [values.get(ASSERTION_HEALTH, {}) for values in entities]
    return sorted({urn for summary in summaries for field in fields for urn in summary.get(field, ())})


def _items(entities: Sequence[Values], aspect: str, field: str) -> list[Json]:
    return [item for values in entities for item in values.get(aspect, {}).get(field, ())]
