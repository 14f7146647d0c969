"""Alation's dataflow API. Each of its kinds of credential is one of our tokens."""

from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, HTTPException, Query

from streams.api.http.authentication import sign_in
from streams.api.http.inputs import BodyAs, LargeBody, RawBody, parse_json
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import PUBLIC, Reader, Writer, needs
from streams.errors import BadRequest
from streams.model.privileges import Privilege
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter()

_DATAFLOWS = "/integration/v2/dataflow"
_MAX_FORM_BYTES = 64 * 1024
KeyField = Annotated[str | None, Query(alias="keyField")]


class TokenRequest(msgspec.Struct, frozen=True):
    refresh_token: str = ""
    api_access_token: str = ""
    user_id: Any = None


@router.post("/integration/v1/validateRefreshToken")
@router.post("/integration/v1/createAPIAccessToken")
@router.post("/integration/v1/validateAPIAccessToken")
def validate_token(services: Annotated[GuardedServices, PUBLIC], body: BodyAs[TokenRequest]) -> JsonReply:
    """Checks the token and echoes it, because the client goes on with the access token of the reply."""
    secret = body.api_access_token or body.refresh_token
    sign_in(services, secret)
    return JsonReply({"token_status": "ACTIVE", "api_access_token": secret, "user_id": body.user_id})


@router.post("/oauth/v2/token")
def grant_token(services: Annotated[GuardedServices, PUBLIC], body: RawBody) -> JsonReply:
    if len(body) > _MAX_FORM_BYTES:
        raise HTTPException(413, f"the form is over the limit of {_MAX_FORM_BYTES:,} bytes")
    form = dict(parse_qsl(body.decode(errors="replace")))
    secret = form.get("client_secret", "")
    sign_in(services, secret)
    if form.get("grant_type") != "client_credentials":
        raise BadRequest("grant_type must be client_credentials")
    return JsonReply({"access_token": secret, "token_type": "Bearer"})


@router.get(_DATAFLOWS)
def get_dataflows(services: Reader, body: RawBody, key_field: KeyField = None) -> JsonReply:
    """Reads the dataflows whose ids the body lists, or all, with their paths."""
    dataflows, paths = services.get_dataflows(parse_json(body or b"[]"), key_field)
    objects = [msgspec.structs.asdict(dataflow) for dataflow in dataflows]
    return JsonReply({"dataflow_objects": objects, "paths": msgspec.to_builtins(paths)})


@router.post(_DATAFLOWS)
def create_or_replace_dataflows(services: Writer, body: LargeBody) -> JsonReply:
    """Creates or replaces dataflows and their paths."""
    return _accepted(services.create_or_replace_dataflows(body))


@router.patch(_DATAFLOWS)
def update_dataflows(services: Writer, body: LargeBody) -> JsonReply:
    """Changes dataflows and their paths."""
    return _accepted(services.update_dataflows(body))


@router.delete(_DATAFLOWS)
def delete_dataflows(services: Writer, body: RawBody, key_field: KeyField = None) -> JsonReply:
    """Deletes the dataflows whose ids the body lists."""
    return _accepted(services.delete_dataflows(parse_json(body), key_field))


@router.get("/api/v1/bulk_metadata/job")
def get_job(
    services: Annotated[GuardedServices, needs(Privilege.READ, Privilege.WRITE)],
    job_id: Annotated[int, Query(alias="id", ge=0, lt=2**63)],
) -> JsonReply:
    """Reports on one of the calls that change dataflows."""
    return JsonReply(services.job_report(job_id))


def _accepted(job_id: int) -> JsonReply:
    return JsonReply({"job_id": job_id}, status_code=202)
