"""Reads a request's token, and has it authenticated and admitted before the route runs."""

import base64
from collections.abc import Sequence
from functools import partial

from fastapi import Request
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from streams.api.http import scheduler
from streams.api.http.route_privileges import Need
from streams.service.auth.guarded_services import GuardedServices


async def guard(request: Request, needs: Sequence[Need]) -> None:
    """Runs before every route, and binds the services to the caller."""
    services: GuardedServices = request.app.state.services
    if services.tokens_are_on:
        wanted = [need for need in needs if not need.public]
        if wanted:
            check = partial(sign_in, services, _secret(request.headers))
            services = await scheduler.run(request, scheduler.Kind.CHECK, check)
        for need in wanted:
            services.authorizer.admit(*need.privileges, limited=need.limited)
    request.state.services = services


def sign_in(services: GuardedServices, secret: str) -> GuardedServices:
    """The services for the token's holder. An invalid token is a 401."""
    if (signed_in := services.for_token(secret)) is None:
        raise HTTPException(401, "the token has expired, is unknown or has been revoked")
    return signed_in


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
