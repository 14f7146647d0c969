"""The trace of a write, which clients poll in their ASYNC_WAIT mode."""

from fastapi import APIRouter

from streams.api.http.inputs import BodyAs
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import AnyCaller
from streams.model.metamodel.schema import Json
from streams.service.pipeline.trace import Trace, WriteStatus

router = APIRouter()

Asked = dict[str, list[str]]


@router.post("/openapi/v1/trace/write/{trace_id}")
def get_trace(
    services: AnyCaller, trace_id: str, asked: BodyAs[Asked], onlyIncludeErrors: bool = False
) -> JsonReply:
    """Says what became of a write. The body maps URNs to the names of their aspects."""
    reply: dict[str, Json] = {}
    for (urn, aspect), trace in services.trace_writes(trace_id, asked).items():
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
