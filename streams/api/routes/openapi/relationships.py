"""OpenAPI's relationships: those of one entity, and scrolls over all of them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from msgspec.structs import replace

from streams.api.datahub import targets
from streams.api.datahub.edge_filters import ends_and_type, parse_edge_filter, scroll_matching
from streams.api.datahub.searches import SliceParams
from streams.api.http.inputs import (
    MAX_PAGE_SIZE,
    BodyAs,
    CountParam,
    ListParam,
    Message,
    OffsetParam,
    Text,
    listed,
)
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_filter
from streams.model.queries.graph import EdgeFilter, Relationship, Side
from streams.model.queries.search import Condition, Criterion, Filter
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter()


class EdgesRequest(Message):
    source_filter: Any = None
    destination_filter: Any = None
    edge_filter: Any = None


class LineageRequest(Message):
    urns: tuple[Text, ...] = ()


@dataclass(frozen=True)
class Scroll:
    part: SliceParams
    relationshipTypes: ListParam = None
    count: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 10
    scrollId: str | None = None
    includeSoftDelete: bool = False


@router.get("/openapi/relationships/v1/")
def get_related_entities(
    services: LimitedReader,
    urn: str,
    direction: Side,
    relationshipTypes: ListParam = None,
    start: OffsetParam = 0,
    count: CountParam = 200,
) -> JsonReply:
    """Gives a page of the entities at the other end of an entity's edges."""
    urn, _ = targets.readable(services, urn)
    page = services.relationships([urn], direction, listed(relationshipTypes), start, count)[urn]
    edges = [
        {"urn": edge.other_end(urn), "relationshipType": edge.name, **({"via": edge.via} if edge.via else {})}
        for edge in page.relationships
    ]
    return JsonReply({"start": start, "count": len(edges), "total": page.total, "entities": edges})


@router.post("/openapi/v3/relationship/scroll")
def scroll_relationships(
    services: LimitedReader,
    body: BodyAs[EdgesRequest],
    scroll: Annotated[Scroll, Depends()],
    sourceTypes: ListParam = None,
    destinationTypes: ListParam = None,
    direction: Side = Side.OUTGOING,
) -> JsonReply:
    """Scrolls through the edges that meet filters on their ends and on their own fields."""
    ends = [
        (_urns_in(body.source_filter), _types(services, sourceTypes)),
        (_urns_in(body.destination_filter), _types(services, destinationTypes)),
    ]
    # Followed inwards, an edge is reached from its destination.
    (sources, source_types), (others, other_types) = ends if direction is Side.OUTGOING else ends[::-1]
    among = EdgeFilter(
        sources=sources, source_types=source_types, destinations=others, destination_types=other_types
    )
    return _scrolled(services, scroll, among, parse_edge_filter(body.edge_filter))


@router.post("/openapi/v3/lineage/scroll")
def scroll_lineage(
    services: LimitedReader,
    body: BodyAs[LineageRequest],
    scroll: Annotated[Scroll, Depends()],
    direction: Literal["UPSTREAM", "DOWNSTREAM"] | None = None,
) -> JsonReply:
    """Scrolls through the lineage edges of some entities, or of all."""
    among = EdgeFilter(
        lineage_only=True,
        upstream_of=() if direction == "DOWNSTREAM" else body.urns,
        downstream_of=() if direction == "UPSTREAM" else body.urns,
    )
    return _scrolled(services, scroll, among)


def _scrolled(
    services: GuardedServices, scroll: Scroll, among: EdgeFilter, branches: Filter = ()
) -> JsonReply:
    names = tuple(listed(scroll.relationshipTypes))
    among = replace(among, names=names, include_soft_deleted=scroll.includeSoftDelete)
    page = scroll_matching(services, among, branches, scroll.count, scroll.scrollId or None)
    results = [
        _as_json(edge, among.lineage_only) for edge in page.relationships if scroll.part.holds(edge.source)
    ]
    return JsonReply({"results": results, **({"scrollId": page.scroll_id} if page.scroll_id else {})})


def _as_json(edge: Relationship, as_lineage: bool) -> Json:
    lineage = {"upstream": edge.upstream, "downstream": edge.downstream} if as_lineage else {}
    return ends_and_type(edge) | lineage


def _types(services: GuardedServices, names: list[str] | None) -> tuple[str, ...]:
    return tuple(services.model.entity_named(name).name for name in listed(names))


def _urns_in(sent: object) -> tuple[str, ...]:
    branches = parse_filter(sent)
    if not all(branches):
        return ()
    urns = set().union(*(set.intersection(*map(_listed_urns, branch)) for branch in branches))
    # No URNs would read as no restriction, and no edge has an empty end.
    return tuple(urn for urn in urns if "\0" not in urn) or (("",) if branches else ())


def _listed_urns(criterion: Criterion) -> set[str]:
    if (
        criterion.field != "urn"
        or criterion.negated
        or criterion.condition not in (Condition.EQUAL, Condition.IN)
    ):
        raise BadRequest('a filter on an edge\'s end may only say that "urn" is EQUAL to some values')
    return set(criterion.values)
