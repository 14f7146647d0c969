"""Has the scheduler run each blocking route, as the kind of work that its privilege implies."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute

from streams.api.http import scheduler
from streams.api.http.route_privileges import needs_of
from streams.api.http.scheduler import Kind
from streams.model.privileges import Privilege

_REQUEST = inspect.Parameter("request", inspect.Parameter.KEYWORD_ONLY, annotation=Request)


def scheduled(route: APIRoute) -> Callable[..., Any]:
    """The route's function for FastAPI to call. An `async` one is left to run at once."""
    function, kind = route.endpoint, kind_of(route)
    if inspect.iscoroutinefunction(function):
        return function
    signature = inspect.signature(function)
    takes_request = "request" in signature.parameters

    @wraps(function)
    async def endpoint(**arguments: Any) -> Any:
        request = arguments["request"] if takes_request else arguments.pop("request")
        return await scheduler.run(request, kind, partial(function, **arguments))

    if not takes_request:
        vars(endpoint)["__signature__"] = signature.replace(
            parameters=[*signature.parameters.values(), _REQUEST]
        )
    return endpoint


def kind_of(route: APIRoute) -> Kind:
    privileges = {privilege for need in needs_of(route.dependant) for privilege in need.privileges}
    if not privileges or Privilege.READ in privileges:
        return Kind.READ
    return Kind.MAINTENANCE if privileges <= {Privilege.DELETE, Privilege.ADMIN} else Kind.WRITE
