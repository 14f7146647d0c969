"""Differs for what an entity has a set of: tags, terms, owners, domains and the like."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import orjson

from streams.model.schema import Json
from streams.projections.events.records import PAST_TENSE, Category, Event, Level

# Each member's identity gives its event's modifier and parameters.
Members: TypeAlias = dict[Hashable, tuple[str, Json]]


@dataclass(frozen=True)
class SetDiffer:
    category: Category
    noun: str
    members: Callable[[Json], Members]
    # Set where a member that stays can change in a way that is worth an event.
    modify_level: Level | None = None

    def __call__(self, urn: str, before: Json, after: Json) -> Iterator[Event]:
        old = self.members(before) if before else {}
        new = self.members(after) if after else {}
        for identity, member in old.items():
            if identity not in new:
                yield self._event(urn, "REMOVE", member, Level.MINOR)
        for identity, member in new.items():
            if identity not in old:
                yield self._event(urn, "ADD", member, Level.MINOR)
            elif self.modify_level and member != old[identity]:
                yield self._event(urn, "MODIFY", member, self.modify_level)

    def _event(self, urn: str, operation: str, member: tuple[str, Json], level: Level) -> Event:
        modifier, parameters = member
        description = f"{self.noun} {modifier} was {PAST_TENSE[operation]}."
        return Event(urn, self.category, operation, description, modifier, parameters, level)


def _source_details(association: Json) -> str:
    details = association.get("attribution", {}).get("sourceDetail")
    return orjson.dumps(details).decode() if details else "{}"


def _association(parameter: str, urn: str, association: Json) -> tuple[str, Json]:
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
        members[owner, kind, kind_urn] = owner, parameters
    return members


def _properties(value: Json) -> Members:
    # Several sources can each assign one property.
    values: dict[str, list[object]] = {}
    for each in value.get("properties", ()):
        plain = (member for union in each["values"] for member in union.values())
        values.setdefault(each["propertyUrn"], []).extend(plain)
    return {
        urn: (urn, {"propertyUrn": urn, "propertyValues": orjson.dumps(assigned).decode()})
        for urn, assigned in values.items()
    }


def _links(value: Json) -> Members:
    return {
        each["url"]: (each["url"], {"url": each["url"], "description": each["description"]})
        for each in value.get("elements", ())
    }


def _version(value: Json) -> Members:
    version_set, tag = value["versionSet"], value["version"].get("versionTag", value["sortId"])
    return {version_set: (tag, {"versionSetUrn": version_set, "versionTag": tag})}


def _urns(parameter: str, field: str, inner: str | None = None) -> Callable[[Json], Members]:
    """The URNs in a field that holds one or a list, each bare or under `inner`."""

    def members(value: Json) -> Members:
        held = value.get(field, [])
        items = held if isinstance(held, list) else [held]
        return {urn: (urn, {parameter: urn}) for urn in (item[inner] if inner else item for item in items)}

    return members


tags = SetDiffer(Category.TAG, "Tag", _tags)
terms = SetDiffer(Category.GLOSSARY_TERM, "Term", _terms)
owners = SetDiffer(Category.OWNERSHIP, "Owner", _owners)
domains = SetDiffer(Category.DOMAIN, "Domain", _domains)
properties = SetDiffer(Category.STRUCTURED_PROPERTY, "Property", _properties, Level.MINOR)
links = SetDiffer(Category.DOCUMENTATION, "Link", _links, Level.PATCH)
version = SetDiffer(Category.VERSIONING, "Version", _version, Level.MINOR)
applications = SetDiffer(Category.APPLICATION, "Application", _urns("applicationUrn", "applications"))
assets = SetDiffer(Category.ASSET_MEMBERSHIP, "Asset", _urns("assetUrn", "assets", "destinationUrn"))
business_attribute = SetDiffer(
    Category.BUSINESS_ATTRIBUTE,
    "Business attribute",
    _urns("businessAttributeUrn", "businessAttribute", "businessAttributeUrn"),
)
parent_document = SetDiffer(Category.PARENT, "Parent", _urns("parentUrn", "parentDocument", "document"))
related_assets = SetDiffer(
    Category.RELATED_ENTITIES, "Related asset", _urns("relatedUrn", "relatedAssets", "asset")
)
related_documents = SetDiffer(
    Category.RELATED_ENTITIES, "Related document", _urns("relatedUrn", "relatedDocuments", "document")
)


def labels(urn: str, before: Json, after: Json) -> Iterator[Event]:
    """For a record that holds its own tags and terms, as a column does."""
    for field, differ in (("globalTags", tags), ("glossaryTerms", terms)):
        if before.get(field) != after.get(field):
            yield from differ(urn, before.get(field, {}), after.get(field, {}))
