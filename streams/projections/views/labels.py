"""The facts that people edit, of an entity or a group of siblings. Each says where it is stored."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type, ownership_type_urn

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
    return [Label(*it) for it in _held(values, "globalTags", "tags", lambda it: it["tag"])]


def terms_of(values: Values) -> list[Label]:
    return [Label(*it) for it in _held(values, "glossaryTerms", "terms", lambda it: it["urn"])]


def domains_of(values: Values) -> list[Label]:
    return [Label(*it) for it in _held(values, "domains", "domains", str)]


def deprecations_of(values: Values) -> dict[str, Json]:
    """The deprecation of each sibling that is deprecated."""
    return {
        urn: it["deprecation"] for urn, it in values.items() if it.get("deprecation", {}).get("deprecated")
    }


def owners_of(values: Values) -> list[Owner]:
    held = _held(
        values, "ownership", "owners", lambda it: (it["owner"], ownership_type(it), ownership_type_urn(it))
    )
    return [Owner(urn, kind, type_urn, holders) for (urn, kind, type_urn), holders in held]


def links_of(values: Values) -> list[Link]:
    held = _held(values, "institutionalMemory", "elements", lambda it: (it["url"], it["description"]))
    return [Link(url, label, holders) for (url, label), holders in held]


def structured_properties_of(values: Values) -> list[PropertyValues]:
    def identity(item: Json) -> Hashable:
        return item["propertyUrn"], tuple(content for union in item["values"] for content in union.values())

    held = _held(values, "structuredProperties", "properties", identity)
    return [PropertyValues(urn, list(contents), holders) for (urn, contents), holders in held]


def _held(
    values: Values, aspect: str, field: str, identity: Callable[[Json], Hashable]
) -> Iterable[tuple[Any, list[str]]]:
    """The union of the siblings' lists, as `merged_aspect` gives it, but with every holder of an item."""
    holders: dict[Hashable, list[str]] = {}
    for member, aspects in values.items():
        for item in dict.fromkeys(map(identity, aspects.get(aspect, {}).get(field, ()))):
            holders.setdefault(item, []).append(member)
    return holders.items()
