"""An entity's health, assertions, incidents and contract, and an assertion's runs."""

from collections import Counter

import msgspec

from streams.api.graphql.derived.points import ARGUMENTS, points
from streams.api.graphql.engine.fields import Table, having
from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node
from streams.api.graphql.resolvers.entity_departures import INCIDENT_PRIORITIES
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.timeseries import CalendarUnit, Grouping
from streams.projections.health.health import Health
from streams.projections.health.subjects import ASSERTION_INFO, CONTRACT, INCIDENT_INFO, asserted_entity
from streams.projections.health.summaries import ASSERTION_HEALTH, INCIDENTS_SUMMARY, RUN_EVENT
from streams.projections.timeseries.periods import Periods
from streams.service.read.health import About

# Only these fields need the assertions and the incidents themselves.
_DETAILS = frozenset({"reportedAt", "activeIncidentHealthDetails", "latestAssertionStatusByType"})


def _health(node: Node) -> list[Json] | None:
    detailed = not _DETAILS.isdisjoint(node.request.field_names)

    def load(urns: list[str]) -> dict[str, list[Health]]:
        groups = {urn: [it.urn for it in group] for urn, group in node.request.groups(urns).items()}
        return node.services.health_of(urns, detailed, groups)

    found = node.read(("health", node.request.separate_siblings), load)
    return None if found is None else list(msgspec.to_builtins(found))


def _about(node: Node, aspect: str, removed_too: bool = False) -> list[About]:
    found = node.read(("about", aspect), lambda urns: node.services.entities_about(urns, aspect))
    return [each for each in found or () if removed_too or not each.removed]


def _about_group(node: Node, aspect: str, removed_too: bool = False) -> list[About]:
    found = {each.urn: each for member in node.group() for each in _about(member, aspect, removed_too)}
    return [found[urn] for urn in sorted(found)]


def _page(found: list[About], name: str, given: Json, default_count: int) -> Json:
    start, count = page_of(given, default_count)
    urns = [each.urn for each in found[start : start + count]]
    return {"start": start, "count": len(urns), "total": len(found), name: urns}


def _assertions(node: Node, given: Json) -> Json:
    found = _about_group(node, ASSERTION_INFO, given.get("includeSoftDeleted", False))
    return _page(found, "assertions", given, 200)


def _incidents(node: Node, given: Json) -> Json:
    found = [each for each in _about_group(node, INCIDENT_INFO) if _meets(each.value, given)]
    return _page(sorted(found, key=lambda each: -each.value["created"]["time"]), "incidents", given, 20)


def _meets(info: Json, given: Json) -> bool:
    actors = {each["actor"] for each in info.get("assignees", ())}
    return (
        all(info["status"].get(name) == given[name] for name in ("state", "stage") if name in given)
        and ("priority" not in given or info.get("priority") == INCIDENT_PRIORITIES.index(given["priority"]))
        and not (given.get("assigneeUrns") and actors.isdisjoint(given["assigneeUrns"]))
    )


def _run_events(node: Node, given: Json) -> Json:
    """`status` rules out no run: COMPLETE is the only one that there is."""
    runs = points(RUN_EVENT, node, given)
    results = Counter(run.get("result", {}).get("type") for run in runs)
    counts = {"failed": results["FAILURE"], "succeeded": results["SUCCESS"], "errored": results["ERROR"]}
    return counts | {"total": len(runs), "runEvents": runs}


def _duration(window: Json) -> int | None:
    """The length of a partition's window, in ms. Months are counted from the one in which it starts."""
    unit = CalendarUnit(window["length"]["unit"])
    periods = Periods(Grouping("startTimeMillis"), unit)
    try:
        first = periods.number_of(window["startTimeMillis"])
        return periods.start_of(first + window["length"].get("multiple", 1)) - periods.start_of(first)
    except (BadRequest, OverflowError, ValueError):  # it lies beyond the calendar, as a time in µs does
        return None


FIELDS: Table = {
    having(INCIDENTS_SUMMARY): {
        '"Null for an entity that does not exist." health: [Health]': _health,
        '"Newest first." incidents(state: IncidentState, stage: IncidentStage, priority: IncidentPriority, '
        "assigneeUrns: [String!], start: Int, count: Int): EntityIncidentsResult": _incidents,
    },
    having(ASSERTION_HEALTH): {
        "assertions(start: Int, count: Int, includeSoftDeleted: Boolean): EntityAssertionsResult": _assertions
    },
    "Dataset": {"contract: DataContract": lambda node: next((it.urn for it in _about(node, CONTRACT)), None)},
    "Assertion": {
        f"runEvents(status: AssertionRunStatus, {ARGUMENTS[1:-1]}): AssertionRunEventsResult": _run_events
    },
    "TimeWindow": {"durationMillis: Long": _duration},
    "AssertionInfo": dict.fromkeys(
        ("entityUrn", "entity"), lambda info: info.get("entityUrn") or asserted_entity(info)
    ),
}
