"""Reads the tests and incidents of an entity and its siblings."""

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.urns.urn import entity_type_of
from streams.projections.health import health
from streams.projections.health.subjects import ASSERTION_INFO, INCIDENT_INFO
from streams.projections.views.checks import CHECK_ASPECTS, Check, Incident, check_from, incident_from
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from streams.service.read.health import entities_about
from streams.service.read.siblings import group_or_alone


class Checks(Struct, frozen=True):
    # The failing and the open ones come first.
    tests: list[Check]
    incidents: list[Incident]
    # Those that the entity's health counts, and that the caller may not read.
    hidden_failing: int
    hidden_open: int


def checks(backend: Backend, authorizer: Authorizer, urn: str, apart: bool = False) -> Checks:
    """An assertion's only test is itself."""
    group = group_or_alone(backend, authorizer, urn, apart)

    def about(aspect: str) -> dict[str, Json]:
        found = entities_about(backend, authorizer, group, aspect)
        return {it.urn: it.value for its in found.values() for it in its if not it.removed}

    wanted = group if entity_type_of(urn) == "assertion" else about(ASSERTION_INFO)
    stored = get_entities(backend, wanted, CHECK_ASPECTS).values()
    tests = [check_from(it.urn, it.values(), authorizer.can_read) for it in stored]
    own = [it.values() for it in get_entities(backend, group, health.OWN_ASPECTS).values()]
    return Checks(
        sorted(tests, key=Check.order),
        sorted((incident_from(*each) for each in about(INCIDENT_INFO).items()), key=Incident.order),
        sum(not authorizer.can_read(it) for it in health.failing_assertions(own)),
        sum(not authorizer.can_read(it) for it in health.active_incidents(own)),
    )
