"""Extracts from an aspect's value the fields, names and texts that it adds to a search document."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import orjson
from msgspec import Struct

from streams.model.metamodel.annotations import EACH
from streams.model.metamodel.registry import AspectSpec
from streams.model.metamodel.schema import Json
from streams.model.urns.columns import column_name
from streams.projections.search.fields import PROPERTIES, Kind, SearchField, Shape, Tier, search_fields

# At four bytes a character, this stays under the engines' limit of 32,766 bytes for a term.
MAX_VALUE_LENGTH = 8_000
PATH_SEPARATOR = "␟"
CREATED = Kind.NUMBER.of("systemCreated")

_LONG_TEXT = 1_000
_INLINE_DATA = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")


class Extracted(Struct, frozen=True, gc=False):
    """What one value of an aspect adds to a document. It is cached, so documents must not change it."""

    value: Json  # the aspect itself
    fields: Json
    # The fields that are counts, which add up where aspects share one.
    counts: frozenset[str]
    # The fields that hold the time of the aspect's change.
    times: list[str]
    names: list[str]
    texts: list[str]


class FieldExtractor:
    """Extracts an aspect's search fields. Their paths form a tree, so an absent branch is skipped whole."""

    def __init__(self, aspect: AspectSpec) -> None:
        self._aspect = aspect
        self._counts = frozenset(
            Kind.NUMBER.of(it.count_name) for it in search_fields(aspect) if it.count_name
        )
        self._root = _Step()
        for field in search_fields(aspect):
            step = self._root
            for name in field.path:
                step = step.below.setdefault(name, _Step())
            step.fields.append(_Field(field))

    def extract(self, json: str | bytes) -> Extracted:
        value = orjson.loads(json)
        found = Extracted(value, {}, self._counts, [CREATED] if self._aspect.is_key else [], [], [])
        self._root.extract([value], found)
        if self._aspect.name == PROPERTIES:
            found.fields["properties"] = list(map(_as_property, value["properties"]))
        return found


def field_value(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else list(dict.fromkeys(values))


class _Step:
    def __init__(self) -> None:
        self.below: dict[str, _Step] = {}
        self.fields: list[_Field] = []

    def extract(self, parents: list[Any], found: Extracted) -> None:
        for name, step in self.below.items():
            if name == EACH:
                values = [item for each in parents for item in _items(each) if item is not None]
            elif len(parents) > 1:
                values = [item for each in parents if (item := each.get(name)) is not None]
            elif (only := parents[0].get(name)) is not None:  # the usual case, and twice as quick
                values = [only]
            else:
                continue
            for field in step.fields if values else ():
                field.add(values, found)
            if values and step.below:
                step.extract(values, found)


class _Field:
    def __init__(self, field: SearchField) -> None:
        self._name = field.indexed_as
        self._count_name = field.count_name and Kind.NUMBER.of(field.count_name)
        self._time_name = field.modified_name and Kind.NUMBER.of(field.modified_name)
        self._as_strings = _AS_STRINGS.get(field.shape)  # None for a number
        self._is_text, self._is_name = field.tier is Tier.WORDS, field.tier is Tier.NAMES

    def add(self, values: list[Any], found: Extracted) -> None:
        fields = found.fields
        if self._count_name:
            count = len(values) if self._as_strings else values[0]
            fields[self._count_name] = fields.get(self._count_name, 0) + count
        if self._time_name:
            found.times.append(self._time_name)
        if self._as_strings is None:
            fields.setdefault(self._name, field_value(values))
        elif strings := self._as_strings(values):
            whole, kept = _shortened(strings) if len("".join(strings)) > _LONG_TEXT else (strings, strings)
            fields[self._name] = field_value(kept)
            if self._is_text:
                found.texts.extend(whole)
            elif self._is_name:
                found.names.extend(kept)


def _items(collection: list[Any] | Json) -> Iterable[Any]:
    return collection.values() if isinstance(collection, dict) else collection


def _shortened(values: list[str]) -> tuple[list[str], list[str]]:
    """The values without their inline images, and the same values cut to the length of a term."""
    whole = [_INLINE_DATA.sub("", value) if ";base64," in value else value for value in values]
    return whole, [value[:MAX_VALUE_LENGTH] for value in whole]


def _as_pairs(values: list[Any]) -> list[str]:
    return [
        f"{key}={item if isinstance(item, str) else orjson.dumps(item).decode()}"
        for each in values
        for key, value in each.items()
        for item in (value if isinstance(value, list) else (value,))
    ]


_AS_STRINGS: dict[Shape, Callable[[list[Any]], list[str]]] = {
    **dict.fromkeys((Shape.STRING, Shape.URN), lambda values: list(filter(None, values))),
    # Most paths are plain, and are spared the call.
    Shape.COLUMN: lambda paths: [column_name(each) if each[0] == "[" else each for each in paths if each],
    Shape.BOOLEAN: lambda values: ["true" if each else "false" for each in values],
    Shape.PATH: lambda values: [PATH_SEPARATOR + PATH_SEPARATOR.join(values)],
    Shape.MAP: _as_pairs,
}


def _as_property(assignment: Json) -> Json:
    """A structured property as a nested document. Its name is a value, so any number fit one mapping."""
    values = assignment["values"]
    return {
        "key": assignment["propertyUrn"].split(":", 3)[-1][:MAX_VALUE_LENGTH],
        "text": [value["string"][:MAX_VALUE_LENGTH] for value in values if "string" in value],
        "number": [value["double"] for value in values if "double" in value],
    }
