"""Reads what an entity's page shows: its profile and its members."""

from streams.model.pipeline.records import Entity
from streams.model.queries.graph import EdgeFilter
from streams.model.queries.search import SearchRequest
from streams.model.urns.urn import entity_type_of
from streams.projections.views.facts import LEFT_OUT
from streams.projections.views.places import (
    PARENT_ASPECTS,
    heading_of,
    is_named_only,
    listed_relationships,
    members_filter,
    parent_of,
)
from streams.projections.views.profile import Profile, profile_of
from streams.projections.views.siblings import SIBLINGS, Group
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.lineage.relationships import scroll_edges
from streams.service.lineage.walks import find_start
from streams.service.read.entities import column_entities, existing_urns
from streams.service.read.shown import get_entities
from streams.service.read.siblings import group_or_alone, groups_of
from streams.service.search.queries import scroll

MAX_MEMBERS = 500

_MAX_ANCESTORS = 20


def profile(backend: Backend, authorizer: Authorizer, urn: str, apart: bool = False) -> Profile:
    """Reads the profile of the entity's group, or with `apart` its own.

    It is empty if the URN is only mentioned. Raises `NotFound` if nothing mentions it, which can be a slip.
    """
    spec = backend.model.entity_named(entity_type_of(authorizer.readable(urn)))
    aspects = [name for name, it in spec.aspects.items() if not (it.is_timeseries and name in LEFT_OUT)]
    group = get_entities(backend, [urn], aspects, latest_points=True)
    if not group:
        if not is_named_only(urn):
            find_start(backend, urn, None, authorizer.can_read)
        group = {urn: Entity(urn, spec.name, 0, {})}
    elif SIBLINGS in group[urn].aspects and not apart:
        order = groups_of(backend, authorizer, [urn])[urn]
        group |= get_entities(backend, set(order) - {urn}, aspects, latest_points=True)
        group = {member: group[member] for member in order if member in group}
    ancestors, columns = _ancestors(backend, authorizer, group[urn]), _column_entities(backend, group)
    return profile_of(backend.model, urn, group, ancestors, columns, authorizer.can_read)


def _ancestors(backend: Backend, authorizer: Authorizer, entity: Entity) -> list[str]:
    """The outermost first. It stops at a cycle, and at one that the caller may not read."""
    chain, found = [entity.urn], entity.aspects
    while len(chain) <= _MAX_ANCESTORS:
        parent = parent_of(chain[-1], {name: found[name].value() for name in PARENT_ASPECTS & found.keys()})
        if parent is None or parent in chain or not authorizer.can_read(parent):
            break
        chain.append(parent)
        stored = get_entities(backend, [parent], PARENT_ASPECTS).get(parent)
        found = stored.aspects if stored else {}
    return chain[:0:-1]


def _column_entities(backend: Backend, group: Group) -> dict[str, Entity]:
    holders = [
        member for member, it in group.items() if {"schemaMetadata", "inputFields"} & it.aspects.keys()
    ]
    urns = [urn for each in column_entities(backend, holders).values() for urn in each] if holders else []
    return get_entities(backend, urns) if urns else {}


def members(
    backend: Backend, authorizer: Authorizer, urn: str, after: str | None = None, apart: bool = False
) -> tuple[list[tuple[str, str]], str | None]:
    """Gives a page of what belongs or refers to an entity, with headings, and the next page's `after`."""
    entity_type = entity_type_of(authorizer.readable(urn))
    if searched := members_filter(urn):
        request = SearchRequest(filter=searched, count=MAX_MEMBERS, summaries=False)
        result = scroll(backend, authorizer.limited(request), after)
        return [("Assets", hit.urn) for hit in result.hits], result.next_scroll_id
    group = group_or_alone(backend, authorizer, urn, apart or entity_type != "dataset")
    names = listed_relationships(backend.model, is_stored=bool(existing_urns(backend, [urn])))
    among = EdgeFilter(names=names, destinations=tuple(group), include_soft_deleted=False)
    found = scroll_edges(backend, authorizer.limited(among), MAX_MEMBERS, after)
    listed = ((heading_of(edge.name, entity_type), edge.source) for edge in found.relationships)
    return list(dict.fromkeys(listed)), found.scroll_id
