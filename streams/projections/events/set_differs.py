"""Differs for what an entity has a set of: tags, terms, owners, domains and the like."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import orjson
from msgspec.structs import replace

from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type_urn
from streams.model.urns.columns import split_column
from streams.projections.events.records import PAST_TENSE, Category, Event, Level

# Each member's identity gives its event's modifier and parameters.
Member: TypeAlias = tuple[str | None, Json]
Members: TypeAlias = dict[Hashable, Member]

_TERM_RELATIONS = ("isRelatedTerms", "hasRelatedTerms", "values", "relatedTerms")


@dataclass(frozen=True)
class SetDiffer:
    category: Category
    noun: str
    members: Callable[[Json], Members]
    # The parameter whose change is worth an event for a member that stays, and that event's level.
    modifiable: tuple[str, Level] | None = None

    def __call__(self, urn: str, before: Json, after: Json) -> Iterator[Event]:
        old = self.members(before) if before else {}
        new = self.members(after) if after else {}
        for identity, member in old.items():
            if identity not in new:
                yield self._event(urn, "REMOVE", member, Level.MINOR)
        for identity, member in new.items():
            if identity not in old:
                yield self._event(urn, "ADD", member, Level.MINOR)
            elif self.modifiable:
                parameter, level = self.modifiable
                if member[1][parameter] != old[identity][1][parameter]:
                    yield self._event(urn, "MODIFY", member, level)

    def _event(self, urn: str, operation: str, member: Member, level: Level) -> Event:
        modifier, parameters = member
        description = f"{self.noun} {modifier or 'no source'} was {PAST_TENSE[operation]}."
        return Event(urn, self.category, operation, description, modifier, parameters, level)


def _source_details(association: Json) -> str:
    details = association.get("attribution", {}).get("sourceDetail")
    return orjson.dumps(details).decode() if details else "{}"


def _association(parameter: str, urn: str, association: Json) -> Member:
    context = association.get("context", "{}")
    return urn, {parameter: urn, "context": context, "sourceDetails": _source_details(association)}


def _tags(value: Json) -> Members:
    return {each["tag"]: _association("tagUrn", each["tag"], each) for each in value.get("tags", ())}


def _terms(value: Json) -> Members:
    return {each["urn"]: _association("termUrn", each["urn"], each) for each in value.get("terms", ())}


def _domains(value: Json) -> Members:
    associations = {each["domain"]: each for each in value.get("domainAssociations", ())}
    return {
        urn: _association("domainUrn", urn, associations.get(urn, {})) for urn in value.get("domains", ())
    }


def _owners(value: Json) -> Members:
    members: Members = {}
    for each in value.get("owners", ()):
        owner, kind, kind_urn = each["owner"], each["type"], each.get("typeUrn")
        parameters = {"ownerUrn": owner, "ownerType": kind, "sourceDetails": _source_details(each)}
        if kind_urn:
            parameters["ownerTypeUrn"] = kind_urn
        members[owner, ownership_type_urn(each)] = owner, parameters
    return members


def _properties(value: Json) -> Members:
    # Several sources can each assign one property.
    assignments: dict[str, list[Json]] = {}
    for each in value.get("properties", ()):
        assignments.setdefault(each["propertyUrn"], []).append(each)
    return {urn: _property(urn, assigned) for urn, assigned in assignments.items()}


def _property(urn: str, assignments: list[Json]) -> Member:
    values = [member for each in assignments for union in each["values"] for member in union.values()]
    return urn, {
        "propertyUrn": urn,
        "propertyValues": orjson.dumps(values).decode(),
        "sourceDetails": _source_details(_newest(assignments)),
    }


def _documentation(value: Json) -> Members:
    # Propagation actions take a column's `description` parameter for a new text to spread, so there is none.
    by_source: dict[str | None, list[Json]] = {}
    for each in value.get("documentations", ()):
        by_source.setdefault(each.get("attribution", {}).get("source"), []).append(each)
    return {
        source: (source, {"documentation": _newest(entries)["documentation"]})
        for source, entries in by_source.items()
    }


def _newest(entries: list[Json]) -> Json:
    """The entry that was attributed last. Of several with one time, the last in the list."""
    return max(reversed(entries), key=lambda each: each.get("attribution", {}).get("time", 0))


def _links(value: Json) -> Members:
    return {
        each["url"]: (each["url"], {"url": each["url"], "description": each["description"]})
        for each in value.get("elements", ())
    }


def _related_terms(value: Json) -> Members:
    return {
        (relation, urn): (urn, {"termUrn": urn, "relation": relation})
        for relation in _TERM_RELATIONS
        for urn in value.get(relation, ())
    }


def _urns(parameter: str, field: str, inner: str | None = None) -> Callable[[Json], Members]:
    """Makes a reader of the URNs in a field that holds one or a list, each bare or under `inner`."""

    def members(value: Json) -> Members:
        found = value.get(field, [])
        items = found if isinstance(found, list) else [found]
        return {urn: (urn, {parameter: urn}) for urn in (item[inner] if inner else item for item in items)}

    return members


tags = SetDiffer(Category.TAG, "Tag", _tags)
terms = SetDiffer(Category.GLOSSARY_TERM, "Term", _terms)
owners = SetDiffer(Category.OWNERSHIP, "Owner", _owners)
domains = SetDiffer(Category.DOMAIN, "Domain", _domains)
properties = SetDiffer(Category.STRUCTURED_PROPERTY, "Property", _properties, ("propertyValues", Level.MINOR))
links = SetDiffer(Category.DOCUMENTATION, "Link", _links, ("description", Level.PATCH))
documentation = SetDiffer(
    Category.DOCUMENTATION, "Documentation from", _documentation, ("documentation", Level.PATCH)
)
related_terms = SetDiffer(Category.GLOSSARY_TERM, "Related term", _related_terms)
applications = SetDiffer(Category.APPLICATION, "Application", _urns("applicationUrn", "applications"))
assets = SetDiffer(Category.ASSET_MEMBERSHIP, "Asset", _urns("assetUrn", "assets", "destinationUrn"))
_business_attribute = SetDiffer(
    Category.BUSINESS_ATTRIBUTE,
    "Business attribute",
    _urns("businessAttributeUrn", "businessAttribute", "businessAttributeUrn"),
)
related_assets = SetDiffer(
    Category.RELATED_ENTITIES, "Related asset", _urns("relatedUrn", "relatedAssets", "asset")
)
related_documents = SetDiffer(
    Category.RELATED_ENTITIES, "Related document", _urns("relatedUrn", "relatedDocuments", "document")
)


def business_attribute(urn: str, before: Json, after: Json) -> Iterator[Event]:
    """Compares a column's business attribute, and names the column's dataset in each event."""
    column = split_column(urn)
    location = {"fieldPath": column[1], "parentUrn": column[0], "datasetUrn": column[0]} if column else {}
    for event in _business_attribute(urn, before, after):
        yield replace(event, parameters=location | (event.parameters or {}))


def labels(urn: str, before: Json, after: Json) -> Iterator[Event]:
    """Compares the tags and terms of a record that holds its own, as a column does."""
    for field, differ in (("globalTags", tags), ("glossaryTerms", terms)):
        if before.get(field) != after.get(field):
            yield from differ(urn, before.get(field, {}), after.get(field, {}))
