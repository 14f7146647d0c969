"""Reads of entities by URN and by scrolling a search, in OpenAPI v2 and v3, and v3's batch read."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta

from streams.api.datahub import entity_reads, targets
from streams.api.datahub.entity_json import as_openapi_v2, as_v3, as_v3_aspect
from streams.api.datahub.entity_reads import AspectParams, EntitySelection, ScrollParams
from streams.api.http.inputs import MAX_PAGE_SIZE, BodyAs
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader
from streams.errors import BadRequest, NotFound
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.model.text import quoted

router = APIRouter()

_MAX_OLD_VERSIONS = 1_000  # each is a query

Batch = Annotated[list[Json], Meta(max_length=MAX_PAGE_SIZE)]


@router.post("/openapi/v3/entity/scroll")
def scroll_entities(
    services: LimitedReader, body: BodyAs[EntitySelection], scroll: ScrollParams
) -> JsonReply:
    """Scrolls through a search. Without `aspects` it gives only URNs, and with an empty list every aspect."""
    return entity_reads.scrolled(services, body, scroll, is_v2=False)


@router.get("/openapi/v2/entity/{entity_type}")
@router.get("/openapi/v3/entity/{entity_type}")
def scroll_type(
    services: LimitedReader, request: Request, entity_type: str, scroll: ScrollParams, aspects: AspectParams
) -> JsonReply:
    """Scrolls through the entities of a type, with the aspects named or else all."""
    return entity_reads.scrolled(services, EntitySelection([entity_type], aspects), scroll, _is_v2(request))


@router.post("/openapi/v3/entity/{entity_type}/batchGet")
def get_batch(
    services: LimitedReader, entity_type: str, elements: BodyAs[Batch], systemMetadata: bool = False
) -> JsonReply:
    """Reads many entities. Each element has a `urn`, and a key for each aspect that is wanted.

    An aspect's `headers` may ask for an old version, as `If-Version-Match`.
    """
    spec = services.model.entity_named(entity_type)
    wanted: dict[str, set[str]] = {}
    versions: dict[tuple[str, str], int] = {}
    for element in elements:
        if not isinstance(element.get("urn"), str):
            raise BadRequest('each element of the body needs a "urn"')
        urn, _ = targets.readable(services, element["urn"], spec)
        names = targets.aspect_names(services.model, element.keys() - {"urn"})
        wanted.setdefault(urn, set()).update(spec.aspects if names is None else names)
        for key, asked in element.items():
            if version := _version_in(asked):
                versions |= {
                    (urn, name): version for name in targets.aspect_names(services.model, [key]) or ()
                }
    if len(versions) > _MAX_OLD_VERSIONS:
        raise BadRequest(
            f"one request can ask for {_MAX_OLD_VERSIONS} old versions, and this for {len(versions)}"
        )
    found = entity_reads.read(services, list(wanted), sorted(set().union(*wanted.values())))
    chosen = {urn: {name: held[name] for name in held if name in wanted[urn]} for urn, held in found.items()}
    for (urn, name), version in versions.items():
        chosen.setdefault(urn, {}).pop(name, None)
        if stored := services.read_aspect(urn, name, version):
            chosen[urn][name] = stored
    return JsonReply([as_v3(urn, held, systemMetadata) for urn, held in chosen.items() if held])


def _version_in(asked: object) -> int:
    headers = asked.get("headers") if isinstance(asked, dict) else None
    sent = headers.items() if isinstance(headers, dict) else ()
    version = next((value for name, value in sent if name.lower() == "if-version-match"), 0)
    try:
        return int(str(version))
    except ValueError:
        raise BadRequest(f"If-Version-Match must be a whole number, and is {quoted(version)}") from None


@router.api_route("/openapi/v2/entity/{entity_type}/{urn:path}", methods=["GET", "HEAD"])
@router.api_route("/openapi/v3/entity/{entity_type}/{urn:path}", methods=["GET", "HEAD"])
def get_one(
    services: LimitedReader,
    request: Request,
    aspects: AspectParams,
    version: int = 0,
    systemMetadata: bool = False,
) -> Response:
    """Reads an entity, or one aspect if its name follows the URN."""
    urn, spec, aspect = targets.in_path(services, Privilege.READ, request)
    if aspect is None:
        held = entity_reads.read(services, [urn], aspects).get(urn)
        if not held and services.read_aspect(urn, spec.key.name) is None:
            raise NotFound(f"{urn} does not exist")
        reply = (as_openapi_v2 if _is_v2(request) else as_v3)(urn, held or {}, systemMetadata)
    elif stored := services.read_aspect(urn, aspect, version):
        reply = as_v3_aspect(stored, systemMetadata)
    else:
        raise NotFound(f"{urn} has no aspect {aspect}" + (f" of version {version}" if version else ""))
    return Response(status_code=204) if request.method == "HEAD" else JsonReply(reply)


def _is_v2(request: Request) -> bool:
    return bool(request.scope["route"].path.startswith("/openapi/v2/"))
