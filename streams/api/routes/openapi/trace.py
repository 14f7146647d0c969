"""The trace of a write, which clients poll in their ASYNC_WAIT mode."""

from typing import Annotated

from fastapi import APIRouter

from streams.api.http.authentication import AnyCaller
from streams.api.http.inputs import Services, body_as
from streams.api.http.replies import JsonReply
from streams.errors import Forbidden
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.service.write.trace import Trace, WriteStatus, trace_writes

router = APIRouter()

Asked = dict[str, list[str]]


@router.post("/openapi/v1/trace/write/{trace_id}")
def get_trace(
    backend: Services,
    caller: AnyCaller,
    trace_id: str,
    asked: Annotated[Asked, body_as(Asked)],
    onlyIncludeErrors: bool = False,
) -> JsonReply:
    # Whoever could make the change may follow it, without the privilege to read.
    for urn in asked:
        if not any(caller.may(privilege, urn) for privilege in Privilege):
            raise Forbidden(f"none of this token's privileges covers {quoted(urn)}")
    reply: dict[str, Json] = {}
    for (urn, aspect), trace in trace_writes(backend, trace_id, asked).items():
        if not (onlyIncludeErrors and _has_not_failed(trace)):
            reply.setdefault(urn, {})[aspect] = _as_json(trace)
    return JsonReply(reply)


def _has_not_failed(trace: Trace) -> bool:
    return trace.stored not in (WriteStatus.ERROR, WriteStatus.UNKNOWN)


def _as_json(trace: Trace) -> Json:
    message = {"writeMessage": trace.message} if trace.message else {}
    return {
        "success": _has_not_failed(trace),  # true while pending, or the client gives up
        "primaryStorage": {"writeStatus": trace.stored, **message},
        "searchStorage": {"writeStatus": trace.indexed},
    }
