"""Takes typed fields out of a JSON envelope, with a refusal that names the wrong field."""

from typing import Any, TypeVar, cast

import orjson

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_NESTING_DEPTH
from streams.model.metamodel.schema import Json
from streams.model.text import printable, quoted, shortened

T = TypeVar("T")

# A path may hold a name that the sender chose.
_MAX_PATH_LENGTH = 300
_DESCRIPTIONS: dict[type, str] = {str: "a string", int: "a whole number", dict: "an object", list: "an array"}


def expect(kind: type[T], value: object, path: str) -> T:
    if type(value) is kind:
        return value
    if kind is int and isinstance(value, float) and value.is_integer():
        return cast(T, int(value))
    if value is None:
        raise invalid(path, "this required field is missing")
    raise invalid(path, f"expected {_DESCRIPTIONS[kind]}, not {quoted(value)}")


def optional(kind: type[T], value: object, path: str) -> T | None:
    return None if value is None else expect(kind, value, path)


def text_map(value: object, path: str) -> dict[str, str]:
    entries: Json = expect(dict, value, path)
    for key, item in entries.items():
        if type(item) is not str:
            raise invalid(f"{path}[{quoted(key)}]", f"expected a string, not {quoted(item)}")
    return entries


def invalid(path: str, problem: str) -> Refusal:
    return Refusal(Cause.INVALID_PROPOSAL, f"{printable(shortened(path, _MAX_PATH_LENGTH))}: {problem}")


def too_deep() -> Refusal:
    return Refusal(Cause.OVER_LIMIT, f"nested too deeply; the limit is {MAX_NESTING_DEPTH} levels")


def payload_of(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError as error:
        if "Recursion" in str(error):
            raise too_deep() from None
        raise Refusal(Cause.INVALID_ASPECT, f"aspect: cannot be written as JSON: {error}") from None
