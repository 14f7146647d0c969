"""An entity's search document: a pure function of its current aspects."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from streams.model.annotations import EACH
from streams.model.records import NO_RUN, Entity
from streams.model.registry import AspectSpec, Model
from streams.model.schema import Json
from streams.model.urn import parse_urn
from streams.projections.search_fields import (
    ENTITY_NAME,
    PROPERTIES,
    Kind,
    SearchField,
    Shape,
    Tier,
    is_searchable,
    search_fields,
)
from streams.projections.words import GAP, fold, name_words, text_words

# At four bytes a character, this stays under the engines' limit of 32,766 bytes for a term.
MAX_VALUE_LENGTH = 8_000
PATH_SEPARATOR = "␟"
RUN_IDS = Kind.BULKY.of("runId")
CREATED = Kind.NUMBER.of("systemCreated")

_NAMES, _WORDS = Tier.NAMES.value, Tier.WORDS.value
# Most aspects are small values that many entities repeat, such as a status or a container.
_REPEATED_BYTES = 400
_LONG_TEXT = 1_000
_INLINE_DATA = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")


class SourceAspect(NamedTuple):
    name: str
    json: str | bytes
    revision: int
    run_id: str | None


class Source(NamedTuple):
    """What a document is built from. A deleted entity has no aspects."""

    urn: str
    type: str
    revision: int
    aspects: Sequence[SourceAspect]


def build_document(model: Model, source: Source) -> Json:
    """The order of the aspects does not matter. With none, the document has no `type`, which hides it."""
    draft = _gather(model, source)
    return draft.finish() if draft else {"urn": source.urn}


def display_name(model: Model, entity: Entity) -> str:
    """The name that a search shows for the entity."""
    aspects = [SourceAspect(name, each.json, each.revision, None) for name, each in entity.aspects.items()]
    draft = _gather(model, Source(entity.urn, entity.type, entity.revision, aspects))
    return draft.display_name() if draft else parse_urn(entity.urn).parts[-1]


class _Leaf(NamedTuple):
    """A search field, with all that can be worked out before any value is seen."""

    declared: SearchField
    indexed_as: str
    display_rank: int
    as_strings: Callable[[list[Any]], list[str]] | None  # None for numbers
    is_text: bool


@dataclass
class _Step:
    """A node in the tree of an aspect's annotated paths. An absent branch is skipped whole."""

    below: dict[str, "_Step"] = field(default_factory=dict)
    leaves: list[_Leaf] = field(default_factory=list)


class _Draft:
    def __init__(self, urn: str, entity_type: str) -> None:
        self._urn = urn
        self._document: Json = {"urn": urn, "type": entity_type}
        self._names: list[tuple[int, str]] = []
        self._texts: list[str] = []
        self._runs: dict[str | None, None] = {}

    def add(self, spec: AspectSpec, aspect: SourceAspect) -> None:
        share = (_recent_share if len(aspect.json) <= _REPEATED_BYTES else _Share)(spec, aspect.json)
        document = self._document
        if document.keys().isdisjoint(share.fields):
            document |= share.fields
        else:
            self._merge(share)
        for name in share.times:
            document[name] = aspect.revision // 1000
        self._names += share.names
        self._texts += share.texts
        self._runs[aspect.run_id] = None

    def display_name(self) -> str:
        name = min(self._names, key=itemgetter(0))[1] if self._names else None
        return (name or parse_urn(self._urn).parts[-1])[:MAX_VALUE_LENGTH]

    def finish(self) -> Json:
        document, label = self._document, self.display_name()
        if runs := [run for run in self._runs if run and run != NO_RUN]:
            document[RUN_IDS] = _field_value(runs)
        names = dict.fromkeys([label, *map(itemgetter(1), self._names)])
        key = [part for part in parse_urn(self._urn).parts if part not in names]
        document["label"] = label
        document["label_key"] = name_key(label)
        document["label_length"] = len(label)
        document["exact"] = list(dict.fromkeys(_exact_forms(names)))
        document[_NAMES] = GAP.join(map(name_words, _not_contained(names)))
        document[_WORDS] = text_words(dict.fromkeys(self._texts + key))
        return document

    def _merge(self, share: "_Share") -> None:
        """Where aspects share a field, it takes the values of them all."""
        document = self._document
        for name, value in share.fields.items():
            if name not in document:
                document[name] = value
            elif name in share.counts:
                document[name] += value
            elif document[name] != value:
                document[name] = _field_value([*_as_list(document[name]), *_as_list(value)])


class _Share:
    """What one value of an aspect gives to a document. Documents have these in common, so none is changed."""

    __slots__ = ("_values", "counts", "fields", "names", "texts", "times")

    def __init__(self, spec: AspectSpec, json: str | bytes) -> None:
        self._values: dict[str, list[Any]] = {}
        self.counts: dict[str, float] = {}
        self.names: list[tuple[int, str]] = []
        self.texts: list[str] = []
        # The fields that hold the time of the aspect's change.
        self.times = [CREATED] if spec.is_key else []
        value = orjson.loads(json)
        self._walk(_steps_of(spec), [value])
        self.fields: Json = {
            name: _field_value(values) for name, values in self._values.items()
        } | self.counts
        if spec.name == PROPERTIES:
            self.fields["properties"] = list(map(_property, value["properties"]))

    def _walk(self, step: _Step, values: list[Any]) -> None:
        for name, below in step.below.items():
            if name == EACH:
                found = [item for each in values for item in _items(each) if item is not None]
            elif len(values) > 1:
                found = [each[name] for each in values if each.get(name) is not None]
            elif (item := values[0].get(name)) is None:
                continue
            else:
                found = [item]
            if found:
                for leaf in below.leaves:
                    self._take(leaf, found)
                if below.below:
                    self._walk(below, found)

    def _take(self, leaf: _Leaf, found: list[Any]) -> None:
        declared, indexed_as, rank, as_strings, is_text = leaf
        if declared.count_name or declared.modified_name:
            self._derive(declared, found)
        if as_strings is None:
            self._values.setdefault(indexed_as, []).extend(found)
        elif values := as_strings(found):
            kept = values
            if len("".join(values)) > _LONG_TEXT:
                values = [_INLINE_DATA.sub("", value) if ";base64," in value else value for value in values]
                kept = [value[:MAX_VALUE_LENGTH] for value in values]
            self._values.setdefault(indexed_as, []).extend(kept)
            if is_text:
                self.texts += values
            elif declared.tier:
                self.names += [(rank, value) for value in kept]

    def _derive(self, declared: SearchField, found: list[Any]) -> None:
        if declared.count_name:
            key = Kind.NUMBER.of(declared.count_name)
            count = found[0] if declared.shape is Shape.NUMBER else len(found)
            self.counts[key] = self.counts.get(key, 0) + count
        if declared.modified_name:
            self.times.append(Kind.NUMBER.of(declared.modified_name))


_is_searchable = cache(is_searchable)
_recent_share = lru_cache(maxsize=2_048)(_Share)


def name_key(name: str) -> str:
    """A name as the test for an exact match compares it."""
    return fold(name).strip()[:MAX_VALUE_LENGTH]


def _gather(model: Model, source: Source) -> _Draft | None:
    entity = model.entities.get(source.type)
    if entity is None or not source.aspects:
        return None
    draft = _Draft(source.urn, source.type)
    for aspect in sorted(source.aspects):
        spec = entity.aspects.get(aspect.name)
        if spec and _is_searchable(spec):
            draft.add(spec, aspect)
    return draft


@cache
def _steps_of(aspect: AspectSpec) -> _Step:
    root = _Step()
    for declared in search_fields(aspect):
        step = root
        for name in declared.path:
            step = step.below.setdefault(name, _Step())
        as_strings = None if declared.shape is Shape.NUMBER else _AS_STRINGS.get(declared.shape, _as_pairs)
        rank, is_text = _display_rank(aspect, declared), declared.tier is Tier.WORDS
        step.leaves.append(_Leaf(declared, declared.indexed_as, rank, as_strings, is_text))
    return root


def _display_rank(aspect: AspectSpec, declared: SearchField) -> int:
    """A person's name for an entity comes first, then its source's, then the one in its URN."""
    if declared.name == "editedName":
        return 0
    if declared.name == "qualifiedName":
        return 5
    return (3 if aspect.is_key else 1) + (ENTITY_NAME not in declared.aliases)


def _field_value(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else list(dict.fromkeys(values))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _items(collection: list[Any] | Json) -> Iterable[Any]:
    return collection.values() if isinstance(collection, dict) else collection


_AS_STRINGS: dict[Shape, Callable[[list[Any]], list[str]]] = {
    **dict.fromkeys((Shape.STRING, Shape.URN), lambda values: list(filter(None, values))),
    Shape.BOOLEAN: lambda values: ["true" if value else "false" for value in values],
    Shape.PATH: lambda values: [PATH_SEPARATOR + PATH_SEPARATOR.join(values)],
}


def _as_pairs(values: list[Any]) -> list[str]:
    return [
        f"{key}={item if isinstance(item, str) else orjson.dumps(item).decode()}"
        for each in values
        for key, value in each.items()
        for item in (value if isinstance(value, list) else (value,))
    ]


def _property(assignment: Json) -> Json:
    """Names are values here, not fields, so that any number of properties fits one mapping."""
    values = assignment["values"]
    return {
        "key": assignment["propertyUrn"].split(":", 3)[-1][:MAX_VALUE_LENGTH],
        "text": [value["string"][:MAX_VALUE_LENGTH] for value in values if "string" in value],
        "number": [value["double"] for value in values if "double" in value],
    }


def _exact_forms(names: Iterable[str]) -> Iterable[str]:
    """Each whole name, and what follows its last dot or slash."""
    for name in map(name_key, names):
        yield name
        yield name[max(name.rfind("."), name.rfind("/")) + 1 :] or name


def _not_contained(names: dict[str, None]) -> Iterable[str]:
    """Leaves out `orders` beside `shop.orders`, which has its words already."""
    if len(names) > 8:
        return names
    return [name for name in names if not any(other.endswith(f".{name}") for other in names)]
