"""An entity's display name: the one that search, GraphQL, the web page and the commands all show."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from streams.errors import Refusal
from streams.model.metamodel.annotations import EACH, Path, value_at
from streams.model.metamodel.registry import AspectSpec, EntitySpec, Model
from streams.model.metamodel.schema import Json
from streams.model.urns.columns import column_name, split_column
from streams.model.urns.urn import SYSTEM_ACTOR, entity_type_of, parse_urn
from streams.projections.health.subjects import ASSERTION_INFO
from streams.projections.health.wording import name_of
from streams.projections.search.fields import ENTITY_NAME, NAME_FIELDS, SearchField, Tier, search_fields

_MAX_LENGTH = 80
_LEADING_COMMENTS = re.compile(r"\A(?:\s|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)


def display_name(model: Model, urn: str, aspect_value: Callable[[str], Any] = lambda _: None) -> str:
    """The first name that an entity's aspects give, or else words of its definition, or the name in its URN.

    The URN need not be valid. `aspect_value` gives the entity's value of an aspect, if it has one.
    """
    if urn == SYSTEM_ACTOR:
        return "System"
    entity = model.find_entity(entity_type_of(urn))
    for aspect, path in name_locations(entity) if entity else ():
        value = aspect_value(aspect)
        if value and isinstance(name := value_at(value, path), str) and name.strip():
            return name
    aspect, words_of = DEFINITIONS.get(entity_type_of(urn), ("", str))
    if aspect and (value := aspect_value(aspect)) and (words := _first_words(words_of(value))):
        return words
    return _name_in_urn(entity, urn)


def _query_words(properties: Json) -> str:
    """The statement, less the comments that dbt and BI tools put before it."""
    return _LEADING_COMMENTS.sub("", value_at(properties, ("statement", "value")) or "")


# The types whose URN is a hash, each with the aspect that defines it and the words for that.
DEFINITIONS: dict[str, tuple[str, Callable[[Json], str]]] = {
    "assertion": (ASSERTION_INFO, name_of),
    "query": ("queryProperties", _query_words),
}


def _first_words(text: str) -> str:
    line = " ".join(text.split(maxsplit=_MAX_LENGTH)[:_MAX_LENGTH])
    return line if len(line) <= _MAX_LENGTH else f"{line[: _MAX_LENGTH - 1].rstrip()}…"


@cache
def name_locations(entity: EntitySpec) -> tuple[tuple[str, Path], ...]:
    """Each aspect and path that can name an entity of this type. A person's edit precedes a source's name."""
    aspects = [it for _, it in sorted(entity.aspects.items()) if not it.is_timeseries]
    ranked = [(rank, aspect.name, path) for aspect in aspects for rank, path in _ranked_paths(entity, aspect)]
    return tuple(dict.fromkeys((name, path) for _, name, path in sorted(ranked, key=lambda each: each[0])))


def _ranked_paths(entity: EntitySpec, aspect: AspectSpec) -> Iterator[tuple[int, Path]]:
    for field in _name_fields(aspect):
        if field.name == "qualifiedName":
            yield 6, field.path
        elif aspect.is_key:
            yield 5, field.path
        elif "editable" in aspect.name.lower():
            yield 0, field.path
        elif field.name == "displayName":
            yield 1, field.path
        else:
            yield 2 if ENTITY_NAME in field.aliases else 3, field.path
    # These name the entity even if no annotation says so. A user's title is a job's.
    is_main = aspect.name.lower().removeprefix(entity.name.lower()) in ("info", "properties")
    if is_main and entity.name != "corpuser":
        yield from ((4, (name,)) for name in NAME_FIELDS if name in aspect.record.fields)


def _name_fields(aspect: AspectSpec) -> list[SearchField]:
    return [field for field in search_fields(aspect) if field.tier is Tier.NAMES and EACH not in field.path]


def _name_in_urn(entity: EntitySpec | None, urn: str) -> str:
    if column := split_column(urn):
        return column_name(column[1])
    try:
        parts = parse_urn(urn).parts
    except Refusal:
        return urn
    position = _name_position(entity) if entity else -1
    return parts[min(position, len(parts) - 1)]


@cache
def _name_position(entity: EntitySpec) -> int:
    """Which part of the type's URNs is a name: the first that is searched as one, or else the last."""
    named = _name_fields(entity.key)
    return list(entity.key.record.fields).index(named[0].path[0]) if named else -1
