"""Checks the values of structured properties on an entity against their definitions."""

import math
import re
from collections.abc import Iterator
from datetime import date

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal, propose
from streams.model.text import printable, quoted, shortened
from streams.model.urns.platforms import platform_of
from streams.model.urns.urn import parse_urn
from streams.rules.aspects.property_definitions import allowed_types, allowed_values, is_single
from streams.rules.proposals.draft import Draft

VALUES = "structuredProperties"
MAX_VALUE_BYTES = 32_766  # DataHub's limit, which is the longest term that its index holds
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_MAX_LISTED_VALUES = 20

# A property's URN, and the source that it is attributed to.
_Key = tuple[str, str]


def check_assignments(draft: Draft) -> Json | None:
    """Checks only the values that the write changes, so one that has since been forbidden blocks no other."""
    new, old = _values_by_key(draft.value), _values_by_key(draft.previous() or {"properties": []})
    changed = [key for key in new | old if new.get(key) != old.get(key)]
    definitions = {urn: draft.state.value(urn, "propertyDefinition") for urn, _ in new | old}
    for key in changed:
        if definition := definitions[key[0]]:
            for problem in _problems(draft, key[0], definition, new.get(key), old.get(key)):
                raise Refusal(Cause.BROKEN_RULE, f"properties: {quoted(key[0])} {problem}")
    # DataHub refuses a write only if none of its properties is defined.
    refusable = not any(definitions[urn] for urn, _ in new) and any(key in new for key in changed)
    for urn in dict.fromkeys(urn for urn, _ in new if not definitions[urn]):
        if refusable and draft.origin.synchronous:
            raise Refusal(Cause.BROKEN_RULE, f"properties: {quoted(urn)} has no definition")
        draft.unresolved.append(urn)
    return _with_hidden_values(draft, old.keys() - new.keys())


def removal_of_values(entity: str, property_urn: str) -> Proposal:
    """A patch that takes a property's values off an entity, whatever their source, and hidden ones too."""
    key = property_urn.replace("~", "~0").replace("/", "~1")
    return propose(entity, VALUES, [{"op": "remove", "path": f"/properties/{key}"}], ChangeType.PATCH)


def _with_hidden_values(draft: Draft, dropped: set[_Key]) -> Json | None:
    """Keeps a soft-deleted property's values, which a client that writes back what it read cannot send."""
    if not dropped or draft.patched:
        return None
    hidden = {key for key in dropped if draft.state.is_removed(key[0])}
    kept = [each for each in (draft.previous() or {})["properties"] if _key(each) in hidden]
    return draft.value | {"properties": [*draft.value["properties"], *kept]} if kept else None


def _key(assignment: Json) -> _Key:
    return assignment["propertyUrn"], assignment.get("attribution", {}).get("source", "")


def _values_by_key(aspect: Json) -> dict[_Key, list[Json]]:
    values: dict[_Key, list[Json]] = {}
    for assignment in aspect["properties"]:
        if (key := _key(assignment)) in values:
            raise Refusal(Cause.BROKEN_RULE, f"properties: {quoted(key[0])} is listed twice")
        values[key] = assignment["values"]
    return values


def _problems(
    draft: Draft, urn: str, definition: Json, values: list[Json] | None, previous: list[Json] | None
) -> Iterator[str]:
    if draft.state.is_removed(urn):
        if values is not None:
            yield "must be restored first: Cannot apply a soft deleted Structured Property value"
        return
    if previous is not None and definition.get("immutable"):
        yield "is immutable: its value can be neither changed nor removed"
    if values is None:
        return
    if len(values) > 1 and is_single(definition):
        yield f"takes one value, not {len(values)}"
    platforms = definition.get("allowedPlatforms")
    if platforms and (platform := platform_of(draft.urn)) and platform not in platforms:
        yield f"is not allowed on the platform {quoted(platform)}"
    allowed = allowed_values(definition)
    for value in (value for wrapped in values for value in wrapped.values()):
        if expected := _unmet_type(definition, value):
            yield f"takes {expected}, not {quoted(value)}"
        if allowed and value not in allowed and _as_number(value) not in allowed:
            yield f"has a list of allowed values, and {_not_among(value, allowed)}"


def _not_among(value: str | float, allowed: set[str | float]) -> str:
    """Words the fault as DataHub does, because programs look for those words."""
    listed = sorted(map(_wrapped, allowed))
    more = ", …" if len(listed) > _MAX_LISTED_VALUES else ""
    return f"value: {_wrapped(value)} should be one of [{', '.join(listed[:_MAX_LISTED_VALUES])}{more}]"


def _wrapped(value: str | float) -> str:
    return f"{{string={printable(shortened(value))}}}" if isinstance(value, str) else f"{{double={value}}}"


def _unmet_type(definition: Json, value: str | float) -> str | None:
    """Describes the type that the value should have had. None if it has it."""
    value_type = _short_name(definition["valueType"])
    if value_type == "number":
        return "a number" if _as_number(value) is None else None
    if not isinstance(value, str) or len(value.encode()) > MAX_VALUE_BYTES:
        return f"a string of at most {MAX_VALUE_BYTES} bytes"
    if value_type == "date" and not _is_date(value):
        return "a date as YYYY-MM-DD"
    if value_type == "urn":
        types = [_short_name(urn) for urn in allowed_types(definition)]
        if not _is_urn_of(value, types):
            return f"the URN of a {' or '.join(types)}" if types else "a URN"
    return None


def _short_name(type_urn: str) -> str:
    return type_urn.rpartition(":")[2].removeprefix("datahub.")


def _as_number(value: str | float) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _is_date(text: str) -> bool:
    try:
        return bool(_DATE.fullmatch(text) and date.fromisoformat(text))
    except ValueError:
        return False


def _is_urn_of(text: str, entity_types: list[str]) -> bool:
    try:
        entity_type = parse_urn(text).type
    except Refusal:
        return False
    return not entity_types or entity_type.lower() in map(str.lower, entity_types)
