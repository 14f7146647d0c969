"""What one value of an aspect gives to a search document. Its reader is generated from its schema."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import orjson
from msgspec import Struct

from streams.model.codegen import FunctionSource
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


class Share(Struct, frozen=True, gc=False):
    """Documents have these in common, so none is changed."""

    value: Json  # the aspect itself
    fields: Json
    # The fields that are counts, which add up where aspects share one.
    counts: frozenset[str]
    # The fields that hold the time of the aspect's change.
    times: list[str]
    names: list[str]
    texts: list[str]


def share_reader(aspect: AspectSpec) -> Callable[[str | bytes], Share]:
    source = _ReaderSource("json")
    source.line("value = loads(json)")
    source.line(f"fields, times, names, texts = {{}}, {[CREATED] if aspect.is_key else []!r}, [], []")
    source.within_one(_tree_of(aspect), "value")
    if aspect.name == PROPERTIES:
        source.line("fields['properties'] = list(map(as_property, value['properties']))")
    source.line("return Share(value, fields, counts, times, names, texts)")
    counts = frozenset(Kind.NUMBER.of(it.count_name) for it in search_fields(aspect) if it.count_name)
    return source.build(
        Share=Share,
        counts=counts,
        loads=orjson.loads,
        items=_items,
        column_name=column_name,
        as_pairs=_as_pairs,
        as_property=_as_property,
        shortened=_shortened,
        field_value=field_value,
    )


def field_value(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else list(dict.fromkeys(values))


@dataclass
class _Step:
    """A node in the tree of an aspect's annotated paths. An absent branch is skipped whole."""

    below: dict[str, "_Step"] = field(default_factory=dict)
    leaves: list[SearchField] = field(default_factory=list)


def _tree_of(aspect: AspectSpec) -> _Step:
    root = _Step()
    for declared in search_fields(aspect):
        step = root
        for name in declared.path:
            step = step.below.setdefault(name, _Step())
        step.leaves.append(declared)
    return root


_AS_STRINGS = {
    **dict.fromkeys((Shape.STRING, Shape.URN), "list(filter(None, {}))"),
    # Most paths are plain, and are spared the call.
    Shape.COLUMN: "[column_name(each) if each[0] == '[' else each for each in {} if each]",
    Shape.BOOLEAN: "['true' if each else 'false' for each in {}]",
    Shape.PATH: f"[{PATH_SEPARATOR!r} + {PATH_SEPARATOR!r}.join({{}})]",
    Shape.MAP: "as_pairs({})",
}


class _ReaderSource(FunctionSource):
    """Above the first array a variable holds one value, and below it a list of them."""

    def within_one(self, step: _Step, parent: str) -> None:
        for name, below in step.below.items():
            if name == EACH:
                self._many(below, f"[item for item in items({parent}) if item is not None]")
                continue
            with self.block(f"if ({(value := self.name())} := {parent}.get({name!r})) is not None:"):
                for leaf in below.leaves:
                    self._take_one(leaf, value)
                self.within_one(below, value)

    def _many(self, step: _Step, expression: str) -> None:
        with self.block(f"if {(values := self.name())} := {expression}:"):
            for leaf in step.leaves:
                self._take_many(leaf, values)
            for name, below in step.below.items():
                if name == EACH:
                    found = f"[item for each in {values} for item in items(each) if item is not None]"
                else:
                    found = f"[it for each in {values} if (it := each.get({name!r})) is not None]"
                self._many(below, found)

    def _take_one(self, leaf: SearchField, value: str) -> None:
        target = f"fields[{leaf.indexed_as!r}]"
        if leaf.count_name or leaf.modified_name or leaf.shape in (Shape.MAP, Shape.PATH, Shape.COLUMN):
            self._take_many(leaf, f"[{value}]")
        elif leaf.shape is Shape.NUMBER:
            self.line(f"{target} = {value}")
        elif leaf.shape is Shape.BOOLEAN:
            self.line(f"{target} = 'true' if {value} else 'false'")
        else:
            with self.block(f"if type({value}) is str and 0 < len({value}) <= {_LONG_TEXT}:"):
                self.line(f"{target} = {value}")
                if leaf.tier is Tier.WORDS:
                    self.line(f"texts.append({value})")
                elif leaf.tier:
                    self.line(f"names.append({value})")
            with self.block("else:"):
                self._take_many(leaf, f"[{value}]")

    def _take_many(self, leaf: SearchField, values: str) -> None:
        if leaf.count_name:
            key = repr(Kind.NUMBER.of(leaf.count_name))
            count = f"{values}[0]" if leaf.shape is Shape.NUMBER else f"len({values})"
            self.line(f"fields[{key}] = fields.get({key}, 0) + {count}")
        if leaf.modified_name:
            self.line(f"times.append({Kind.NUMBER.of(leaf.modified_name)!r})")
        if leaf.shape is Shape.NUMBER:
            self.line(f"fields.setdefault({leaf.indexed_as!r}, field_value({values}))")
            return
        self.line(f"whole = kept = {_AS_STRINGS[leaf.shape].format(values)}")
        with self.block("if whole:"):
            self.line(f"if len(''.join(whole)) > {_LONG_TEXT}: whole, kept = shortened(whole)")
            self.line(f"fields[{leaf.indexed_as!r}] = field_value(kept)")
            if leaf.tier is Tier.WORDS:
                self.line("texts += whole")
            elif leaf.tier:
                self.line("names += kept")


def _items(collection: list[Any] | Json) -> Iterable[Any]:
    return collection.values() if isinstance(collection, dict) else collection


def _shortened(values: list[str]) -> tuple[list[str], list[str]]:
    """Without inline images, and then also cut to the length of a term."""
    whole = [_INLINE_DATA.sub("", value) if ";base64," in value else value for value in values]
    return whole, [value[:MAX_VALUE_LENGTH] for value in whole]


def _as_pairs(values: list[Any]) -> list[str]:
    return [
        f"{key}={item if isinstance(item, str) else orjson.dumps(item).decode()}"
        for each in values
        for key, value in each.items()
        for item in (value if isinstance(value, list) else (value,))
    ]


def _as_property(assignment: Json) -> Json:
    """Names are values here, not fields, so that any number of properties fits one mapping."""
    values = assignment["values"]
    return {
        "key": assignment["propertyUrn"].split(":", 3)[-1][:MAX_VALUE_LENGTH],
        "text": [value["string"][:MAX_VALUE_LENGTH] for value in values if "string" in value],
        "number": [value["double"] for value in values if "double" in value],
    }
