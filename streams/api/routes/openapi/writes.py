"""OpenAPI v3's writes, and the deletes of v2 and v3."""

from typing import Any

from fastapi import APIRouter, Request, Response

from streams.api.datahub import targets
from streams.api.datahub.emit_modes import Submission, submitting
from streams.api.datahub.entity_writes import (
    Async,
    CreationParams,
    change_type_of,
    echo,
    proposal_in_path,
    submission,
)
from streams.api.http.inputs import LargeBody, LargeBodyAs, ListParam, listed
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedDeleter, Proposer
from streams.errors import BadRequest
from streams.model.privileges import Privilege
from streams.translate.datahub.batches import take_batch
from streams.translate.datahub.openapi import proposals_of_entities

router = APIRouter()

ByType = dict[str, list[Any]]


@router.api_route("/openapi/v3/entity/generic", methods=["POST", "PATCH"])
@submitting
def write_any_types(
    services: Proposer, request: Request, body: LargeBodyAs[ByType], asynchronous: Async = True
) -> Submission:
    """Writes or patches entities of several types, listed under their types' names."""
    by_type = {
        name: proposals_of_entities(services.model.entity_named(name), elements, change_type_of(request))
        for name, elements in body.items()
    }
    proposals = take_batch(proposal for each in by_type.values() for proposal in each)
    reply = {name: echo(each) for name, each in by_type.items()}
    return submission(proposals, asynchronous, reply)


@router.api_route("/openapi/v3/entity/{entity_type}", methods=["POST", "PATCH"])
@submitting
def write_entities(
    services: Proposer, request: Request, entity_type: str, body: LargeBody, asynchronous: Async = True
) -> Submission:
    """Writes or patches entities, sent as `[{"urn": ..., "<aspect>": {"value": ...}}]`."""
    spec = services.model.entity_named(entity_type)
    proposals = proposals_of_entities(spec, body, change_type_of(request))
    return submission(proposals, asynchronous, echo(proposals))


@router.api_route("/openapi/v3/entity/{entity_type}/{urn:path}", methods=["POST", "PATCH"])
@submitting
def write_aspect(
    services: Proposer,
    request: Request,
    body: LargeBody,
    creation: CreationParams,
    asynchronous: Async = False,
) -> Submission:
    """Writes or patches the aspect whose name follows the URN, sent as `{"value": ...}`."""
    proposals = [proposal_in_path(services, request, body, creation)]
    return submission(proposals, asynchronous, echo(proposals)[0])


@router.delete("/openapi/v2/entity/{entity_type}/{urn:path}")
@router.delete("/openapi/v3/entity/{entity_type}/{urn:path}")
def delete(
    services: LimitedDeleter,
    request: Request,
    aspects: ListParam = None,
    aspectNames: ListParam = None,
    clear: bool = False,
) -> Response:
    """Deletes the entity, or the aspects named, or with `clear` all but its key."""
    urn, spec, in_path = targets.in_path(services, Privilege.DELETE, request)
    asked = listed(aspects) + listed(aspectNames)
    names = [in_path] if in_path else [targets.aspect(spec, name).name for name in asked]
    if clear:
        names = [name for name in spec.aspects if name != spec.key.name]
    if (aspects, aspectNames) != (None, None) and not names:
        raise BadRequest("aspects names no aspect; leave it out to delete the whole entity")
    # Deleting the key may be refused, and no other aspect may have gone by then.
    for name in [spec.key.name] if not names or spec.key.name in names else names:
        services.delete_aspect(urn, name)
    return JsonReply({})
