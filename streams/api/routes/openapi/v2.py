"""OpenAPI v2's batch read and writes, whose aspects lie under `aspects`, and its scroll of a timeseries."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from msgspec import Meta
from orjson import Fragment

from streams.api.datahub import entity_reads, targets
from streams.api.datahub.emit_modes import Submission, submitting
from streams.api.datahub.entity_json import as_openapi_v2
from streams.api.datahub.entity_writes import Async, CreationParams, echo, proposal_in_path, submission
from streams.api.http.inputs import MAX_PAGE_SIZE, BodyAs, LargeBody, LargeBodyAs, Message, MillisParam
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader, Proposer
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal
from streams.model.queries.timeseries import Point, Selection
from streams.service.auth.guarded_services import GuardedServices
from streams.translate.datahub.openapi import proposals_of_entities

router = APIRouter(prefix="/openapi/v2")


class EntityBatch(Message):
    urns: Annotated[list[str], Meta(max_length=MAX_PAGE_SIZE)]
    aspect_names: Sequence[str] = ()
    with_system_metadata: bool = False


class SentEntity(Message):
    urn: str
    aspects: Json


SentEntities = list[SentEntity]


# It comes first, because the path of one aspect's write matches it too.
@router.post("/entity/batch/{entity_type}")
def get_batch(services: LimitedReader, entity_type: str, body: BodyAs[EntityBatch]) -> JsonReply:
    """Reads many entities, with the aspects named or else all."""
    spec = services.model.entity_named(entity_type)
    urns = [targets.readable(services, text, spec)[0] for text in body.urns]
    found = entity_reads.read(services, urns, body.aspect_names)
    return JsonReply(
        {"entities": [as_openapi_v2(urn, it, body.with_system_metadata) for urn, it in found.items()]}
    )


@router.post("/entity/{entity_type}")
@submitting
def write_entities(
    services: Proposer,
    request: Request,
    entity_type: str,
    body: LargeBodyAs[SentEntities],
    asynchronous: Async = True,
) -> Submission:
    """Writes entities. Each of their `aspects` is `{"value": ...}`."""
    spec = services.model.entity_named(entity_type)
    proposals = proposals_of_entities(spec, [it.aspects | {"urn": it.urn} for it in body], ChangeType.UPSERT)
    return submission(proposals, asynchronous, _echo(proposals))


@router.api_route("/entity/{entity_type}/{urn:path}", methods=["POST", "PATCH"])
@submitting
def write_aspect(
    services: Proposer,
    request: Request,
    body: LargeBody,
    creation: CreationParams,
    asynchronous: Async = False,
    systemMetadata: bool = False,
) -> Submission:
    """Writes or patches the aspect whose name follows the URN. The body is the value or the patch itself."""
    proposal = proposal_in_path(services, request, {"value": body}, creation)
    urn, aspect = str(proposal.urn), str(proposal.aspect)
    if asynchronous or not services.authorizer.can_read(urn):
        return submission([proposal], asynchronous, _echo([proposal])[0])
    return Submission([proposal], partial(_as_stored, services, urn, aspect, systemMetadata))


@router.get("/timeseries/{entity_type}/{aspect}")
def scroll_points(
    services: LimitedReader,
    entity_type: str,
    aspect: str,
    count: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 10,
    scrollId: str | None = None,
    startTimeMillis: MillisParam = None,
    endTimeMillis: MillisParam = None,
    systemMetadata: bool = False,
) -> JsonReply:
    """Scrolls through one aspect's points on all the entities of a type, newest first."""
    spec = services.model.entity_named(entity_type)
    chosen = Selection(
        aspect=targets.aspect(spec, aspect).name,
        entity_type=spec.name,
        start=startTimeMillis,
        end=endTimeMillis,
    )
    page = services.scroll_points(chosen, count, scrollId)
    more = {"scrollId": page.scroll_id} if page.scroll_id else {}
    return JsonReply({"results": [_point(point, systemMetadata) for point in page.points], **more})


def _echo(proposals: Sequence[Proposal]) -> list[Json]:
    return [{"urn": element.pop("urn"), "aspects": element} for element in echo(proposals)]


def _as_stored(services: GuardedServices, urn: str, aspect: str, with_metadata: bool) -> Json:
    return as_openapi_v2(urn, entity_reads.read(services, [urn], [aspect]).get(urn, {}), with_metadata)


def _point(point: Point, with_metadata: bool) -> Json:
    message_id = point.value().get("messageId")
    return {
        "urn": point.urn,
        "timestampMillis": point.time,
        "event": Fragment(point.json),
        **({} if message_id is None else {"messageId": message_id}),
        **({"systemMetadata": point.system_metadata} if with_metadata else {}),
    }
