"""A run's row in a list of runs."""

from msgspec import Struct

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity
from streams.projections.search.display_names import display_name

RUN_PROPERTIES, RUN_EVENT = "dataProcessInstanceProperties", "dataProcessInstanceRunEvent"


class Run(Struct, frozen=True):
    urn: str
    name: str
    job: str | None
    outcome: str
    attempt: int | None
    started: int | None
    duration: int | None
    address: str | None


def outcome_of(event: Json) -> str:
    """A run's result, from its last event. It is STARTED until it ends, and UNKNOWN if it ends with none."""
    result: str | None = event.get("result", {}).get("type")
    return result or ("STARTED" if event.get("status") == "STARTED" else "UNKNOWN")


def run_of(model: Model, entity: Entity, job: str | None, event: Json) -> Run:
    values = entity.values()
    properties = values.get(RUN_PROPERTIES, {})
    started = properties.get("created", {}).get("time") or None
    return Run(
        entity.urn,
        display_name(model, entity.urn, values.get),
        job,
        outcome_of(event),
        event.get("attempt"),
        started,
        _duration(event, started),
        event.get("externalUrl") or properties.get("externalUrl"),
    )


def _duration(event: Json, started: int | None) -> int | None:
    if "durationMillis" in event:
        return int(event["durationMillis"])
    has_ended = event.get("status") == "COMPLETE"
    return (
        event["timestampMillis"] - started
        if has_ended and 0 < (started or 0) <= event["timestampMillis"]
        else None
    )
