"""Differs for what an entity has one of: its existence, description, version and flags, and for its runs."""

from collections.abc import Iterator

from streams.model.metamodel.schema import Json
from streams.model.urns.urn import COLUMN_PREFIX, parse_urn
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


def description_in(field: str) -> Differ:
    def differ(urn: str, before: Json, after: Json) -> Iterator[Event]:
        old, new = before.get(field, ""), after.get(field, "")
        if old != new:
            operation = operation_between(old, new)
            sentence = f"The description was {PAST_TENSE[operation]}."
            parameters = _present(description=new or old, previousDescription=old if old and new else None)
            # Only a business attribute has a path.
            path = (after or before).get("fieldPath")
            yield Event(urn, Category.DOCUMENTATION, operation, sentence, path, parameters)

    return differ


def document(urn: str, before: Json, after: Json) -> Iterator[Event]:
    """Compares a document's title, text, parent and state. A new or a deleted document gives no event."""
    if not before or not after:
        return
    new_parts = _document_parts(after)
    for (category, name), old in _document_parts(before).items():
        if old != (new := new_parts[category, name]):
            parameters = _present(**{f"old{name}": old, f"new{name}": new})
            sentence = f"The document's {name.lower()} was changed."
            yield Event(urn, category, "MODIFY", sentence, None, parameters)


def _document_parts(info: Json) -> dict[tuple[Category, str], str | None]:
    return {
        (Category.DOCUMENTATION, "Title"): info.get("title", ""),
        (Category.DOCUMENTATION, "Content"): info["contents"]["text"],
        (Category.PARENT, "Parent"): info.get("parentDocument", {}).get("document"),
        (Category.LIFECYCLE, "State"): info["status"]["state"],
    }


def version(urn: str, before: Json, after: Json) -> Iterator[Event]:
    old, new = (each.get("version", {}).get("versionTag") for each in (before, after))
    if (before.get("versionSet"), old) == (after.get("versionSet"), new):
        return
    operation, value = operation_between(before, after), after or before
    parameters = _present(
        versionTag=new if after else old,
        previousVersionTag=old if after else None,
        versionSetUrn=value["versionSet"],
        comment=value.get("comment") or None,
        isLatest="true" if value.get("isLatest") else "false",
    )
    sentence = f"Version {parameters.get('versionTag', value['sortId'])} was {PAST_TENSE[operation]}."
    level = Level.PATCH if operation == "MODIFY" else Level.MINOR
    yield Event(urn, Category.VERSIONING, operation, sentence, None, parameters, level)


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
