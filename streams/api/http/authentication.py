"""What a route needs of its caller. `guard` runs before each; one that declares nothing needs admin."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, cast

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from streams.api.http.inputs import Services
from streams.errors import Forbidden
from streams.model.privileges import ANYONE, Caller, Privilege
from streams.service.auth.tokens import authenticate
from streams.service.backend import Backend


@dataclass(frozen=True)
class Need:
    """As a dependency, it gives the caller that `guard` let in."""

    # Any one of them will do. With none, so will any valid token.
    privileges: tuple[Privilege, ...] = ()
    # The route applies a token's URN patterns itself. Otherwise a limited token is refused.
    limited: bool = False
    public: bool = False

    async def __call__(self, request: Request) -> Caller:
        return cast(Caller, request.state.caller)

    def check(self, caller: Caller) -> None:
        held = [privilege for privilege in self.privileges if caller.has(privilege)]
        if self.privileges and not held:
            raise Forbidden(f"this token lacks the {' or '.join(self.privileges)} privilege")
        if held and not self.limited and all(caller.patterns(each) is not None for each in held):
            caller.require_all(held[0])


def needs(*privileges: Privilege, limited: bool = False) -> Any:
    return Depends(Need(privileges, limited))


PUBLIC = Depends(Need(public=True))
AnyCaller = Annotated[Caller, needs()]
Reader = Annotated[Caller, needs(Privilege.READ)]
Writer = Annotated[Caller, needs(Privilege.WRITE)]
Deleter = Annotated[Caller, needs(Privilege.DELETE)]
Admin = Annotated[Caller, needs(Privilege.ADMIN)]
LimitedReader = Annotated[Caller, needs(Privilege.READ, limited=True)]
LimitedWriter = Annotated[Caller, needs(Privilege.WRITE, limited=True)]
LimitedLineageEditor = Annotated[Caller, needs(Privilege.EDIT_LINEAGE, limited=True)]
LimitedDeleter = Annotated[Caller, needs(Privilege.DELETE, limited=True)]
# Which of these a proposal needs depends on what it changes.
Proposer = Annotated[Caller, needs(Privilege.WRITE, Privilege.EDIT_LINEAGE, Privilege.DELETE, limited=True)]

_NOBODY = Caller(ANYONE.actor, {})


def needs_of(dependant: Dependant) -> list[Need]:
    return list(_declared(dependant)) or [Need((Privilege.ADMIN,))]


async def guard(request: Request, backend: Services) -> None:
    if not backend.settings.api_tokens:
        request.state.caller = ANYONE
        return
    wanted = needs_of(request.scope["route"].dependant)
    if all(need.public for need in wanted):
        request.state.caller = _NOBODY
        return
    caller = await run_in_threadpool(caller_of, backend, _secret(request.headers))
    for need in wanted:
        need.check(caller)
    request.state.caller = caller


def caller_of(backend: Backend, secret: str) -> Caller:
    caller = authenticate(backend, secret) if backend.settings.api_tokens else ANYONE
    if caller is None:
        raise HTTPException(401, "the token is unknown or has been revoked")
    return caller


def _declared(dependant: Dependant) -> Iterator[Need]:
    for dependency in dependant.dependencies:
        if isinstance(dependency.call, Need):
            yield dependency.call
        yield from _declared(dependency)


def _secret(headers: Headers) -> str:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        secret = credentials
    elif scheme.lower() == "basic":
        secret = _basic_secret(credentials)
    else:
        secret = headers.get("token", "")  # Alation's clients
    if not secret.strip():
        raise HTTPException(401, 'a token is needed: send the header "Authorization: Bearer <token>"')
    return secret.strip()


def _basic_secret(credentials: str) -> str:
    try:
        user, _, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return ""
    return password or user
