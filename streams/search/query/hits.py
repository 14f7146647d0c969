"""Sorts hits, keeps a position among them in a scroll id, and reads each from the engine's reply."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any

import orjson

from streams.errors import BadRequest, Refusal
from streams.model.limits import MAX_QUERY_VALUES
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Hit, SearchRequest, Sort
from streams.model.urns.platforms import platform_of
from streams.model.validation.counts import check_values
from streams.projections.search.fields import ENTITY_NAME, Kind, Shape
from streams.search.query.clauses import term
from streams.search.query.vocabulary import ENTITY_TYPE, Target, Vocabulary, plain_name

BY_RELEVANCE: list[Json] = [{"_score": "desc"}]
# Of two names that match equally well, the shorter is nearer to what was typed.
BY_LENGTH: list[Json] = [{"label_length": {"order": "asc", "missing": 0}}]
BY_URN: list[Json] = [{"urn": "asc"}]

_DESCRIPTION_LENGTH = 300
_DESCRIPTIONS = ("editedDescription", "description", "definition")
_SUMMARY = (
    "qualifiedName",
    "platform",
    "origin",
    "env",
    "typeNames",
    "removed",
    "deprecated",
    *_DESCRIPTIONS,
)
_OWN_SORTS = {"_score": "_score", ENTITY_NAME: "label_key", ENTITY_TYPE: "type"}
# Infinity, which the engines would use for an absent number, does not survive JSON and a scroll id.
_LAST_NUMBER = 1.7e308


def sort_keys(vocabulary: Vocabulary, sorts: Sequence[Sort]) -> list[Json]:
    """The engine's sort keys. An entity that lacks the field comes last, in either direction."""
    keys: list[Json] = []
    for sort in sorts:
        name, order = plain_name(sort.field), "desc" if sort.descending else "asc"
        if name in _OWN_SORTS:
            keys.append({_OWN_SORTS[name]: order})
        else:
            keys += [_sort_key(target, order) for target in vocabulary.doc_value_targets(name, "sorted on")]
    # The engines refuse a field that is named twice.
    return list({next(iter(key)): key for key in keys}.values())


def scroll_id_after(order: list[Json], hit: Json) -> str:
    return base64.urlsafe_b64encode(orjson.dumps([_fingerprint(order), *hit["sort"]])).decode()


def position_of(order: list[Json], scroll_id: str) -> list[Any]:
    try:
        check_values(text := base64.urlsafe_b64decode(scroll_id), "the scroll id", MAX_QUERY_VALUES)
        fingerprint, *position = orjson.loads(text)
    except (ValueError, TypeError, Refusal):
        fingerprint, position = None, []
    if fingerprint != _fingerprint(order) or len(position) != len(order):
        raise BadRequest("the scroll id does not come from this search")
    return list(position)


def source_fields(vocabulary: Vocabulary, request: SearchRequest) -> list[str]:
    names = [*(_SUMMARY if request.summaries else ()), *map(plain_name, request.extra_fields)]
    targets = [target for name in names for target in vocabulary.flags.get(name) or vocabulary.targets(name)]
    fields = {"properties" if target.property else target.field for target in targets}
    return sorted(fields | {"label"}) if names else []


def read_hit(vocabulary: Vocabulary, request: SearchRequest, found: Json) -> Hit:
    source = found.get("_source", {})
    (urn,), (entity_type,) = found["fields"]["urn"], found["fields"]["type"]
    extra = {
        name: values[0] if len(values) == 1 else values
        for name in request.extra_fields
        if (values := _values(vocabulary, source | {"type": entity_type}, plain_name(name)))
    }
    score = found.get("_score") or 0.0
    if not request.summaries:
        return Hit(urn=urn, type=entity_type, score=score, extra=extra)

    def first(*names: str) -> Any:
        return next((value for name in names for value in _values(vocabulary, source, name)), None)

    description = first(*_DESCRIPTIONS)
    return Hit(
        urn=urn,
        type=entity_type,
        score=score,
        name=source.get("label", ""),
        qualified_name=first("qualifiedName"),
        description=description and description[:_DESCRIPTION_LENGTH],
        platform=platform_of(urn, first("platform")),
        environment=first("origin", "env"),
        subtypes=_values(vocabulary, source, "typeNames"),
        removed=True in _values(vocabulary, source, "removed"),
        deprecated=True in _values(vocabulary, source, "deprecated"),
        extra=extra,
    )


def _sort_key(target: Target, order: str) -> Json:
    options: Json = {"order": order}
    if target.kind is Kind.NUMBER:
        options["missing"] = _LAST_NUMBER if order == "asc" else -_LAST_NUMBER
    if target.property is not None:
        options["nested"] = {"path": "properties", "filter": term("properties.key", target.property)}
    return {target.field: options}


def _fingerprint(order: list[Json]) -> str:
    return hashlib.blake2b(orjson.dumps(order), digest_size=4).hexdigest()


def _values(vocabulary: Vocabulary, source: Json, name: str) -> list[Any]:
    if name in (ENTITY_NAME, ENTITY_TYPE):
        return [source.get("label" if name == ENTITY_NAME else "type")]
    if name in vocabulary.flags:
        found = (value for target in vocabulary.flags[name] for value in _indexed_values(source, target))
        return [any(value is not False for value in found)]
    return [value for target in vocabulary.targets(name) for value in _indexed_values(source, target)]


def _indexed_values(source: Json, target: Target) -> list[Any]:
    if target.property is not None:
        column = target.field.partition(".")[2]
        chosen = (each for each in source.get("properties", ()) if each["key"] == target.property)
        return [value for each in chosen for value in each.get(column, ())]
    found = source.get(target.field, [])
    values = found if isinstance(found, list) else [found]
    if target.map_key is not None:
        key = f"{target.map_key}="
        return [value.removeprefix(key) for value in values if value.startswith(key)]
    return [value == "true" for value in values] if target.shape is Shape.BOOLEAN else values
