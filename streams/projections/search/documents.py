"""Builds an entity's search document, as a pure function of its current aspects."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeAlias

import orjson
from msgspec import Struct

from streams.errors import Cause
from streams.model.metamodel.registry import AspectSpec, EntitySpec, Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_RUN
from streams.model.urns.columns import by_column, resolve_column
from streams.model.urns.urn import key_parts_of
from streams.projections.health.subjects import ASSERTION_INFO, asserted_columns, asserted_entity
from streams.projections.search.display_names import display_name
from streams.projections.search.field_extractors import (
    MAX_VALUE_LENGTH,
    Extracted,
    FieldExtractor,
    field_value,
)
from streams.projections.search.fields import Kind, Tier, is_searchable
from streams.projections.search.sibling_groups import SIBLING_GROUP, group_key
from streams.projections.search.words import GAP, fold, name_words, text_words

# Raise this whenever the same aspects come to give another document. Every index then rebuilds itself.
FORMAT = 4
RUN_IDS = Kind.BULKY.of("runId")

_NAMES, _WORDS = Tier.NAMES.value, Tier.WORDS.value
# Most aspects are small values that many entities repeat, such as a status or a container.
_REPEATED_BYTES = 400
_REPEATED_VALUES = 512
_MAX_NAME_ENDINGS = 8
_SCHEMA, _COLUMN_EDITS = "schemaMetadata", "editableSchemaMetadata"

# An aspect's name, JSON, revision and run id. Plain tuples, because a rebuild makes one for every aspect.
SourceAspect: TypeAlias = tuple[str, str | bytes, int, str | None]
_Extract: TypeAlias = Callable[[str | bytes], Extracted]


class Source(Struct, frozen=True, gc=False):
    """The stored aspects that a document is built from. A deleted entity has none."""

    urn: str
    type: str
    revision: int
    aspects: Sequence[SourceAspect]


class Refused(NamedTuple):
    """A document that could not be built, or that the search engine would not take."""

    urn: str
    revision: int
    reason: str
    cause: Cause = Cause.REFUSED_BY_SEARCH
    # The aspect whose stored value does not fit today's schema, if that is the cause.
    misfit: str | None = None


def build_document(model: Model, source: Source) -> Json:
    """Builds the document from aspects in any order. With none, it has no `type`, which hides it."""
    entity = model.entities.get(source.type)
    if entity is None or not source.aspects:
        return {"urn": source.urn}
    document, values, stated_names, texts = _gather(entity, source, source.aspects)
    if _COLUMN_EDITS in values and (edits := _current_edits(values)) != values[_COLUMN_EDITS]:
        aspects = [
            (it[0], orjson.dumps(edits), *it[2:]) if it[0] == _COLUMN_EDITS else it for it in source.aspects
        ]
        document, values, stated_names, texts = _gather(entity, source, aspects)
    if ASSERTION_INFO in values:
        document |= _asserted(values[ASSERTION_INFO])
    if "siblings" in values:
        document |= _sibling_group(source.urn, values)
    key = key_parts_of(source.urn)
    label = display_name(model, source.urn, values.get)[:MAX_VALUE_LENGTH]
    names = dict.fromkeys((label, *stated_names))
    name_keys = list(map(name_key, names))
    document["label"] = label
    document["label_key"] = name_keys[0]
    document["label_length"] = len(label)
    document["exact"] = _exact_forms(name_keys)
    document[_NAMES] = GAP.join(map(name_words, _not_contained(names)))
    document[_WORDS] = text_words(dict.fromkeys(texts + [part for part in key if part not in names]))
    return document


def name_key(name: str) -> str:
    """A name as the test for an exact match compares it."""
    return fold(name).strip()[:MAX_VALUE_LENGTH]


def _asserted(info: Json) -> Json:
    """What an assertion checks. Producers leave these two fields for the server to work out."""
    found = {"entity": list(filter(None, [asserted_entity(info)])), "fieldPath": asserted_columns(info)}
    return {
        Kind.KEYWORD.of(name): field_value([value[:MAX_VALUE_LENGTH] for value in values])
        for name, values in found.items()
        if values
    }


def _sibling_group(urn: str, values: dict[str, Json]) -> Json:
    """A soft-deleted entity is in no group, so that it never stands for one that is not."""
    group = group_key(urn, values["siblings"]["siblings"])
    return {} if group is None or values.get("status", {}).get("removed") else {SIBLING_GROUP: group}


def _current_edits(values: dict[str, Json]) -> Json:
    """The edits of columns, without those that the schema lacks. With no schema, all of them."""
    edits = values[_COLUMN_EDITS]
    if _SCHEMA not in values:
        return edits
    columns = by_column(values[_SCHEMA]["fields"])
    kept = [it for it in edits["editableSchemaFieldInfo"] if resolve_column(it["fieldPath"], columns)]
    return edits | {"editableSchemaFieldInfo": kept}


def _gather(
    entity: EntitySpec, source: Source, aspects: Iterable[SourceAspect]
) -> tuple[Json, dict[str, Json], list[str], list[str]]:
    """The fields, values, names and texts of all the aspects."""
    document: Json = {"urn": source.urn, "type": source.type}
    values: dict[str, Json] = {}
    names: list[str] = []
    texts: list[str] = []
    runs = {}
    extractors, is_clear_of = _extractors_of(entity), document.keys().isdisjoint
    for name, json, revision, run_id in sorted(aspects):
        if (pair := extractors.get(name)) is None:
            continue
        extracted = pair[len(json) <= _REPEATED_BYTES](json)
        values[name] = extracted.value
        if is_clear_of(extracted.fields):
            document |= extracted.fields
        else:
            _merge(document, extracted)
        for field in extracted.times:
            document[field] = revision // 1000
        names += extracted.names
        texts += extracted.texts
        if run_id and run_id != NO_RUN:
            runs[run_id] = True
    if runs:
        document[RUN_IDS] = field_value(list(runs))
    return document, values, names, texts


@cache
def _extractors_of(entity: EntitySpec) -> dict[str, tuple[_Extract, _Extract]]:
    return {name: _extractors(it) for name, it in entity.aspects.items() if is_searchable(it)}


@cache
def _extractors(aspect: AspectSpec) -> tuple[_Extract, _Extract]:
    """The extractor for a large value, and a cached one for a small value. Keys never repeat."""
    extract = FieldExtractor(aspect).extract
    return extract, extract if aspect.is_key else lru_cache(_REPEATED_VALUES)(extract)


def _merge(document: Json, extracted: Extracted) -> None:
    """Adds an aspect's fields to the document. A field that aspects share takes the values of them all."""
    for name, value in extracted.fields.items():
        if name not in document:
            document[name] = value
        elif name in extracted.counts:
            document[name] += value
        elif document[name] != value:
            document[name] = field_value([*_as_list(document[name]), *_as_list(value)])


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _exact_forms(name_keys: list[str]) -> list[str]:
    """Each whole name, and its endings from a dot or a slash: `sales.orders` of `prod.sales.orders`."""
    forms = {}
    for name in name_keys:
        forms[name] = True
        if "." in name or "/" in name:
            length = -1
            for segment in name.replace("/", ".").rsplit(".", _MAX_NAME_ENDINGS)[:0:-1]:
                length += len(segment) + 1
                forms[name[-length:]] = True
    return list(forms)


def _not_contained(names: dict[str, None]) -> Iterable[str]:
    """The names that do not end another: `shop.orders` already has the words of `orders`."""
    if not 1 < len(names) <= 8:
        return names
    together = "\0".join(names) + "\0"
    return [name for name in names if f".{name}\0" not in together]
