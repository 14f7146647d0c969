"""The parts of writes that OpenAPI v2 and v3 share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request
from orjson import Fragment

from streams.api.datahub import targets
from streams.api.datahub.emit_modes import Submission
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal
from streams.service.auth.guarded_services import GuardedServices
from streams.translate.datahub.openapi import proposal_of_envelope

Async = Annotated[bool, Query(alias="async")]


@dataclass(frozen=True)
class Creation:
    createIfNotExists: bool = False
    createIfEntityNotExists: bool = False


CreationParams = Annotated[Creation, Depends()]


def proposal_in_path(
    services: GuardedServices, request: Request, envelope: object, creation: Creation
) -> Proposal:
    """The proposal for the aspect that the path names."""
    urn, spec, aspect = targets.in_path(services, None, request)
    if aspect is None:
        raise BadRequest(f"the path must end in the name of one of a {spec.name}'s aspects")
    change_type = change_type_of(request)
    if change_type is ChangeType.PATCH:
        envelope = envelope if isinstance(envelope, dict) and "value" in envelope else {"value": envelope}
    elif creation.createIfNotExists or creation.createIfEntityNotExists:
        change_type = ChangeType.CREATE_ENTITY if creation.createIfEntityNotExists else ChangeType.CREATE
    return proposal_of_envelope(spec, urn, aspect, envelope, change_type)


def change_type_of(request: Request) -> ChangeType:
    return ChangeType.PATCH if request.method == "PATCH" else ChangeType.UPSERT


def submission(proposals: Sequence[Proposal], asynchronous: bool, reply: object) -> Submission:
    return Submission(proposals, reply, asynchronous, 202 if asynchronous else 200)


def echo(proposals: Sequence[Proposal]) -> list[Json]:
    """Lists the proposals with one element for each URN: the client traces only a URN's last element."""
    elements: dict[str | None, Json] = {}
    for proposal in proposals:
        element = elements.setdefault(proposal.urn, {"urn": proposal.urn})
        element[str(proposal.aspect)] = {"value": Fragment(proposal.payload or b"{}")}
    return list(elements.values())
