"""OpenAPI's reads of entities: by URN, in batches, and by scrolling a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from msgspec import Meta

from streams.api.datahub import entity_json, targets
from streams.api.datahub.searches import SliceParams, is_structured
from streams.api.http.inputs import MAX_PAGE_SIZE, BodyAs, CountParam, ListParam, Message, listed
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader
from streams.errors import BadRequest, NotFound
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import StoredAspect
from streams.model.privileges import Privilege
from streams.model.queries.filters import parse_filter, parse_sort
from streams.model.queries.search import SearchRequest
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter()

Batch = Annotated[list[Json], Meta(max_length=MAX_PAGE_SIZE)]


class V2Batch(Message):
    urns: Annotated[list[str], Meta(max_length=MAX_PAGE_SIZE)]
    aspect_names: Sequence[str] = ()
    with_system_metadata: bool = False


class Selection(Message):
    entities: Sequence[str] = ()
    aspects: Sequence[str] = ()
    filter: Any = None
    sort_criteria: Sequence[Any] = ()


@dataclass(frozen=True)
class Scroll:
    part: SliceParams
    query: str = "*"
    count: CountParam = 10
    scrollId: str | None = None
    sort: str = "urn"
    sortOrder: Literal["ASCENDING", "DESCENDING"] = "ASCENDING"
    systemMetadata: bool = False
    includeSoftDelete: bool = False


@router.post("/openapi/v3/entity/scroll")
def scroll_entities(
    services: LimitedReader, body: BodyAs[Selection], scroll: Annotated[Scroll, Depends()]
) -> JsonReply:
    return _scrolled(services, body, scroll)


@router.get("/openapi/v3/entity/{entity_type}")
def scroll_type(
    services: LimitedReader, entity_type: str, scroll: Annotated[Scroll, Depends()], aspects: ListParam = None
) -> JsonReply:
    return _scrolled(services, Selection([entity_type], listed(aspects)), scroll)


@router.post("/openapi/v3/entity/{entity_type}/batchGet")
def get_batch(
    services: LimitedReader, entity_type: str, elements: BodyAs[Batch], systemMetadata: bool = False
) -> JsonReply:
    spec = services.model.entity_named(entity_type)
    wanted: dict[str, set[str]] = {}
    for element in elements:
        if not isinstance(element.get("urn"), str):
            raise BadRequest('each element of the body needs a "urn"')
        urn, _ = targets.readable(services, element["urn"], spec)
        names = targets.aspect_names(services.model, element.keys() - {"urn"})
        wanted.setdefault(urn, set()).update(spec.aspects if names is None else names)
    found = _read(services, list(wanted), sorted(set().union(*wanted.values())))
    chosen = {urn: {name: held[name] for name in held if name in wanted[urn]} for urn, held in found.items()}
    return JsonReply([entity_json.as_v3(urn, held, systemMetadata) for urn, held in chosen.items() if held])


@router.post("/openapi/v2/entity/batch/{entity_type}")
def get_v2_batch(services: LimitedReader, entity_type: str, body: BodyAs[V2Batch]) -> JsonReply:
    spec = services.model.entity_named(entity_type)
    urns = [targets.readable(services, text, spec)[0] for text in body.urns]
    entities = [
        {
            "urn": urn,
            "aspects": {
                name: entity_json.as_v3_aspect(held[name], body.with_system_metadata) for name in held
            },
        }
        for urn, held in _read(services, urns, body.aspect_names).items()
    ]
    return JsonReply({"entities": entities})


@router.api_route("/openapi/v3/entity/{entity_type}/{urn:path}", methods=["GET", "HEAD"])
def get_one(
    services: LimitedReader,
    request: Request,
    aspects: ListParam = None,
    version: int = 0,
    systemMetadata: bool = False,
) -> Response:
    urn, spec, aspect = targets.in_path(services, Privilege.READ, request)
    if aspect is None:
        held = _read(services, [urn], listed(aspects)).get(urn)
        if not held and services.read_aspect(urn, spec.key.name) is None:
            raise NotFound(f"{urn} does not exist")
        reply = entity_json.as_v3(urn, held or {}, systemMetadata)
    elif stored := services.read_aspect(urn, aspect, version):
        reply = entity_json.as_v3_aspect(stored, systemMetadata)
    else:
        raise NotFound(f"{urn} has no aspect {aspect}" + (f" of version {version}" if version else ""))
    return Response(status_code=204) if request.method == "HEAD" else JsonReply(reply)


def _scrolled(services: GuardedServices, selection: Selection, scroll: Scroll) -> JsonReply:
    order = selection.sort_criteria or [{"field": scroll.sort, "order": scroll.sortOrder}]
    request = SearchRequest(
        text=scroll.query,
        structured=is_structured(scroll.query),
        types=[services.model.entity_named(name).name for name in selection.entities],
        all_types=not selection.entities,
        filter=parse_filter(selection.filter),
        include_soft_deleted=scroll.includeSoftDelete,
        sort=[parse_sort(each) for each in order],
        count=scroll.count,
        summaries=False,
    )
    page = services.scroll(request, scroll.scrollId or None)
    urns = [hit.urn for hit in page.hits if scroll.part.holds(hit.urn)]
    found = _read(services, urns, selection.aspects)
    entities = [entity_json.as_v3(urn, found.get(urn, {}), scroll.systemMetadata) for urn in urns]
    more = {"scrollId": page.next_scroll_id} if page.next_scroll_id else {}
    return JsonReply({"entities": entities, "totalCount": page.total, **more})


def _read(
    services: GuardedServices, urns: Sequence[str], aspects: Sequence[str]
) -> dict[str, dict[str, StoredAspect]]:
    """Reads the aspects of each URN, in the order asked for. Leaves out an entity with none of them."""
    names = targets.aspect_names(services.model, aspects)
    # A timeseries is given by its latest point, but only to those who name it.
    with_points = any(services.model.aspects[name].is_timeseries for name in names or ())
    found = services.get_entities(urns, names, latest_points=with_points)
    return {urn: found[urn].aspects for urn in urns if urn in found and found[urn].aspects}
