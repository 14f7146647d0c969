"""OpenAPI v3's writes and deletes."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from orjson import Fragment

from streams.api.datahub import targets
from streams.api.datahub.emit_modes import Submission, submitting
from streams.api.http.inputs import LargeBody, LargeBodyAs, ListParam, listed
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedDeleter, Proposer
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal
from streams.model.privileges import Privilege
from streams.translate.datahub.batches import take_batch
from streams.translate.datahub.openapi import proposal_of_envelope, proposals_of_entities

router = APIRouter()

Async = Annotated[bool, Query(alias="async")]
ByType = dict[str, list[Any]]


@router.api_route("/openapi/v3/entity/generic", methods=["POST", "PATCH"])
@submitting
def write_any_types(
    services: Proposer, request: Request, body: LargeBodyAs[ByType], asynchronous: Async = True
) -> Submission:
    by_type = {
        name: proposals_of_entities(services.model.entity_named(name), elements, _change_type(request))
        for name, elements in body.items()
    }
    proposals = take_batch(proposal for each in by_type.values() for proposal in each)
    reply = {name: _echo(each) for name, each in by_type.items()}
    return _submission(proposals, asynchronous, reply)


@router.api_route("/openapi/v3/entity/{entity_type}", methods=["POST", "PATCH"])
@submitting
def write_entities(
    services: Proposer, request: Request, entity_type: str, body: LargeBody, asynchronous: Async = True
) -> Submission:
    spec = services.model.entity_named(entity_type)
    proposals = proposals_of_entities(spec, body, _change_type(request))
    return _submission(proposals, asynchronous, _echo(proposals))


@router.api_route("/openapi/v3/entity/{entity_type}/{urn:path}", methods=["POST", "PATCH"])
@submitting
def write_aspect(
    services: Proposer,
    request: Request,
    body: LargeBody,
    asynchronous: Async = False,
    createIfNotExists: bool = False,
    createIfEntityNotExists: bool = False,
) -> Submission:
    urn, spec, aspect = targets.in_path(services, None, request)
    if aspect is None:
        raise BadRequest(f"the path must end in the name of one of a {spec.name}'s aspects")
    change_type = _change_type(request)
    if change_type is ChangeType.PATCH:
        body = body if isinstance(body, dict) and "value" in body else {"value": body}
    elif createIfNotExists or createIfEntityNotExists:
        change_type = ChangeType.CREATE_ENTITY if createIfEntityNotExists else ChangeType.CREATE
    proposals = [proposal_of_envelope(spec, urn, aspect, body, change_type)]
    return _submission(proposals, asynchronous, _echo(proposals)[0])


@router.delete("/openapi/v3/entity/{entity_type}/{urn:path}")
def delete(
    services: LimitedDeleter, request: Request, aspects: ListParam = None, clear: bool = False
) -> Response:
    """Deletes the entity, or the aspects named, or with `clear` all but its key."""
    urn, spec, in_path = targets.in_path(services, Privilege.DELETE, request)
    names = [in_path] if in_path else [targets.aspect(spec, name).name for name in listed(aspects)]
    if clear:
        names = [name for name in spec.aspects if name != spec.key.name]
    if aspects is not None and not names:
        raise BadRequest("aspects names no aspect; leave it out to delete the whole entity")
    # Deleting the key may be refused, and no other aspect may have gone by then.
    for name in [spec.key.name] if not names or spec.key.name in names else names:
        services.delete_aspect(urn, name)
    return JsonReply({})


def _change_type(request: Request) -> ChangeType:
    return ChangeType.PATCH if request.method == "PATCH" else ChangeType.UPSERT


def _submission(proposals: Sequence[Proposal], asynchronous: bool, reply: object) -> Submission:
    return Submission(proposals, reply, asynchronous, 202 if asynchronous else 200)


def _echo(proposals: Sequence[Proposal]) -> list[Json]:
    """Lists the proposals with one element for each URN: the client traces only a URN's last element."""
    elements: dict[str | None, Json] = {}
    for proposal in proposals:
        element = elements.setdefault(proposal.urn, {"urn": proposal.urn})
        element[str(proposal.aspect)] = {"value": Fragment(proposal.payload or b"{}")}
    return list(elements.values())
