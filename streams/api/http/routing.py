"""Finds a request's route, under any of the ways in which clients spell its path."""

from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import parse_qsl

from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import Scope

from streams.api.http.endpoints import Endpoint

# DataHub's front end serves the back end's routes under this path.
_FRONT_END_PREFIX = "/api/gms"


class Routes:
    """Routes by the first segment of their paths, which cannot be a parameter. The first match wins."""

    def __init__(self, routes: Iterable[APIRoute]) -> None:
        self._paths: set[str] = set()
        self._endpoints: dict[str, list[Endpoint]] = defaultdict(list)
        for route in routes:
            self._paths.add(route.path)
            self._endpoints[_first_segment(route.path)].append(Endpoint(route))

    def normal_path(self, scope: Scope) -> str:
        """Makes a Rest.li action part of the path, so that each is a route with its own privilege."""
        path: str = scope["path"]
        if path.startswith(f"{_FRONT_END_PREFIX}/"):
            path = path.removeprefix(_FRONT_END_PREFIX)
        # Clients join a base that ends in a slash to a path that begins with one.
        path = "/" + path.lstrip("/").replace("schema-registry/api//", "schema-registry/api/", 1)
        bare = path.rstrip("/")
        if scope["method"] == "POST" and bare.count("/") == 1:
            for name, value in parse_qsl(scope["query_string"].decode("latin-1")):
                if name == "action":
                    return f"{bare}?action={value}"
        for known in (path, bare, f"{bare}/"):
            if known in self._paths:
                return known
        return path

    def find(self, scope: Scope) -> Endpoint:
        """Notes the route and its path's parameters in the scope. Raises a 404 or a 405 if there is none."""
        path = scope["path"]
        for endpoint in self._endpoints.get(_first_segment(path), ()):
            route = endpoint.route
            if match := route.path_regex.match(path):
                if scope["method"] in (route.methods or ()):
                    scope["route"], scope["path_params"] = route, match.groupdict()
                    return endpoint
                scope.setdefault("route", route)
        if "route" in scope:
            raise HTTPException(405, headers={"Allow": ", ".join(scope["route"].methods)})
        raise HTTPException(404)


def _first_segment(path: str) -> str:
    return path.split("/", 2)[1]
