"""Checks an aspect's JSON against its schema, and gives it one canonical form."""

from typing import Any

import orjson
from msgspec import Struct

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_NESTING_DEPTH
from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import (
    Array,
    Enum,
    Json,
    Map,
    Primitive,
    Record,
    Type,
    Union,
    payload_name,
)
from streams.model.text import printable, quoted, shortened
from streams.model.urns.identity import UrnRule, check_mention
from streams.model.validation.counts import check_values
from streams.model.validation.fast_validator import compile_fast_validator
from streams.model.validation.special_strings import TextOrWrapped, UrnString, marked_schema

_LONG_RANGE = range(-(2**63), 2**63)
_TOO_DEEP = f"nested too deeply; the limit is {MAX_NESTING_DEPTH} levels"


class Checked(Struct, frozen=True, gc=False):
    """A valid value: nulls are left out, and fields that the schema lacks are kept and counted."""

    value: Json
    unknown_fields: int


def parse_payload(payload: bytes, cause: Cause = Cause.INVALID_ASPECT) -> Any:
    check_values(payload, "aspect: it")
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise Refusal(Cause.OVER_LIMIT, f"aspect: {_TOO_DEEP}") from None
        raise Refusal(cause, f"aspect: not valid JSON: {printable(str(error))}") from None


def validate(model: Model, aspect: AspectSpec, value: Any) -> Checked:
    """Checks a value against its aspect's schema. A `Refusal` begins with the first wrong field's path."""
    if compile_fast_validator(model, aspect)(value):
        return Checked(value, 0)
    return validate_carefully(model, aspect, value)


def validate_carefully(model: Model, aspect: AspectSpec, value: object) -> Checked:
    """Validates a value without the fast validator: it finds the fault, or makes the value canonical."""
    checker = _Checker(model)
    try:
        return Checked(checker.check(marked_schema(model, aspect), value, 0), checker.unknown_fields)
    except _Fault as fault:
        raise Refusal(fault.cause, f"{fault.path() or 'aspect'}: {fault.problem}") from None


def canonical_json(value: Json) -> bytes:
    """Serialises a value compactly and with sorted keys, so that equal values are equal bytes."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError as error:
        raise Refusal(Cause.INVALID_ASPECT, f"aspect: cannot be written as JSON: {error}") from None


class _Fault(Exception):
    def __init__(self, problem: str, cause: Cause = Cause.INVALID_ASPECT, *steps: str | int) -> None:
        self.problem = problem
        self.cause = cause
        self.steps = list(steps)  # innermost first

    def path(self) -> str:
        shown = (
            f".{shortened(str(step))}" if str(step).isidentifier() else f"[{quoted(step)}]"
            for step in reversed(self.steps)
        )
        return "".join(shown).removeprefix(".")


class _Checker:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.unknown_fields = 0

    def check(self, schema: Type | None, value: Any, depth: int) -> Any:
        if depth >= MAX_NESTING_DEPTH and isinstance(value, dict | list):
            raise _Fault(_TOO_DEEP, Cause.OVER_LIMIT)
        match schema:
            case UrnString():
                return self._urn(schema.rule, _expect(str, "a URN", value))
            case TextOrWrapped():
                is_wrapped = isinstance(value, dict) and value.keys() == {"string"}
                _expect(str, "a string", value["string"] if is_wrapped else value)
            case Primitive():
                return _primitive(schema.name, value)
            case Record():
                return self._record(schema, _expect(dict, "an object", value), depth)
            case Array():
                items = enumerate(_expect(list, "an array", value))
                return [self._below(index, schema.items, item, depth) for index, item in items]
            case Map():
                entries = _expect(dict, "an object", value).items()
                return {key: self._below(key, schema.values, item, depth) for key, item in entries}
            case Union():
                return self._union(schema, value, depth)
            case Enum():
                if value not in schema.symbols:
                    raise _Fault(f"{quoted(value)} is not one of {', '.join(schema.symbols)}")
            case None if isinstance(value, dict | list):
                for item in value.values() if isinstance(value, dict) else value:
                    self.check(None, item, depth + 1)
        return value

    def _below(self, step: str | int, schema: Type | None, value: Any, depth: int) -> Any:
        try:
            return self.check(schema, value, depth + 1)
        except _Fault as fault:
            fault.steps.append(step)
            raise

    def _record(self, schema: Record, value: Json, depth: int) -> Json:
        present = {name: item for name, item in value.items() if item is not None}
        for name, field in schema.fields.items():
            if field.required and name not in present:
                raise _Fault("this required field is missing", Cause.INVALID_ASPECT, name)
        types = {name: schema.fields[name].type for name in present if name in schema.fields}
        self.unknown_fields += len(present) - len(types)
        return {name: self._below(name, types.get(name), item, depth) for name, item in present.items()}

    def _union(self, schema: Union, value: Any, depth: int) -> Json:
        if isinstance(value, dict) and len(value) == 1:
            ((written, item),) = value.items()
            key = payload_name(written)
            if key in schema.members:
                return {key: self._below(key, schema.members[key], item, depth)}
            raise _Fault(f"{quoted(written)} is not one of {', '.join(schema.members)}")
        raise _Fault(
            f"expected an object with one key out of {', '.join(schema.members)}, not {quoted(value)}"
        )

    def _urn(self, rule: UrnRule, text: str) -> str:
        try:
            check_mention(self._model, text, rule)
        except Refusal as refusal:
            raise _Fault(refusal.reason, refusal.cause) from None
        return text


def _primitive(name: str, value: Any) -> Any:
    if name in ("string", "bytes"):
        return _expect(str, "a string", value)
    if name == "boolean":
        return _expect(bool, "true or false", value)
    if type(value) not in (int, float) or value != value:
        raise _Fault(f"expected a number, not {quoted(value)}")
    if name in ("float", "double"):
        return value
    if not _LONG_RANGE.start <= value < _LONG_RANGE.stop:
        raise _Fault(f"{quoted(value)} does not fit in 64 bits")
    return int(value)


def _expect(expected: type, description: str, value: Any) -> Any:
    if not isinstance(value, expected):
        raise _Fault(f"expected {description}, not {quoted(value)}")
    return value
