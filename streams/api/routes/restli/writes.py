"""Rest.li's writes. Each answers 200, since the Java SDK takes a 202 for a failure."""

from itertools import chain, repeat
from typing import Any

import msgspec
from fastapi import APIRouter, Request

from streams.api.datahub.emit_modes import write_for
from streams.api.http.inputs import LargeBodyAs, Message
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import Proposer
from streams.translate.datahub.batches import take_batch
from streams.translate.datahub.restli import proposal_of_restli
from streams.translate.datahub.snapshots import proposals_of_snapshot
from streams.translate.datahub.usage import proposal_of_usage

router = APIRouter()

_SUCCESS = {"value": "success"}


class Mode(Message, kw_only=True):
    # A boolean, its text, or DataHub's default "unset".
    asynchronous: bool | str = msgspec.field(name="async", default=False)

    @property
    def is_async(self) -> bool:
        return str(self.asynchronous).lower() == "true"


class OneProposal(Mode):
    proposal: Any


class Proposals(Mode):
    proposals: list[Any]


class Snapshot(Message):
    value: Any


class OneSnapshot(Message):
    entity: Snapshot
    system_metadata: Any = None


class Snapshots(Message):
    entities: list[Snapshot]
    system_metadata: list[Any] = msgspec.field(default_factory=list)


class Usage(Message):
    buckets: list[Any]


@router.post("/aspects?action=ingestProposal")
def ingest_proposal(services: Proposer, request: Request, body: LargeBodyAs[OneProposal]) -> JsonReply:
    proposal = proposal_of_restli(body.proposal, escaped_twice="x-datahub-py-cli-version" in request.headers)
    return JsonReply(_SUCCESS, headers=write_for(services, request, [proposal], body.is_async))


@router.post("/aspects?action=ingestProposalBatch")
def ingest_proposals(services: Proposer, request: Request, body: LargeBodyAs[Proposals]) -> JsonReply:
    proposals = take_batch(map(proposal_of_restli, body.proposals))
    return JsonReply(_SUCCESS, headers=write_for(services, request, proposals, body.is_async))


@router.post("/entities?action=ingest")
def ingest_snapshot(services: Proposer, request: Request, body: LargeBodyAs[OneSnapshot]) -> JsonReply:
    proposals = proposals_of_snapshot(services.model, body.entity.value, body.system_metadata)
    return JsonReply({}, headers=write_for(services, request, proposals))


@router.post("/entities?action=batchIngest")
def ingest_snapshots(services: Proposer, request: Request, body: LargeBodyAs[Snapshots]) -> JsonReply:
    metadata = chain(body.system_metadata, repeat(None))
    proposals = take_batch(
        proposal
        for snapshot, its_metadata in zip(body.entities, metadata, strict=False)
        for proposal in proposals_of_snapshot(services.model, snapshot.value, its_metadata)
    )
    return JsonReply({}, headers=write_for(services, request, proposals))


@router.post("/usageStats?action=batchIngest")
def ingest_usage(services: Proposer, request: Request, body: LargeBodyAs[Usage]) -> JsonReply:
    proposals = take_batch(map(proposal_of_usage, body.buckets))
    return JsonReply({}, headers=write_for(services, request, proposals))
