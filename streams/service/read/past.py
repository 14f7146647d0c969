"""Reads entities' names and columns as they were at a past time, as far as their versions are kept."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from streams.model.pipeline.records import Entity
from streams.model.queries.times import last_revision_at
from streams.model.urns.urn import entity_type_of
from streams.projections.views.columns import Column, columns_of
from streams.projections.views.namesakes import qualify
from streams.projections.views.summary import Summary, naming_aspects, summary_of
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from streams.service.read.siblings import group_or_alone
from streams.service.read.summaries import summaries_of

_BATCH = 2_000
_SCHEMAS = ("schemaMetadata", "inputFields")
_BADGES = ("subTypes", "deprecation", "status")


def summaries_at(
    backend: Backend, authorizer: Authorizer, urns: Iterable[str], at: int | None
) -> tuple[dict[str, Summary], list[str]]:
    """Gives the summaries of that time, or of now for None, and the URNs whose names of then are not kept.

    Siblings, platforms and contexts are today's. A past summary counts no failing tests or open incidents.
    """
    today = summaries_of(backend, authorizer, urns)
    if at is None:
        return today, []
    members = {member for it in today.values() for member in (it.urn, *it.siblings)}
    naming = naming_aspects(backend.model)
    entities, lost = _entities_at(backend, authorizer.only_readable(members), {*naming, *_BADGES}, at)

    def past(now: Summary) -> Summary:
        group = {it: entities[it] for it in (now.urn, *now.siblings) if it in entities}
        then = summary_of(backend.model, now.urn, group)
        return replace(
            then,
            platform=now.platform,
            siblings=now.siblings,
            sibling_platforms=now.sibling_platforms,
            context=now.context,
        )

    summaries = {urn: past(now) for urn, now in today.items()}
    qualify(summaries.values())
    return summaries, [urn for urn in today if not naming.isdisjoint(lost.get(urn, ()))]


def columns_at(
    backend: Backend, authorizer: Authorizer, urn: str, at: int | None, merged: bool
) -> tuple[list[Column], bool]:
    """Gives an entity's or its group's columns at that time, or now, and whether those of then are kept."""
    members = group_or_alone(backend, authorizer, urn, not merged)
    entities, lost = (
        (get_entities(backend, members, _SCHEMAS), {})
        if at is None
        else _entities_at(backend, members, _SCHEMAS, at)
    )
    group = {it: entities.get(it) or Entity(it, entity_type_of(it), 0, {}) for it in members}
    return columns_of(urn, group, {}, authorizer.can_read), not lost


def _entities_at(
    backend: Backend, urns: list[str], aspects: Collection[str], at: int
) -> tuple[dict[str, Entity], dict[str, list[str]]]:
    """Gives the entities that had any of the aspects, and each one's aspects whose version is not kept.

    For such an aspect it takes the oldest version that is kept. A hard delete keeps none.
    """
    revision = last_revision_at(at)
    entities: dict[str, Entity] = {}
    lost: dict[str, list[str]] = {}
    for start in range(0, len(urns), _BATCH):
        batch = urns[start : start + _BATCH]
        with backend.storage.snapshot() as work:
            found = work.versions.read_nearest(batch, aspects, revision)
            lost |= {
                urn: list(aspects) for urn, exists in work.entities.presence(batch).items() if not exists
            }
        for (urn, name), stored in found.items():
            if stored.written > revision:
                if stored.version == 1:  # the entity did not have the aspect yet
                    continue
                lost.setdefault(urn, []).append(name)
            entities.setdefault(urn, Entity(urn, entity_type_of(urn), 0, {})).aspects[name] = stored
    return entities, lost
