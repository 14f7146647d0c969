"""Finds the groups of siblings that a page of entities are in, in at most three queries."""

from collections.abc import Collection, Mapping

from streams.model.pipeline.records import Entity
from streams.projections.views.siblings import GROUP_ASPECTS, find_groups
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities


def groups_of(backend: Backend, authorizer: Authorizer, urns: Collection[str]) -> dict[str, list[str]]:
    """Gives each URN's `group_of`, without the siblings that the caller may not read."""

    def read(wanted: Collection[str]) -> Mapping[str, Entity]:
        readable = list(filter(authorizer.can_read, wanted))
        return get_entities(backend, readable, GROUP_ASPECTS) if readable else {}

    return find_groups(urns, read)


def group_or_alone(backend: Backend, authorizer: Authorizer, urn: str, apart: bool) -> list[str]:
    """Gives one entity's group, or with `apart` only itself. It is refused outside the caller's patterns."""
    authorizer.readable(urn)
    return [urn] if apart else groups_of(backend, authorizer, [urn])[urn]
