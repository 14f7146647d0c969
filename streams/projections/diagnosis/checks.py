"""Words failing assertions and open incidents as events."""

from collections.abc import Sequence

from streams.model.metamodel.schema import Json
from streams.model.queries.diagnosis import Kind
from streams.model.text import shortened
from streams.model.urns.columns import entity_of, split_column
from streams.projections.diagnosis.evidence import Event, Window
from streams.projections.health.subjects import asserted_columns
from streams.projections.health.wording import name_of

_FAILED = ("FAILURE", "ERROR")


def assertion_event(entity: str, urn: str, info: Json, runs: Sequence[Json], window: Window) -> Event:
    """Dates a failing assertion by the first of its unbroken failures. `runs` come newest first."""
    results = [(it["timestampMillis"], it["result"]["type"]) for it in runs if "result" in it]
    time = window.now
    for at, result in results:
        if result not in _FAILED:
            break
        time = at if window.is_plausible(at) else time
    columns = asserted_columns(info)
    subject = f'Assertion "{shortened(name_of(info))}"'
    verdict = "could not be evaluated" if results and results[0][1] == "ERROR" else "is failing"
    return Event(Kind.FAILING_ASSERTION, entity, time, f"{subject} {verdict}.", None, tuple(columns), urn)


def incident_event(entity: str, subject: str, urn: str, info: Json, window: Window) -> Event:
    """`subject` is what the incident names: the entity, one of its columns, or a job's flow."""
    times = (info.get("startedAt", 0), info["created"]["time"], window.now)
    column = split_column(subject)
    where = f" on column {column[1]}" if column else "" if entity_of(subject) == entity else " on its flow"
    title = f' "{shortened(info["title"])}"' if info.get("title") else ""
    message = f"{'Incident' if title else 'An incident'}{title} is open{where}."
    time = next(filter(window.is_plausible, times))
    return Event(Kind.OPEN_INCIDENT, entity, time, message, None, column[1:] if column else (), urn)


def hidden_event(kind: Kind, entity: str, time: int) -> Event:
    """Says what the entity's health says, of assertions or incidents that the caller may not read."""
    message = "An incident is open." if kind is Kind.OPEN_INCIDENT else "An assertion is failing."
    return Event(kind, entity, time, message)
