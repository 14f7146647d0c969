"""GraphQL, at the paths of DataHub's back end and of its front end."""

import re
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Request

from streams.api.graphql.engine.execution import answer
from streams.api.http import scheduler
from streams.api.http.inputs import BodyAs, Message, parse_json
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import needs
from streams.errors import BadRequest
from streams.model.privileges import Privilege
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter()

# Which of these is needed depends on the fields that are selected.
_Client = Annotated[
    GuardedServices,
    needs(Privilege.READ, Privilege.WRITE, Privilege.EDIT_LINEAGE, Privilege.DELETE, limited=True),
]
# Only chooses the lane, before the query is parsed. A wrong guess changes no answer.
_MUTATION = re.compile(r"^[ \t]*mutation\b", re.MULTILINE)


class Operation(Message):
    query: str
    variables: dict[str, Any] | str = {}  # noqa: RUF012 - msgspec copies it
    operation_name: str = ""


@router.post("/api/graphql")
@router.post("/api/v2/graphql")
async def graphql(services: _Client, request: Request, sent: BodyAs[Operation]) -> JsonReply:
    kind = scheduler.Kind.WRITE if _MUTATION.search(sent.query) else scheduler.Kind.READ
    return await scheduler.run(request, kind, partial(_reply, services, sent))


def _reply(services: GuardedServices, sent: Operation) -> JsonReply:
    variables = sent.variables
    if isinstance(variables, str):  # as some editors send them
        variables = parse_json(variables.encode() or b"{}") or {}
    if not isinstance(variables, dict):
        raise BadRequest("variables must be an object")
    return JsonReply(*answer(services, sent.query, variables, sent.operation_name or None))
