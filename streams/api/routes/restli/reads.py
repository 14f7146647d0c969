"""Rest.li's reads of aspects, entities and relationships."""

from urllib.parse import unquote

from fastapi import APIRouter, Request
from orjson import Fragment

from streams.api.datahub import entity_json, targets
from streams.api.http.inputs import (
    MAX_PAGE_SIZE,
    BodyAs,
    Count,
    CountParam,
    ListParam,
    Message,
    Offset,
    OffsetParam,
    PathUrn,
    Text,
    listed,
)
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader
from streams.errors import BadRequest, NotFound
from streams.model.metamodel.registry import EntitySpec
from streams.model.pipeline.records import Entity
from streams.model.queries.graph import Side
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter()


class UrnRequest(Message):
    urn: str


class ListRequest(Message):
    entity: str
    start: Offset = 0
    count: Count = 10


class CountRequest(Message):
    aspect: Text
    urn_like: Text = "%"


@router.get("/aspects/{urn:path}")
def get_aspect(services: LimitedReader, text: PathUrn, aspect: str, version: int = 0) -> JsonReply:
    """Reads one aspect. Version 0 is the current one, 1 the first, and -1 the one before the current."""
    urn, spec = targets.readable(services, text)
    # Clients probe for aspects that a type may lack, and take only a 404 for "none".
    known = spec.aspects.get(aspect)
    stored = services.read_aspect(urn, aspect, version) if known else None
    if known is None or stored is None:
        raise NotFound(f"{urn} has no aspect {aspect[:200]}" + (f" of version {version}" if version else ""))
    return JsonReply({"version": version, "aspect": {known.record.name: Fragment(stored.json)}})


@router.get("/entitiesV2/{urn:path}")
def get_entity(services: LimitedReader, text: PathUrn, aspects: ListParam = None) -> JsonReply:
    """Reads an entity. An unknown one has only its key aspect."""
    [found] = _read(services, [text], aspects)
    return JsonReply(entity_json.as_v2(*found))


@router.get("/entitiesV2")
def get_batch(services: LimitedReader, request: Request, aspects: ListParam = None) -> JsonReply:
    """Reads the entities in `ids=List(...)`."""
    results = {found[1]: entity_json.as_v2(*found) for found in _read(services, _ids(request), aspects)}
    return JsonReply({"results": results, "statuses": {}, "errors": {}})


@router.get("/entities/{urn:path}")
def get_snapshot(services: LimitedReader, text: PathUrn, aspects: ListParam = None) -> JsonReply:
    """Reads an entity as a snapshot."""
    [found] = _read(services, [text], aspects)
    return JsonReply(entity_json.as_snapshot(services.model, *found))


@router.get("/entities")
def get_snapshots(services: LimitedReader, request: Request, aspects: ListParam = None) -> JsonReply:
    """Reads the entities in `ids=List(...)` as snapshots."""
    every = _read(services, _ids(request), aspects)
    results = {found[1]: entity_json.as_snapshot(services.model, *found) for found in every}
    return JsonReply({"results": results, "statuses": {}, "errors": {}})


@router.post("/entities?action=exists")
def exists(services: LimitedReader, body: BodyAs[UrnRequest]) -> JsonReply:
    """Says whether an entity exists, soft-deleted or not."""
    urn, spec = targets.readable(services, body.urn)
    return JsonReply({"value": services.read_aspect(urn, spec.key.name) is not None})


@router.post("/entities?action=listUrns")
def list_urns(services: LimitedReader, body: BodyAs[ListRequest]) -> JsonReply:
    """Lists the URNs of a type from the store, soft-deleted entities included."""
    spec = services.model.entity_named(body.entity)
    total, urns = services.list_urns(spec.name, body.start, body.count)
    return JsonReply({"value": {"start": body.start, "count": len(urns), "total": total, "entities": urns}})


@router.post("/aspects?action=getCount")
def count_aspects(services: LimitedReader, body: BodyAs[CountRequest]) -> JsonReply:
    """Counts the entities that have an aspect."""
    return JsonReply({"value": services.count_aspects(body.aspect, body.urn_like)})


@router.get("/relationships")
def get_relationships(
    services: LimitedReader,
    urn: str,
    direction: Side,
    types: ListParam = None,
    start: OffsetParam = 0,
    count: CountParam = 100,
) -> JsonReply:
    """Gives a page of an entity's edges."""
    urn, _ = targets.readable(services, urn)
    page = services.relationships([urn], direction, listed(types), start, count)[urn]
    edges = [{"type": edge.name, "entity": edge.other_end(urn)} for edge in page.relationships]
    return JsonReply({"start": start, "count": len(edges), "total": page.total, "relationships": edges})


def _read(
    services: GuardedServices, texts: list[str], aspects: list[str] | None
) -> list[tuple[EntitySpec, str, Entity | None]]:
    specs = dict(targets.readable(services, text) for text in texts)
    entities = services.get_entities(list(specs), targets.aspect_names(services.model, listed(aspects)))
    return [(spec, urn, entities.get(urn)) for urn, spec in specs.items()]


def _ids(request: Request) -> list[str]:
    """The URNs in `ids`, split before decoding, while the commas between URNs differ from those inside."""
    parameters = request.scope["query_string"].decode(errors="replace").split("&")
    ids = listed([each.removeprefix("ids=") for each in parameters if each.startswith("ids=")])
    if not 0 < len(ids) <= MAX_PAGE_SIZE:
        raise BadRequest(f"ids must list 1 to {MAX_PAGE_SIZE} encoded URNs, as in ids=List(a,b)")
    return [unquote(each.replace("+", " ")) for each in ids]
