"""Alation's dataflow API. Each of its kinds of credential is one of our tokens."""

from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Query

from streams.api.http.authentication import PUBLIC, Reader, Writer, caller_of, needs
from streams.api.http.inputs import Body, RawBody, Services, body_as, parse_json
from streams.api.http.replies import JsonReply
from streams.errors import BadRequest
from streams.model.pipeline.records import Origin
from streams.model.privileges import Caller, Privilege
from streams.service.integrations import alation

router = APIRouter()

_DATAFLOWS = "/integration/v2/dataflow"
KeyField = Annotated[str | None, Query(alias="keyField")]


class Handshake(msgspec.Struct, frozen=True):
    refresh_token: str = ""
    api_access_token: str = ""
    user_id: Any = None


@router.post("/integration/v1/validateRefreshToken", dependencies=[PUBLIC])
@router.post("/integration/v1/createAPIAccessToken", dependencies=[PUBLIC])
@router.post("/integration/v1/validateAPIAccessToken", dependencies=[PUBLIC])
def shake_hands(backend: Services, body: Annotated[Handshake, body_as(Handshake)]) -> JsonReply:
    """The client goes on with the access token of the reply, so the token that it sent is echoed."""
    secret = body.api_access_token or body.refresh_token
    caller_of(backend, secret)
    return JsonReply({"token_status": "ACTIVE", "api_access_token": secret, "user_id": body.user_id})


@router.post("/oauth/v2/token", dependencies=[PUBLIC])
def grant_token(backend: Services, body: RawBody) -> JsonReply:
    form = dict(parse_qsl(body.decode(errors="replace")))
    secret = form.get("client_secret", "")
    caller_of(backend, secret)
    if form.get("grant_type") != "client_credentials":
        raise BadRequest("grant_type must be client_credentials")
    return JsonReply({"access_token": secret, "token_type": "Bearer"})


@router.get(_DATAFLOWS)
def get_dataflows(backend: Services, caller: Reader, body: RawBody, key_field: KeyField = None) -> JsonReply:
    dataflows, paths = alation.get_dataflows(backend, parse_json(body or b"[]"), key_field)
    objects = [msgspec.structs.asdict(dataflow) for dataflow in dataflows]
    return JsonReply({"dataflow_objects": objects, "paths": msgspec.to_builtins(paths)})


@router.post(_DATAFLOWS)
def create_or_replace_dataflows(backend: Services, caller: Writer, body: Body) -> JsonReply:
    return _accepted(alation.create_or_replace(backend, body, Origin(caller.actor)))


@router.patch(_DATAFLOWS)
def update_dataflows(backend: Services, caller: Writer, body: Body) -> JsonReply:
    return _accepted(alation.update(backend, body, Origin(caller.actor)))


@router.delete(_DATAFLOWS)
def delete_dataflows(backend: Services, caller: Writer, body: Body, key_field: KeyField = None) -> JsonReply:
    return _accepted(alation.delete(backend, body, key_field, Origin(caller.actor)))


@router.get("/api/v1/bulk_metadata/job")
def get_job(
    backend: Services,
    caller: Annotated[Caller, needs(Privilege.READ, Privilege.WRITE)],
    job_id: Annotated[int, Query(alias="id", ge=0, lt=2**63)],
) -> JsonReply:
    return JsonReply(alation.job_report(backend, job_id))


def _accepted(job_id: int) -> JsonReply:
    return JsonReply({"job_id": job_id}, status_code=202)
