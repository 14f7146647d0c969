"""Reads the versions in which the upstreams' schemas, lineage and deprecations changed."""

from functools import partial

from msgspec.structs import replace

from streams.model.metamodel.registry import Model
from streams.model.queries.diagnosis import GapKind
from streams.model.urns.columns import entity_of
from streams.model.urns.platforms import platform_of
from streams.projections.diagnosis import changes
from streams.projections.diagnosis.columns import ColumnSources
from streams.projections.diagnosis.evidence import Event, HeldEdge
from streams.projections.diagnosis.unread import unread_marked
from streams.projections.search.display_names import display_name
from streams.service.diagnosis.survey import DEPRECATIONS, MAX_COLUMN_EDGES, SCHEMA, Survey


def examine_changes(model: Model, survey: Survey, column: str | None) -> None:
    """Adds their events and gaps to the survey."""
    upstreams, window, events = survey.upstreams, survey.window, survey.events
    edges, sources = upstreams.edges, None
    if column is not None:
        reached = upstreams.reached
        asserted = _column_edges(survey, list(reached))
        column_edges = [it for it in asserted if entity_of(it[0]) in reached and entity_of(it[1]) in reached]
        sources = ColumnSources(upstreams, column, column_edges)
        edges = edges + [it for it in column_edges if it[4] and sources.is_certain(it[0])]
    slots = survey.to_compare | {(it[4], it[5]) for it in edges if it[4] and it[5]}
    versions = survey.work.recent.versions(slots, window.first_revision, (SCHEMA, *DEPRECATIONS))
    events += changes.deletion_events(survey.deletions)
    for event in changes.edge_events(edges, versions, survey.deletions, partial(_name_of, model)):
        if event.time >= window.since and event.related in upstreams.reached:
            events.append(event)
    of_columns: list[Event] = []
    for (urn, aspect), kept in versions.items():
        if aspect in DEPRECATIONS:
            events += changes.deprecation_events(urn, kept)
        elif aspect == SCHEMA:
            if changes.lacks_versions(kept, window):
                survey.gaps[GapKind.VERSIONS_DROPPED].add(urn)
            of_columns += changes.schema_events(urn, kept)
    if sources:
        judged = (replace(it, certainty=sources.certainty(it.entity, it.columns)) for it in of_columns)
        events += (it for it in judged if it.certainty)
    elif of_columns:
        readers = set[str]().union(*map(upstreams.readers_of_group, {it.entity for it in of_columns}))
        members = [it for reader in readers for it in upstreams.group(reader)]
        events += unread_marked(of_columns, upstreams, _column_edges(survey, members))


def _column_edges(survey: Survey, owners: list[str]) -> list[HeldEdge]:
    edges = survey.work.recent.column_edges_of(owners, survey.window.first_revision, MAX_COLUMN_EDGES)
    # A part of them would rule out changes that the rest let through.
    return [] if len(edges) == MAX_COLUMN_EDGES else edges


def _name_of(model: Model, urn: str) -> str:
    """Names an entity with its platform, since a dbt node and its table have one name."""
    name, platform = display_name(model, urn), platform_of(urn)
    return f"{name} ({display_name(model, platform)})" if platform else name
