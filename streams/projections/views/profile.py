"""Gathers the contents of an entity's page. Siblings share one page, by the rules of `siblings`."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from streams.model.curation import description_location
from streams.model.metamodel.registry import EntitySpec, Model
from streams.model.pipeline.records import Entity
from streams.model.urns.columns import entity_of
from streams.model.urns.platforms import platform_of
from streams.projections.search.display_names import display_name
from streams.projections.views import labels
from streams.projections.views.columns import Column, columns_of
from streams.projections.views.descriptions import description_of
from streams.projections.views.facts import Titled, facts_of
from streams.projections.views.labels import Label, Link, Owner, PropertyValues
from streams.projections.views.places import is_named_only, lineage_types, related_urns
from streams.projections.views.siblings import Group, merged_aspect

# These are large, and the page takes nothing from them but what `columns_of` does.
_UNREAD = ("schemaMetadata", "editableSchemaMetadata", "upstreamLineage", "lineageProvenance")


class Ingestion(Struct, frozen=True):
    """A load that wrote some of the entity's current aspects."""

    run_id: str
    time: int
    aspects: list[str]


class Deprecation(Struct, frozen=True):
    note: str | None
    decommission_time: int | None
    replacement: str | None
    stored_on: list[str]


class Profile(Struct, frozen=True, kw_only=True):
    group: list[str]  # the siblings whose facts these are, or only the entity
    possible_aspects: list[str]  # those of its type
    has_lineage: bool  # whether its type can
    # What holds it, from its platform down. A folder of a browse path is a name, and all else a URN.
    parents: list[str]
    description: str | None
    can_be_described: bool  # by a person
    deprecation: Deprecation | None
    owners: list[Owner]
    tags: list[Label]
    terms: list[Label]
    domains: list[Label]
    links: list[Link]
    structured_properties: list[PropertyValues]
    columns: list[Column]
    facts: list[Titled]
    properties: list[Titled]
    details: list[Titled]
    ingestions: list[Ingestion]
    mentions: set[str]  # each URN on the page
    # Those of the mentions, and of their columns' tables, that have a page even if they are not stored.
    known: set[str]


def profile_of(
    model: Model,
    urn: str,
    group: Group,
    ancestors: Sequence[str] = (),
    column_entities: Mapping[str, Entity] | None = None,
    can_read: Callable[[str], bool] = lambda _: True,
) -> Profile:
    """`ancestors` run from the outermost. Only a label can name an entity that `can_read` refuses."""
    spec = model.entity_named(group[urn].type)
    values = {
        member: {name: it.value() for name, it in entity.aspects.items() if name not in _UNREAD}
        for member, entity in group.items()
    }
    description = description_of(spec, lambda aspect: merged_aspect(urn, group, aspect))
    facts = facts_of(spec, group, can_read, (display_name(model, urn, values[urn].get), description))
    columns = columns_of(urn, group, column_entities or {}, can_read)
    parents = _parents(urn, values, ancestors, can_read)
    deprecation, domains = _deprecation(urn, group, can_read), _domains(urn, group)
    owners, tags, terms = labels.owners_of(values), labels.tags_of(values), labels.terms_of(values)
    structured = labels.structured_properties_of(values)

    related = {it for each in values.values() for it in related_urns(spec, each)}
    related.update(it for it in ancestors if it != entity_of(urn))
    related.update(entity_of(it) for column in columns for it in column.references)
    mentions = {*group, *parents, *facts.mentions, (deprecation and deprecation.replacement) or ""}
    mentions.update(it for owner in owners for it in (owner.urn, owner.kind))
    mentions.update(label.urn for label in (*tags, *terms, *domains))
    mentions.update(str(it) for each in structured for it in (each.urn, *each.values))
    mentions.update(it for column in columns for it in column.mentions())
    mentions = {it for it in mentions if it.startswith("urn:")}
    return Profile(
        group=list(group),
        possible_aspects=list(spec.aspects),
        has_lineage=spec.name in lineage_types(model),
        parents=parents,
        description=description,
        can_be_described=bool(description_location(spec)) or "documentation" in spec.aspects,
        deprecation=deprecation,
        owners=owners,
        tags=tags,
        terms=terms,
        domains=domains,
        links=labels.links_of(values),
        structured_properties=structured,
        columns=columns,
        facts=facts.main,
        properties=facts.properties,
        details=facts.details,
        ingestions=_ingestions(spec, group[urn]),
        mentions=mentions,
        known={it for it in map(entity_of, mentions) if it in related or is_named_only(it)},
    )


def _parents(
    urn: str, values: labels.Values, ancestors: Sequence[str], can_read: Callable[[str], bool]
) -> list[str]:
    """The ancestors of the entity, or else its browse path, after its platform."""
    stated = values[urn].get("dataPlatformInstance", {})
    path = [step.get("urn", step["id"]) for step in values[urn].get("browsePathsV2", {}).get("path", ())]
    # DataHub files an entity that has no path under "Default".
    below = ancestors or ([] if path == ["Default"] else path)
    every = dict.fromkeys((platform_of(urn, stated.get("platform")), stated.get("instance")))
    steps = [*every, *(it for it in below if it not in every)]
    return [it for it in steps if it and it != urn and (not it.startswith("urn:") or can_read(it))]


def _deprecation(urn: str, group: Group, can_read: Callable[[str], bool]) -> Deprecation | None:
    value = merged_aspect(urn, group, "deprecation")
    if not value or not value.get("deprecated"):
        return None
    replacement = value.get("replacement")
    return Deprecation(
        value.get("note") or None,
        value.get("decommissionTime") or None,
        replacement if replacement and can_read(replacement) else None,
        [value["associatedUrn"]],
    )


def _domains(urn: str, group: Group) -> list[Label]:
    value = merged_aspect(urn, group, "domains") or {}
    return [Label(domain, [value["associatedUrn"]]) for domain in dict.fromkeys(value.get("domains", ()))]


def _ingestions(spec: EntitySpec, entity: Entity) -> list[Ingestion]:
    runs: dict[str, Ingestion] = {}
    for name, stored in sorted(entity.aspects.items(), key=lambda item: -item[1].revision):
        if not (name in spec.aspects and spec.aspects[name].is_timeseries):
            run = runs.setdefault(stored.run_id, Ingestion(stored.run_id, stored.changed_at, []))
            run.aspects.append(name)
    return list(runs.values())
