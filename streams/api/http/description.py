"""Describes routes in OpenAPI 3.1, from their signatures and docstrings.

FastAPI's own description would lack the bodies and the privileges, which our routes take as dependencies.
"""

import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import msgspec
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from streams.api.http.inputs import BODY_SHAPE
from streams.api.http.route_privileges import Need, needs_of
from streams.model.metamodel.schema import Json

_REFERENCE, _JSON = "#/components/schemas/", "application/json"
_ERROR = {
    "type": "object",
    "properties": {"message": {"type": "string"}, "status": {"type": "integer"}, "error": {"type": "string"}},
    "required": ["message", "status"],
}
_RESPONSES = {
    "2XX": {"description": "Success"},
    "default": {
        "description": "An error, whose `message` names the cause",
        "content": {_JSON: {"schema": {"$ref": f"{_REFERENCE}Error"}}},
    },
}


def describe(served: Iterable[APIRoute], info: Json) -> Json:
    routes = list(served)
    shapes = {at: shape for at, route in enumerate(routes) for shape in _body_shapes(route)}
    schemas, components = msgspec.json.schema_components(shapes.values(), ref_template=_REFERENCE + "{name}")
    bodies = dict(zip(shapes, schemas, strict=True))
    paths: dict[str, Json] = {}
    actions: dict[str, dict[str, Json]] = {}
    for at, route in enumerate(routes):
        operation = _operation(route, components)
        if at in bodies:
            operation["requestBody"] = {"content": {_JSON: {"schema": bodies[at]}}}
        path, _, action = route.path_format.partition("?action=")
        if action:
            actions.setdefault(path, {})[action] = operation
        else:
            paths.setdefault(path, {}).update((it.lower(), operation) for it in sorted(route.methods or ()))
    for path, named in actions.items():
        paths.setdefault(path, {})["post"] = _choice_of(named)
    for path, methods in paths.items():
        for method, operation in methods.items():
            methods[method] = operation | {"operationId": "_".join([method, *re.findall(r"\w+", path)])}
    modules = {_tag(route): inspect.getmodule(route.endpoint) for route in routes}
    return {
        "openapi": "3.1.0",
        "info": info,
        "tags": [{"name": name, "description": module.__doc__} for name, module in modules.items() if module],
        "paths": paths,
        "components": {
            "schemas": components | {"Error": _ERROR},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: APIRoute, components: Json) -> Json:
    """Adds the named schemas of the route's parameters to `components`."""
    parameters = {
        name: {"in": "path", "required": True, "schema": {"type": "string"}}
        for name in route.param_convertors
    }
    for dependant in _dependants(route.dependant):
        for place, fields in (("path", dependant.path_params), ("query", dependant.query_params)):
            for field in fields:
                schema = _schema_of(field.field_info)
                components.update(schema.pop("$defs", {}))
                parameters[field.alias] = {
                    "in": place,
                    "required": field.field_info.is_required(),
                    "schema": schema,
                }
    needs = [need for need in needs_of(route.dependant) if not need.public]
    return {
        "tags": [_tag(route)],
        "summary": route.description or route.name.replace("_", " ").capitalize(),
        "description": " ".join(map(_access, needs)) or "Needs no token.",
        "parameters": [{"name": name, **parameter} for name, parameter in parameters.items()],
        "responses": _RESPONSES,
        "security": [{"token": []}] if needs else [],
    }


def _choice_of(actions: dict[str, Json]) -> Json:
    """One operation for a path's Rest.li actions, since a path can hold no query. `x-actions` has each."""
    chosen = {"name": "action", "in": "query", "required": True, "schema": {"enum": list(actions)}}
    others = {it["name"]: it | {"required": False} for each in actions.values() for it in each["parameters"]}
    bodies = [it["requestBody"]["content"][_JSON]["schema"] for it in actions.values() if "requestBody" in it]
    lines = (f"- `{name}`: {it['summary']} {it['description']}" for name, it in actions.items())
    return {
        "tags": sorted({tag for each in actions.values() for tag in each["tags"]}),
        "summary": "Runs a Rest.li action.",
        "description": "\n".join(lines),
        "parameters": [chosen, *others.values()],
        "requestBody": {"content": {_JSON: {"schema": {"anyOf": bodies}}}},
        "responses": _RESPONSES,
        "security": [{"token": []}],
        "x-actions": actions,
    }


def _schema_of(info: Any) -> Json:
    adapter: TypeAdapter[Any] = TypeAdapter(Annotated[(info.annotation, None, *info.metadata)])
    schema = adapter.json_schema(ref_template=_REFERENCE + "{model}")
    return schema if info.is_required() or info.default is None else schema | {"default": info.default}


def _access(need: Need) -> str:
    if not need.privileges:
        return "With tokens on, needs any valid token."
    privileges = " or ".join(f"`{each}`" for each in need.privileges)
    return f"With tokens on, needs {privileges}{'' if need.limited else ', with no limit on URNs'}."


def _tag(route: APIRoute) -> str:
    return route.endpoint.__module__.partition(".routes.")[2].replace(".", "/")


def _body_shapes(route: APIRoute) -> Iterator[Any]:
    return (
        getattr(it.call, BODY_SHAPE) for it in _dependants(route.dependant) if hasattr(it.call, BODY_SHAPE)
    )


def _dependants(dependant: Dependant) -> Iterator[Dependant]:
    yield dependant
    for dependency in dependant.dependencies:
        yield from _dependants(dependency)
