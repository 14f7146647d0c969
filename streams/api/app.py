"""Builds the HTTP application: the routes of every module in `routes`, each behind the access guard."""

import importlib
import pkgutil
from collections.abc import Iterator

from fastapi import APIRouter, Depends, FastAPI
from fastapi.routing import APIRoute

from streams.api import routes
from streams.api.http.authentication import guard
from streams.api.http.middleware import RequestMiddleware
from streams.api.http.replies import JsonReply, translate_errors
from streams.api.http.scheduled_routes import scheduled
from streams.api.http.scheduler import Scheduler
from streams.errors import Fatal
from streams.service.auth.guarded_services import GuardedServices
from streams.service.backend import Backend


def create_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        dependencies=[Depends(guard)],
        default_response_class=JsonReply,
        openapi_url=None,
        redirect_slashes=False,
    )
    app.state.services = GuardedServices(backend)
    paths = {route.path for route in all_routes()}
    app.state.scheduler = Scheduler(backend.settings)
    for route in all_routes():
        app.add_api_route(
            route.path, scheduled(route), methods=list(route.methods or ()), dependencies=route.dependencies
        )
    app.add_middleware(RequestMiddleware, settings=backend.settings, paths=paths)
    translate_errors(app)
    return app


def all_routes() -> Iterator[APIRoute]:
    for router in _routers():
        for route in router.routes:
            if not isinstance(route, APIRoute):
                raise Fatal(f"{route!r} is not a plain route, so the access guard would not cover it")
            yield route


def _routers() -> Iterator[APIRouter]:
    for module in pkgutil.walk_packages(routes.__path__, f"{routes.__name__}."):
        if not module.ispkg:
            yield importlib.import_module(module.name).router
