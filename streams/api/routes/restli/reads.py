"""Rest.li's reads of aspects and entities."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Query, Request
from orjson import Fragment

from streams.api.datahub import entity_json, targets
from streams.api.http.authentication import LimitedReader
from streams.api.http.inputs import (
    MAX_PAGE_SIZE,
    Count,
    Message,
    Offset,
    PathUrn,
    Services,
    Text,
    body_as,
    listed,
)
from streams.api.http.replies import JsonReply
from streams.errors import BadRequest, NotFound
from streams.model.metamodel.registry import EntitySpec
from streams.model.pipeline.records import Entity
from streams.model.privileges import Caller, Privilege
from streams.service.backend import Backend
from streams.service.read import listing
from streams.service.read.entities import get_entities

router = APIRouter()

Aspects = Annotated[list[str] | None, Query()]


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
def get_aspect(
    backend: Services, caller: LimitedReader, text: PathUrn, aspect: str, version: int = 0
) -> JsonReply:
    urn, spec = targets.readable(backend.model, caller, text)
    # Clients probe for aspects that a type may lack, and take only a 404 for "none".
    known = spec.aspects.get(aspect)
    stored = listing.read_aspect(backend, urn, aspect, version) if known else None
    if known is None or stored is None:
        raise NotFound(f"{urn} has no aspect {aspect[:200]}" + (f" of version {version}" if version else ""))
    return JsonReply({"version": version, "aspect": {known.record.name: Fragment(stored.json)}})


@router.get("/entitiesV2/{urn:path}")
def get_entity(backend: Services, caller: LimitedReader, text: PathUrn, aspects: Aspects = None) -> JsonReply:
    [found] = _read(backend, caller, [text], aspects)
    return JsonReply(entity_json.as_v2(*found))


@router.get("/entitiesV2")
def get_batch(
    backend: Services, caller: LimitedReader, request: Request, aspects: Aspects = None
) -> JsonReply:
    results = {
        found[1]: entity_json.as_v2(*found) for found in _read(backend, caller, _ids(request), aspects)
    }
    return JsonReply({"results": results, "statuses": {}, "errors": {}})


@router.get("/entities/{urn:path}")
def get_snapshot(
    backend: Services, caller: LimitedReader, text: PathUrn, aspects: Aspects = None
) -> JsonReply:
    [found] = _read(backend, caller, [text], aspects)
    return JsonReply(entity_json.as_snapshot(backend.model, *found))


@router.get("/entities")
def get_snapshots(
    backend: Services, caller: LimitedReader, request: Request, aspects: Aspects = None
) -> JsonReply:
    every = _read(backend, caller, _ids(request), aspects)
    results = {found[1]: entity_json.as_snapshot(backend.model, *found) for found in every}
    return JsonReply({"results": results, "statuses": {}, "errors": {}})


@router.post("/entities?action=exists")
def exists(
    backend: Services, caller: LimitedReader, body: Annotated[UrnRequest, body_as(UrnRequest)]
) -> JsonReply:
    urn, spec = targets.readable(backend.model, caller, body.urn)
    return JsonReply({"value": listing.read_aspect(backend, urn, spec.key.name) is not None})


@router.post("/entities?action=listUrns")
def list_urns(
    backend: Services, caller: LimitedReader, body: Annotated[ListRequest, body_as(ListRequest)]
) -> JsonReply:
    spec = backend.model.entity_named(body.entity)
    total, urns = listing.list_urns(
        backend, spec.name, body.start, body.count, caller.patterns(Privilege.READ)
    )
    return JsonReply({"value": {"start": body.start, "count": len(urns), "total": total, "entities": urns}})


@router.post("/aspects?action=getCount")
def count_aspects(
    backend: Services, caller: LimitedReader, body: Annotated[CountRequest, body_as(CountRequest)]
) -> JsonReply:
    patterns = caller.patterns(Privilege.READ)
    return JsonReply({"value": listing.count_aspects(backend, body.aspect, body.urn_like, patterns)})


def _read(
    backend: Backend, caller: Caller, texts: list[str], aspects: list[str] | None
) -> list[tuple[EntitySpec, str, Entity | None]]:
    specs = dict(targets.readable(backend.model, caller, text) for text in texts)
    entities = get_entities(backend, list(specs), targets.aspect_names(backend.model, listed(aspects)))
    return [(spec, urn, entities.get(urn)) for urn, spec in specs.items()]


def _ids(request: Request) -> list[str]:
    """Read before decoding, when the commas between URNs still differ from those inside them."""
    parameters = request.scope["query_string"].decode(errors="replace").split("&")
    ids = listed([each.removeprefix("ids=") for each in parameters if each.startswith("ids=")])
    if not 0 < len(ids) <= MAX_PAGE_SIZE:
        raise BadRequest(f"ids must list 1 to {MAX_PAGE_SIZE} encoded URNs, as in ids=List(a,b)")
    return [unquote(each.replace("+", " ")) for each in ids]
