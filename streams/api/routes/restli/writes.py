"""Rest.li's writes. Each answers 200, since the Java SDK takes a 202 for a failure."""

from itertools import chain, repeat
from typing import Any

import msgspec
from fastapi import APIRouter, Request

from streams.api.datahub.emit_modes import Submission, submitting
from streams.api.http.inputs import LargeBodyAs, Message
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
@submitting
def ingest_proposal(services: Proposer, request: Request, body: LargeBodyAs[OneProposal]) -> Submission:
    """Applies or queues one proposal."""
    proposal = proposal_of_restli(body.proposal, escaped_twice="x-datahub-py-cli-version" in request.headers)
    return Submission([proposal], _SUCCESS, body.is_async)


@router.post("/aspects?action=ingestProposalBatch")
@submitting
def ingest_proposals(services: Proposer, request: Request, body: LargeBodyAs[Proposals]) -> Submission:
    """Applies or queues a batch of proposals."""
    proposals = take_batch(map(proposal_of_restli, body.proposals))
    return Submission(proposals, _SUCCESS, body.is_async)


@router.post("/entities?action=ingest")
@submitting
def ingest_snapshot(services: Proposer, request: Request, body: LargeBodyAs[OneSnapshot]) -> Submission:
    """Stores the aspects of one snapshot."""
    proposals = proposals_of_snapshot(services.model, body.entity.value, body.system_metadata)
    return Submission(proposals, {})


@router.post("/entities?action=batchIngest")
@submitting
def ingest_snapshots(services: Proposer, request: Request, body: LargeBodyAs[Snapshots]) -> Submission:
    """Stores the aspects of several snapshots."""
    metadata = chain(body.system_metadata, repeat(None))
    proposals = take_batch(
        proposal
        for snapshot, its_metadata in zip(body.entities, metadata, strict=False)
        for proposal in proposals_of_snapshot(services.model, snapshot.value, its_metadata)
    )
    return Submission(proposals, {})


@router.post("/usageStats?action=batchIngest")
@submitting
def ingest_usage(services: Proposer, request: Request, body: LargeBodyAs[Usage]) -> Submission:
    """Stores buckets of usage as points of `datasetUsageStatistics`."""
    proposals = take_batch(map(proposal_of_usage, body.buckets))
    return Submission(proposals, {})
