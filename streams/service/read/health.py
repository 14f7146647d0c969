"""Reads the health, assertions, incidents and contracts of a page of entities, in two queries each."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import is_removed
from streams.projections.health import health
from streams.projections.health.subjects import subjects_in
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities


class About(Struct, frozen=True):
    """An assertion, an incident or a contract, with the aspect that names its subjects."""

    urn: str
    value: Json
    removed: bool


def health_of(
    backend: Backend,
    authorizer: Authorizer,
    urns: Iterable[str],
    detailed: bool = True,
    groups: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, list[health.Health]]:
    """Gives the health of those that exist and that the caller may read.

    With `detailed`, their assertions and active incidents are read too, as far as the caller may.
    One that is in `groups` gets the health of its whole group.
    """
    members = {urn: (groups or {}).get(urn, [urn]) for urn in urns}
    everyone = {member for group in members.values() for member in group}
    found = get_entities(backend, authorizer.only_readable(everyone), health.OWN_ASPECTS)
    own = {urn: entity.values() for urn, entity in found.items()}
    wanted = authorizer.only_readable(health.detailed_urns(list(own.values()))) if detailed else []
    found = get_entities(backend, wanted, health.DETAIL_ASPECTS) if wanted else {}
    details = {urn: entity.values() for urn, entity in found.items()}
    return {
        urn: health.health_of([own[it] for it in group if it in own], details)
        for urn, group in members.items()
        if urn in own
    }


def entities_about(
    backend: Backend, authorizer: Authorizer, urns: Iterable[str], aspect: str
) -> dict[str, list[About]]:
    """Lists by URN, for each entity, those whose `aspect` is about it and that the caller may read."""
    subjects = authorizer.only_readable(urns)
    candidates = backend.storage.read(lambda work: work.aspects.entities_about(subjects))
    wanted = authorizer.only_readable({it for each in candidates.values() for it in each})
    found: dict[str, list[About]] = {urn: [] for urn in subjects}
    for urn, entity in sorted(get_entities(backend, wanted, [aspect, "status"]).items()) if wanted else ():
        if stored := entity.aspects.get(aspect):
            status = entity.aspects.get("status")
            about = About(urn, stored.value(), is_removed(status.json if status else None))
            for subject in found.keys() & subjects_in(aspect, about.value):
                found[subject].append(about)
    return found
