"""Finds the groups of siblings that a page of entities are in, in at most three queries."""

from collections.abc import Collection

from streams.model.metamodel.schema import Json
from streams.projections.views.siblings import GROUP_ASPECTS, GROUP_STEPS, group_of, listed_by
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities


def groups_of(backend: Backend, authorizer: Authorizer, urns: Collection[str]) -> dict[str, list[str]]:
    """Gives each URN's `group_of`, without the siblings that the caller may not read."""
    known: dict[str, dict[str, Json]] = {}
    asked: set[str] = set()
    wanted = set(urns)
    for _ in range(GROUP_STEPS + 1):
        if readable := list(filter(authorizer.can_read, wanted)):
            known |= {urn: it.values() for urn, it in get_entities(backend, readable, GROUP_ASPECTS).items()}
        asked |= wanted
        wanted = listed_by(wanted, known) - asked
    return {urn: group_of(urn, known) for urn in urns}
