"""Reads what an entity's page shows: its profile, its members and its runs."""

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity
from streams.model.queries.graph import EdgeFilter
from streams.model.queries.search import Criterion, SearchRequest, Sort
from streams.model.urns.urn import entity_type_of
from streams.projections.search.display_names import display_name
from streams.projections.views.profile import Profile, profile_of
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.lineage.relationships import scroll_edges
from streams.service.lineage.walks import find_start
from streams.service.read.shown import get_entities
from streams.service.search.queries import search

MAX_MEMBERS = 500
RUNS_PER_PAGE = 25

_MEMBERSHIP = (
    "IsPartOf", "TaggedWith", "TermedWith", "AssociatedWith", "OwnedBy", "IsMemberOfGroup",
    "SchemaFieldTaggedWith", "SchemaFieldWithGlossaryTerm", "EditableSchemaFieldTaggedWith",
    "EditableSchemaFieldWithGlossaryTerm",
)  # fmt: skip
_RUN_FIELDS = ("parentTemplate", "inputs", "outputs")
_RUN_ASPECTS = (
    "dataProcessInstanceProperties",
    "dataProcessInstanceRunEvent",
    "dataProcessInstanceRelationships",
)


class Run(Struct, frozen=True):
    urn: str
    name: str
    job: str | None
    status: str | None
    started: int | None
    duration: int | None


def profile(backend: Backend, authorizer: Authorizer, urn: str) -> Profile:
    """Reads the profile: empty if only lineage mentions the URN. Raises `NotFound` if nothing does."""
    entity = get_entities(backend, [authorizer.readable(urn)]).get(urn)
    if entity is None:
        find_start(backend, urn, None, authorizer.can_read)
    return profile_of(backend.model, entity or Entity(urn, entity_type_of(urn), 0, {}))


def members(backend: Backend, authorizer: Authorizer, urn: str) -> tuple[list[str], bool]:
    """Lists what a container, flow, tag, term, domain or owner holds, and says whether there is more."""
    among = EdgeFilter(
        names=_MEMBERSHIP, destinations=(authorizer.readable(urn),), include_soft_deleted=False
    )
    found = scroll_edges(backend, authorizer.limited(among), MAX_MEMBERS)
    return list(dict.fromkeys(edge.source for edge in found.relationships)), found.scroll_id is not None


def runs(backend: Backend, authorizer: Authorizer, urn: str, start: int) -> tuple[int, list[Run]]:
    """Counts the runs of a job or flow, or those that used a dataset, and gives a page, newest first."""
    request = SearchRequest(
        types=["dataProcessInstance"],
        filter=[[Criterion(field, [authorizer.readable(urn)])] for field in _RUN_FIELDS],
        sort=[Sort("created", descending=True)],
        start=start,
        count=RUNS_PER_PAGE,
        summaries=False,
    )
    found = search(backend, authorizer.limited(request))
    entities = get_entities(backend, [hit.urn for hit in found.hits], _RUN_ASPECTS, latest_points=True)
    return found.total, [_run(backend, entities[hit.urn]) for hit in found.hits if hit.urn in entities]


def _run(backend: Backend, entity: Entity) -> Run:
    values = entity.values()
    properties, event, relationships = (values.get(name, {}) for name in _RUN_ASPECTS)
    started = properties.get("created", {}).get("time") or None
    return Run(
        entity.urn,
        display_name(backend.model, entity.urn, values.get),
        relationships.get("parentTemplate"),
        event.get("result", {}).get("type") or event.get("status"),
        started,
        _duration(event, started),
    )


def _duration(event: Json, started: int | None) -> int | None:
    if "durationMillis" in event:
        return int(event["durationMillis"])
    has_ended = event.get("status") == "COMPLETE"
    return (
        event["timestampMillis"] - started
        if has_ended and 0 < (started or 0) <= event["timestampMillis"]
        else None
    )
