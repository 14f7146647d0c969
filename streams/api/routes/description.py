"""The OpenAPI description of these routes. It is the same for every deployment, so it needs no token."""

from functools import cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from streams.api.app import all_routes
from streams.api.http.description import describe
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import PUBLIC
from streams.api.routes.server import DATAHUB_VERSION
from streams.api.routes.web.files import static_file
from streams.model.metamodel.schema import Json

router = APIRouter()

_INFO = {
    "title": "Metadata Streams",
    "version": DATAHUB_VERSION,
    "description": "The routes of DataHub's clients. Each is also served under `/api/gms`.",
}


@router.get("/openapi.json", dependencies=[PUBLIC])
@router.get("/openapi/v3/api-docs", dependencies=[PUBLIC])
def description() -> JsonReply:
    """Describes every route in OpenAPI 3.1."""
    return JsonReply(_description())


@router.get("/openapi/swagger-ui/index.html", dependencies=[PUBLIC])
def description_page(request: Request) -> Response:
    """Shows the description as a page, at the address of DataHub's."""
    return static_file(request, "routes/index.html")


@router.get("/openapi", dependencies=[PUBLIC])
async def to_description_page(request: Request) -> Response:
    """Redirects to the page."""
    # A relative address holds under a proxy's prefix too.
    folder = "" if request.scope["raw_path"].endswith(b"/") else "openapi/"
    return RedirectResponse(f"{folder}swagger-ui/index.html")


@cache
def _description() -> Json:
    return describe(all_routes(), _INFO)
