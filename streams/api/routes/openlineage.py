"""OpenLineage over HTTP. The answer waits only for Kafka, because Spark drops events behind a slow server."""

from itertools import islice

from fastapi import APIRouter, HTTPException, Response

from streams.api.http.inputs import RawBody
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import Writer
from streams.errors import Cause, Refusal
from streams.translate.openlineage.events import split_batch

router = APIRouter()

_MAX_LISTED_FAILURES = 1000


@router.post("/api/v1/lineage")
@router.post("/openapi/api/v1/lineage")  # where Python posts if DataHub's base URL lacks its last slash
def post_event(services: Writer, body: RawBody) -> Response:
    """Queues one OpenLineage event."""
    if refusal := services.enqueue_openlineage([body]).get(0):
        raise _refused(refusal)
    return Response(status_code=201)


@router.post("/openapi/openlineage/api/v1/lineage")
def post_event_as_to_datahub(services: Writer, body: RawBody) -> Response:
    """Queues one OpenLineage event, and answers 200 as DataHub does."""
    post_event(services, body)
    return Response(status_code=200)


@router.post("/api/v1/lineage/batch")
@router.post("/openapi/openlineage/api/v1/lineage/batch")
def post_batch(services: Writer, body: RawBody) -> JsonReply:
    """Queues a list of OpenLineage events, and names those that it refuses."""
    try:
        events = split_batch(body)
    except Refusal as refusal:
        raise _refused(refusal) from None
    refusals = services.enqueue_openlineage(events)
    listed = islice(refusals.items(), _MAX_LISTED_FAILURES)
    failed = [{"index": index, "reason": it.reason, "retriable": False} for index, it in listed]
    summary = {"received": len(events), "successful": len(events) - len(refusals), "failed": len(refusals)}
    status = "partial_success" if failed else "success"
    return JsonReply({"status": status, "summary": summary, "failed_events": failed})


def _refused(refusal: Refusal) -> HTTPException:
    return HTTPException(413 if refusal.cause is Cause.OVER_LIMIT else 400, refusal.reason)
