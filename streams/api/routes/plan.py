"""Plans: what ingesting some files would change and break."""

from functools import partial

import msgspec
from fastapi import APIRouter, Request, Response

from streams.api.http import scheduler
from streams.api.http.inputs import BodyAs, Message
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader
from streams.model.queries.plan import SentFile
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter()


class PlanRequest(Message):
    files: list[SentFile]


@router.post("/api/plan")
async def plan(services: LimitedReader, request: Request, sent: BodyAs[PlanRequest]) -> Response:
    """Says what ingesting the files would change and break, and stores nothing."""
    return await scheduler.run(request, scheduler.Kind.PLAN, partial(_reply, services, sent))


def _reply(services: GuardedServices, sent: PlanRequest) -> Response:
    return Response(msgspec.json.encode(services.plan(sent.files)), media_type=JsonReply.media_type)
