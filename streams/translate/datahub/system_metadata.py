"""A proposal's systemMetadata, checked so that it can always be sent as Avro."""

from typing import Any

import orjson

from streams.model.metamodel.schema import Json, Primitive
from streams.model.text import quoted
from streams.model.validation.counts import check_values
from streams.translate.datahub.avro_values import payload_value
from streams.translate.datahub.fields import expect, invalid, text_map

_TEXTS = frozenset({"runId", "lastRunId", "pipelineName", "registryName", "registryVersion", "version"})
_NUMBERS = frozenset({"lastObserved", "schemaVersion"})
_STAMPS = frozenset({"aspectCreated", "aspectModified"})
_STRING, _LONG = Primitive("string"), Primitive("long")


def system_metadata_of(value: object) -> Json | None:
    """Reads it from JSON, from `datahub put`'s JSON text or from fastavro. Unknown fields are dropped."""
    if isinstance(value, str):
        value = _parsed(value)
    if value is None:
        return None
    checked: Json = {}
    for name, item in _object(value, "systemMetadata").items():
        if item is None:
            continue
        if name in _TEXTS:
            checked[name] = item if type(item) is str else _text(item, f"systemMetadata.{name}")
        elif name in _NUMBERS:
            checked[name] = _number(item, f"systemMetadata.{name}")
        elif name in _STAMPS:
            checked[name] = _stamp(item, f"systemMetadata.{name}")
        elif name == "properties":
            checked[name] = text_map(item, "systemMetadata.properties")
    return checked


def _parsed(text: str) -> object:
    check_values(text, "systemMetadata: it")
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        raise invalid("systemMetadata", f"expected an object, not {quoted(text)}") from None


def _object(value: object, path: str) -> Json:
    return expect(dict, value[1] if isinstance(value, tuple) else value, path)


def _text(value: object, path: str) -> str:
    return expect(str, payload_value(_STRING, value), path)


def _number(value: Any, path: str) -> int:
    if type(value) is not int:
        value = expect(int, payload_value(_LONG, value), path)
    if not -(2**63) <= value < 2**63:
        raise invalid(path, "this number does not fit in 64 bits")
    return int(value)


def _stamp(value: object, path: str) -> Json:
    stamp = _object(value, path)
    given = [name for name in ("impersonator", "message") if stamp.get(name) is not None]
    texts = {name: _text(stamp.get(name), f"{path}.{name}") for name in ("actor", *given)}
    return {"time": _number(stamp.get("time"), f"{path}.time"), **texts}
