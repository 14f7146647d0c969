"""Checks URNs against the model, and converts between a URN and its key aspect."""

import re
from dataclasses import dataclass
from functools import lru_cache

from streams.errors import Cause, Refusal
from streams.model import limits
from streams.model.metamodel.registry import EntitySpec, Model
from streams.model.metamodel.schema import Enum, Field, Json
from streams.model.text import quoted
from streams.model.urns.urn import Urn, invalid_urn, make_urn, parse_urn

_FORBIDDEN = re.compile("[\0␟\ud800-\udfff]")
_COUNTED_ONCE = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-*_ "


@dataclass(frozen=True)
class UrnRule:
    """The constraints that a field puts on the URN in it."""

    entity_types: tuple[str, ...] = ()  # empty allows any
    typed: bool = False  # a class such as DatasetUrn also checks the parts of the key


@lru_cache(maxsize=8192)
def identify(model: Model, text: str) -> tuple[str, EntitySpec]:
    """The URN as it is stored, and its entity type. Raises `Refusal` unless it can name an entity."""
    _check_length(text)
    if forbidden := _FORBIDDEN.search(text):
        raise invalid_urn(text, f"it holds the character U+{ord(forbidden[0]):04X}")
    if text[:1] <= " " or text[-1] <= " ":
        raise invalid_urn(text, "it is empty, or begins or ends with white space")
    urn = parse_urn(text)
    entity = _entity_of(model, text, urn)
    _check_parts(model, text, urn, entity)
    if len(urn.parts) == 1 and text.endswith(f":({urn.parts[0]})") and text != str(urn):
        return identify(model, str(urn))
    return text, entity


def can_have(model: Model, urn: str, aspect: str) -> bool:
    """Whether an entity can have this very URN and the aspect. A payload may mention one that none can."""
    try:
        stored, entity = identify(model, urn)
    except Refusal:
        return False
    return stored == urn and aspect in entity.aspects


def check_mention(model: Model, text: str, rule: UrnRule) -> None:
    """Checks a URN inside a payload. Whether its entity exists is not asked."""
    if len(text) > limits.MAX_MENTIONED_URN_LENGTH:
        raise _too_long(text, len(text), limits.MAX_MENTIONED_URN_LENGTH, "characters")
    urn = parse_urn(text)
    entity = _entity_of(model, text, urn)
    if rule.entity_types and urn.type not in rule.entity_types:
        raise Refusal(Cause.INVALID_URN, f"{quoted(text)} is not a URN of a {' or '.join(rule.entity_types)}")
    if rule.typed:
        _check_typed(model, text, urn, entity)


def key_of(urn: str, entity: EntitySpec) -> Json:
    return dict(zip(entity.key.record.fields, parse_urn(urn).parts, strict=True))


def urn_of(key: Json, entity: EntitySpec) -> str:
    return make_urn(entity.name, *(str(key.get(name, "")) for name in entity.key.record.fields))


def urn_rule(model: Model, field: Field, relationship: Json | None) -> UrnRule | None:
    """The rule for a field's URNs, or None if it holds none."""
    urn_class = field.props.get("Urn")
    if not isinstance(urn_class, str):
        return None if relationship is None else UrnRule(tuple(relationship.get("entityTypes", ())))
    if named := model.find_entity(urn_class.removesuffix("Urn")):
        return UrnRule((named.name,), typed=True)
    allowed = field.props.get("UrnValidation") or relationship or {}
    return UrnRule(tuple(allowed.get("entityTypes", ())))


def _check_length(text: str) -> None:
    encoded = text.encode(errors="replace")
    if text.startswith("urn:li:schemaField:"):
        if len(encoded) > limits.MAX_COLUMN_URN_BYTES:
            raise _too_long(text, len(encoded), limits.MAX_COLUMN_URN_BYTES, "bytes")
        return
    length = len(encoded) + 2 * len(encoded.translate(None, _COUNTED_ONCE))
    if length > limits.MAX_ENCODED_URN_LENGTH:
        raise _too_long(text, length, limits.MAX_ENCODED_URN_LENGTH, "characters once URL-encoded")


def _too_long(text: str, length: int, limit: int, unit: str) -> Refusal:
    return Refusal(Cause.OVER_LIMIT, f"the URN {quoted(text)} has {length} {unit}; the limit is {limit}")


def _entity_of(model: Model, text: str, urn: Urn) -> EntitySpec:
    entity = model.find_entity(urn.type)
    if entity is None:
        raise invalid_urn(text, f"{quoted(urn.type)} is not an entity type")
    fields = entity.key.record.fields
    if len(urn.parts) != len(fields):
        raise invalid_urn(
            text, f"its key has {len(urn.parts)} parts, and a {entity.name} has ({','.join(fields)})"
        )
    return entity


def _check_parts(model: Model, text: str, urn: Urn, entity: EntitySpec) -> None:
    for field, part in zip(entity.key.record.fields.values(), urn.parts, strict=True):
        is_constrained = "Urn" in field.props or isinstance(field.type, Enum)
        if is_constrained and (fault := _fault_in_part(model, field, part)):
            raise invalid_urn(text, fault)


@lru_cache(maxsize=256)  # platforms, environments and flows repeat
def _fault_in_part(model: Model, field: Field, part: str) -> str | None:
    if isinstance(field.type, Enum) and part not in field.type.symbols:
        return f"{field.name} {quoted(part)} is not one of {', '.join(field.type.symbols)}"
    if rule := urn_rule(model, field, field.props.get("Relationship")):
        try:
            check_mention(model, part, rule)
        except Refusal as refusal:
            return f"{field.name}: {refusal.reason}"
    return None


def _check_typed(model: Model, text: str, urn: Urn, entity: EntitySpec) -> None:
    if urn.namespace != "li":
        raise invalid_urn(text, "its namespace must be li")
    if entity.name == "dataset":
        if not urn.parts[0].startswith("urn:li:dataPlatform:"):
            raise invalid_urn(text, "its platform must be a dataPlatform URN")
        # DataHub's class for a mentioned dataset reads the environment in any letter case.
        urn = urn._replace(parts=(*urn.parts[:2], urn.parts[2].upper()))
    _check_parts(model, text, urn, entity)
