"""Gathers the contents of an entity's page from aspects that differ from one type to the next."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type
from streams.model.pipeline.records import Entity
from streams.model.urns.columns import by_column, edits_by_column, merged, resolve_column
from streams.projections.views.descriptions import description_of


class Column(Struct, frozen=True):
    name: str  # its identity
    type: str
    description: str | None
    is_key: bool
    labels: list[str]  # the URNs of its tags and terms


class Ingestion(Struct, frozen=True):
    """A load that wrote some of the entity's current aspects."""

    run_id: str
    time: int
    aspects: list[str]


class Profile(Struct, frozen=True, kw_only=True):
    description: str | None
    deprecation_note: str | None
    columns: list[Column]
    owners: list[tuple[str, str]]  # each with its kind of ownership, which can be a URN too
    tags: list[str]
    terms: list[str]
    domains: list[str]
    parent: str | None
    properties: list[tuple[str, str]]  # a structured property's name is its URN
    ingestions: list[Ingestion]

    def mentions(self) -> set[str]:
        pairs = (text for pair in self.owners for text in pair)
        labels = (label for column in self.columns for label in column.labels)
        names = (name for name, _ in self.properties)
        every = (*pairs, *labels, *names, *self.tags, *self.terms, *self.domains, self.parent or "")
        return {text for text in every if text.startswith("urn:li:")}


def profile_of(model: Model, entity: Entity) -> Profile:
    values, spec = entity.values(), model.find_entity(entity.type)
    owners = values.get("ownership", {}).get("owners", ())
    return Profile(
        description=description_of(spec, values.get) if spec else None,
        deprecation_note=values.get("deprecation", {}).get("note") or None,
        columns=_columns(values),
        owners=list(dict.fromkeys((each["owner"], ownership_type(each)) for each in owners)),
        tags=_tags(values),
        terms=_terms(values),
        domains=values.get("domains", {}).get("domains", []),
        parent=_parent(values),
        properties=list(_properties(values)),
        ingestions=_ingestions(entity),
    )


def _columns(values: dict[str, Json]) -> list[Column]:
    inputs = (each.get("schemaField") for each in values.get("inputFields", {}).get("fields", ()))
    schema = values.get("schemaMetadata", {})
    columns = by_column(schema.get("fields") or filter(None, inputs))
    edits = edits_by_column(
        values.get("editableSchemaMetadata", {}).get("editableSchemaFieldInfo", ()), columns
    )
    keys = {resolve_column(path, columns) for path in schema.get("primaryKeys", ())}
    return [
        _column(name, merged(fields), edits.get(name, {}), name in keys) for name, fields in columns.items()
    ]


def _column(name: str, field: Json, edit: Json, is_key: bool) -> Column:
    labels = [label for source in (field, edit) for label in (*_tags(source), *_terms(source))]
    return Column(
        name,
        field["nativeDataType"],
        edit.get("description") or field.get("description"),
        is_key or bool(field.get("isPartOfKey")),
        list(dict.fromkeys(labels)),
    )


def _tags(holder: Json) -> list[str]:
    return list(dict.fromkeys(each["tag"] for each in holder.get("globalTags", {}).get("tags", ())))


def _terms(holder: Json) -> list[str]:
    return list(dict.fromkeys(each["urn"] for each in holder.get("glossaryTerms", {}).get("terms", ())))


def _parent(values: dict[str, Json]) -> str | None:
    fields = ("container", "flow", "parentNode", "parentDomain", "parentTemplate")
    found = (value.get(field) for field in fields for value in values.values())
    return next((urn for urn in found if isinstance(urn, str) and urn.startswith("urn:")), None)


def _properties(values: dict[str, Json]) -> Iterator[tuple[str, str]]:
    for each in values.get("structuredProperties", {}).get("properties", ()):
        yield each["propertyUrn"], ", ".join(map(_member, each["values"]))
    for value in values.values():
        if isinstance(url := value.get("externalUrl"), str):
            yield "External address", url
        if isinstance(custom := value.get("customProperties"), dict):
            yield from sorted((name, str(text)) for name, text in custom.items())
    for link in values.get("institutionalMemory", {}).get("elements", ()):
        yield link["description"], link["url"]


def _member(union: Any) -> str:
    return str(next(iter(union.values()), "") if isinstance(union, dict) else union)


def _ingestions(entity: Entity) -> list[Ingestion]:
    runs: dict[str, Ingestion] = {}
    for name, stored in sorted(entity.aspects.items(), key=lambda item: -item[1].revision):
        runs.setdefault(stored.run_id, Ingestion(stored.run_id, stored.changed_at, [])).aspects.append(name)
    return list(runs.values())
