"""The facts that people edit, of an entity or a group of siblings. Each says where it is stored."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type, ownership_type_urn
from streams.projections.views.curated_items import ARRAYS
from streams.projections.views.siblings import union_of

# Each sibling's aspects, by its URN.
Values: TypeAlias = Mapping[str, Mapping[str, Json]]


class Label(Struct, frozen=True):
    """A tag, a term or a domain."""

    urn: str
    stored_on: list[str]


class Owner(Struct, frozen=True):
    urn: str
    kind: str  # `TECHNICAL_OWNER` for a built-in type, and the URN of any other
    type_urn: str
    stored_on: list[str]


class Link(Struct, frozen=True):
    url: str
    label: str
    stored_on: list[str]


class PropertyValues(Struct, frozen=True):
    """A structured property with its values."""

    urn: str
    values: list[Any]
    stored_on: list[str]


def tags_of(values: Values) -> list[Label]:
    return [Label(it["tag"], holders) for it, holders in _union(values, "globalTags")]


def terms_of(values: Values) -> list[Label]:
    return [Label(it["urn"], holders) for it, holders in _union(values, "glossaryTerms")]


def domains_of(values: Values) -> list[Label]:
    return [Label(*it) for it in union_of(_of_each(values, "domains"), "domains", str)]


def deprecations_of(values: Values) -> dict[str, Json]:
    """The deprecation of each sibling that is deprecated."""
    return {
        urn: it["deprecation"] for urn, it in values.items() if it.get("deprecation", {}).get("deprecated")
    }


def owners_of(values: Values) -> list[Owner]:
    held = _union(values, "ownership")
    return [Owner(it["owner"], ownership_type(it), ownership_type_urn(it), holders) for it, holders in held]


def links_of(values: Values) -> list[Link]:
    held = _union(values, "institutionalMemory")
    return [Link(it["url"], it["description"], holders) for it, holders in held]


def structured_properties_of(values: Values) -> list[PropertyValues]:
    """A property is listed once for each of the siblings' different values."""

    def contents(item: Json) -> list[Any]:
        return [content for union in item["values"] for content in union.values()]

    stored = _of_each(values, "structuredProperties")
    held = union_of(stored, "properties", lambda it: (it["propertyUrn"], *contents(it)))
    return [PropertyValues(it["propertyUrn"], contents(it), holders) for it, holders in held]


def _union(values: Values, aspect: str) -> list[tuple[Json, list[str]]]:
    return union_of(_of_each(values, aspect), *ARRAYS[aspect])


def _of_each(values: Values, aspect: str) -> dict[str, Json]:
    return {member: aspects[aspect] for member, aspects in values.items() if aspect in aspects}
