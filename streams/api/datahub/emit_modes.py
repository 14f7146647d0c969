"""Writes proposals in DataHub's emit modes: synchronous, asynchronous, or waiting for the indexes."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from fastapi import Request

from streams.api.http import group_commit, scheduler
from streams.api.http.replies import JsonReply
from streams.model.pipeline.records import Proposal
from streams.service.auth.guarded_services import GuardedServices
from streams.service.pipeline.trace import new_trace_id

_SYNC_INDEX_HEADER = "x-datahub-sync-index-update"
# Such a body is translated on the event loop, so that its write can be seen to suit a group.
_SMALL_BODY_BYTES = 16 * 1024


@dataclass(frozen=True)
class Submission:
    """A request's proposals, and what to reply once they are stored or queued."""

    proposals: Sequence[Proposal]
    reply: object  # or a function that reads it after a synchronous write
    asynchronous: bool = False
    status: int = 200


def submitting(translate: Callable[..., Submission]) -> Callable[..., Awaitable[JsonReply]]:
    """Makes a route of a function that does no I/O. It must have the parameters `services` and `request`."""

    @wraps(translate)
    async def route(**arguments: Any) -> JsonReply:
        services, request = arguments["services"], arguments["request"]
        in_turn = partial(scheduler.run, request, scheduler.Kind.WRITE)
        if len(await request.body()) > _SMALL_BODY_BYTES:
            return await in_turn(lambda: _write(services, request, translate(**arguments)))
        submission = translate(**arguments)
        if submission.asynchronous or callable(submission.reply) or _awaited_urns(request, submission):
            return await in_turn(partial(_write, services, request, submission))
        write = submission.proposals, (trace_id := new_trace_id(0))
        alone = partial(services.store_now, *write)
        await group_commit.run(request, alone, (services.authorizer, *write), services.store_together)
        return _reply(submission, trace_id)

    vars(route)["__signature__"] = inspect.signature(translate).replace(return_annotation=JsonReply)
    return route


def _write(services: GuardedServices, request: Request, submission: Submission) -> JsonReply:
    proposals = submission.proposals
    trace_id = new_trace_id(len(proposals) if submission.asynchronous else 0)
    if submission.asynchronous:
        services.enqueue(proposals, trace_id)
    else:
        services.store_now(proposals, trace_id)
        if urns := _awaited_urns(request, submission):
            services.wait_for_indexes(sorted(urns))
    return _reply(submission, trace_id)


def _reply(submission: Submission, trace_id: str) -> JsonReply:
    headers = {"traceparent": f"00-{trace_id}-{trace_id[16:]}-01"}
    reply = submission.reply() if callable(submission.reply) else submission.reply
    return JsonReply(reply, submission.status, headers)


def _awaited_urns(request: Request, submission: Submission) -> set[str]:
    """The entities that the reply must find in the indexes."""
    everywhere = _asks_for_indexes(request.headers)
    return {
        it.urn
        for it in submission.proposals
        if it.urn and (everywhere or _asks_for_indexes(it.headers or {}))
    }


def _asks_for_indexes(headers: Mapping[str, str]) -> bool:
    return any(
        name.lower() == _SYNC_INDEX_HEADER and value.lower() == "true" for name, value in headers.items()
    )
