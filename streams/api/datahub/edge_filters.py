"""Applies a relationship scroll's `edgeFilter`, which names fields as DataHub's graph index does."""

from msgspec.structs import replace

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_filter
from streams.model.queries.graph import EdgeFilter, EdgeScroll, Relationship
from streams.model.queries.search import Condition, Filter
from streams.model.text import quoted
from streams.model.urns.urn import entity_type_of
from streams.projections.timeseries.fields import meets
from streams.service.auth.guarded_services import GuardedServices

_FIELDS = (
    *("relationshipType", "source.urn", "source.entityType", "destination.urn", "destination.entityType"),
    *("via", "createdOn", "createdActor", "updatedOn", "updatedActor"),
)
# One request reads no more than their product, so a page can be short, or empty, and not be the last.
_EDGES_A_READ, _READS = 1_000, 20


def parse_edge_filter(sent: object) -> Filter:
    branches = parse_filter(sent)
    for field in (each.field.removesuffix(".keyword") for branch in branches for each in branch):
        if field not in _FIELDS and not field.startswith("properties."):
            raise BadRequest(
                f"edgeFilter can name {', '.join(_FIELDS)} and properties.*, not {quoted(field)}"
            )
    return branches if all(branches) else ()


def scroll_matching(
    services: GuardedServices, among: EdgeFilter, branches: Filter, count: int, scroll_id: str | None
) -> EdgeScroll:
    """Reads the next edges that meet the filter."""
    if not branches:
        return services.scroll_edges(among, count, scroll_id)
    among = replace(among, names=among.names or _types_named(branches))
    found: list[Relationship] = []
    for _ in range(_READS):
        page = services.scroll_edges(among, _EDGES_A_READ, scroll_id)
        places, room = _places(page, branches), count - len(found)
        if len(places) > room:  # read it again, for the scroll id at the last edge that fits
            page = services.scroll_edges(among, places[room - 1] + 1, scroll_id)
            places = _places(page, branches)
        found += [page.relationships[place] for place in places]
        if (scroll_id := page.scroll_id) is None or len(found) >= count:
            break
    return EdgeScroll(found, scroll_id)


def ends_and_type(edge: Relationship) -> Json:
    return {
        "relationshipType": edge.name,
        "source": {"urn": edge.source, "entityType": entity_type_of(edge.source)},
        "destination": {"urn": edge.destination, "entityType": entity_type_of(edge.destination)},
    }


def _places(page: EdgeScroll, branches: Filter) -> list[int]:
    return [place for place, edge in enumerate(page.relationships) if meets(_fields_of(edge), branches)]


def _fields_of(edge: Relationship) -> Json:
    return ends_and_type(edge) | {
        "via": edge.via,
        "createdOn": edge.created_on,
        "createdActor": edge.created_actor,
        "updatedOn": edge.updated_on,
        "updatedActor": edge.updated_actor,
        "properties": edge.properties,
    }


def _types_named(branches: Filter) -> tuple[str, ...]:
    """The only relationship types that can meet the filter, so that the store skips the others. () is any."""
    named = [
        {
            value
            for each in branch
            if each.field == "relationshipType" and each.condition in (Condition.EQUAL, Condition.IN)
            for value in (() if each.negated else each.values)
        }
        for branch in branches
    ]
    return tuple(sorted(set().union(*named))) if all(named) else ()
