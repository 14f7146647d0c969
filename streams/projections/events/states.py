"""Differs for what an entity has one of: its existence, description and flags, and for its runs."""

from collections.abc import Callable, Iterator

from streams.model.schema import Json
from streams.model.urn import COLUMN_PREFIX, parse_urn
from streams.projections.events.records import PAST_TENSE, Category, Differ, Event, Level, operation_between


def existence(urn: str, before: Json, after: Json) -> Iterator[Event]:
    # A column comes and goes with its schema, which has events of its own.
    if bool(before) == bool(after) or urn.startswith(COLUMN_PREFIX):
        return
    if after:
        yield Event(urn, Category.LIFECYCLE, "CREATE", "The entity was created.")
    else:
        yield Event(urn, Category.LIFECYCLE, "HARD_DELETE", "The entity was erased.", level=Level.MAJOR)


def status(urn: str, before: Json, after: Json) -> Iterator[Event]:
    if after.get("removed") and not before.get("removed"):
        yield Event(urn, Category.LIFECYCLE, "SOFT_DELETE", "The entity was soft-deleted.")
    elif before.get("removed") and not after.get("removed"):
        yield Event(urn, Category.LIFECYCLE, "REINSTATE", "The entity was reinstated.")


def deprecation(urn: str, before: Json, after: Json) -> Iterator[Event]:
    if after.get("deprecated") and not before.get("deprecated"):
        parameters = _present(
            status="DEPRECATED", note=after["note"], timestamp=after.get("decommissionTime")
        )
        yield Event(urn, Category.DEPRECATION, "MODIFY", "The entity was deprecated.", None, parameters)
    elif before.get("deprecated") and not after.get("deprecated"):
        description = "The entity is no longer deprecated."
        yield Event(urn, Category.DEPRECATION, "MODIFY", description, None, {"status": "ACTIVE"})


def description_in(read: Callable[[Json], str | None]) -> Differ:
    def differ(urn: str, before: Json, after: Json) -> Iterator[Event]:
        old, new = read(before) or "", read(after) or ""
        if old != new:
            operation = operation_between(old, new)
            sentence = f"The description was {PAST_TENSE[operation]}."
            yield Event(urn, Category.DOCUMENTATION, operation, sentence, None, {"description": new or old})

    return differ


documentation = description_in(
    lambda value: "\n\n".join(each["documentation"] for each in value.get("documentations", ()))
)
document_text = description_in(lambda value: value.get("contents", {}).get("text"))


def document_state(urn: str, before: Json, after: Json) -> Iterator[Event]:
    if before and after and (old := before["status"]["state"]) != (new := after["status"]["state"]):
        parameters = {"oldState": old, "newState": new}
        yield Event(
            urn, Category.LIFECYCLE, "MODIFY", f"The document is now {new.lower()}.", None, parameters
        )


def assertion_run(urn: str, _: Json, point: Json) -> Iterator[Event]:
    if point.get("status") == "COMPLETE":
        parameters = _present(
            runId=point["runId"],
            asserteeUrn=point["asserteeUrn"],
            runResult=point["status"],
            assertionResult=point.get("result", {}).get("type"),
        )
        yield Event(urn, Category.RUN, "COMPLETED", "The assertion ran.", None, parameters)


def process_run(urn: str, _: Json, point: Json) -> Iterator[Event]:
    if point:
        operation = "STARTED" if point["status"] == "STARTED" else "COMPLETED"
        parameters = _present(attempt=point.get("attempt"), runResult=point.get("result", {}).get("type"))
        yield Event(urn, Category.RUN, operation, f"The run {operation.lower()}.", None, parameters)


def run_parents(relationships: Json) -> Json:
    """The parameters of a run's events that come from its dataProcessInstanceRelationships."""
    template = relationships.get("parentTemplate")
    kind = parse_urn(template).type if template else None
    return _present(
        parentInstanceUrn=relationships.get("parentInstance"),
        dataJobUrn=template if kind == "dataJob" else None,
        dataFlowUrn=template if kind == "dataFlow" else None,
    )


def _present(**parameters: object) -> Json:
    return {name: value for name, value in parameters.items() if value is not None}
