"""The web page's search, its suggestions, and its tree of folders."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from msgspec.structs import asdict

from streams.api.http.inputs import OffsetParam
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.model.queries.care_filters import care_criteria
from streams.model.queries.search import Criterion, SearchRequest
from streams.projections.views import results

router = APIRouter(prefix="/api/web")

PathParam = Annotated[list[str], Query()]

_SUGGESTIONS = 8
_FACET_VALUES = 200
_MAX_FOLDERS = 10_000
# The field of the search index for each parameter.
_FACETS = {
    "type": "_entityType",
    "platform": "platform",
    "environment": "origin",
    "owner": "owners",
    "tag": "tags",
    "term": "glossaryTerms",
    "domain": "domains",
}


@router.get("/search")
def search(
    services: LimitedReader,
    request: Request,
    q: str = "",
    start: OffsetParam = 0,
    separate_siblings: bool = False,
    health: Annotated[list[Literal["failing", "incident"]] | None, Query()] = None,
    no_owner: bool = False,
    no_description: bool = False,
    not_seen_for: str | None = None,
    no_downstream: bool = False,
    no_usage_for: str | None = None,
) -> JsonReply:
    chosen = {field: request.query_params.getlist(name) for name, field in _FACETS.items()}
    criteria = [Criterion(field, values) for field, values in chosen.items() if values]
    care = care_criteria(
        no_owner=no_owner,
        no_description=no_description,
        not_seen_for=not_seen_for,
        no_downstream=no_downstream,
        no_usage_for=no_usage_for,
    )
    asked = SearchRequest(
        text=q.strip() or "*",
        filter=[[*criteria, *care]],
        highlighted=[results.COLUMN_NAMES, *results.COLUMN_DESCRIPTIONS],
        start=start,
        facets=list(_FACETS.values()),
        max_facet_values=_FACET_VALUES,
        merge_siblings=not separate_siblings,
    )
    page = services.results_page(asked, health or ())
    facets = {name: page.facets[field] for name, field in _FACETS.items() if field in page.facets}
    is_limited = services.authorizer.read_patterns() is not None
    return records_reply(**asdict(page) | {"facets": facets}, is_limited=is_limited)


@router.get("/suggestions")
def suggestions(
    services: LimitedReader,
    q: str,
    types: Annotated[list[str] | None, Query(alias="type")] = None,
    separate_siblings: bool = False,
) -> JsonReply:
    """Suggests names that continue the text; failing those, whatever a search for it finds."""
    asked = SearchRequest(text=q, types=types or (), count=_SUGGESTIONS, merge_siblings=not separate_siblings)
    hits = services.autocomplete(asked) or services.search(asked).hits
    return records_reply(results=list(services.summaries_of(hit.urn for hit in hits).values()))


@router.get("/folders")
def folders(services: LimitedReader, path: PathParam) -> JsonReply:
    """Lists the folders directly in one, by name. Of too many it keeps the largest."""
    found = services.folders_in(path)
    kept = sorted(found, key=lambda it: -it.count)[:_MAX_FOLDERS]
    summaries = services.summaries_of(it.name for it in kept if it.name.startswith("urn:li:"))
    kept.sort(key=lambda it: (summaries.get(it.name, it).name.casefold(), it.name))
    missing = services.authorizer.only_readable(urn for urn, it in summaries.items() if not it.exists)
    return records_reply(folders=kept, left_out=len(found) - len(kept), summaries=summaries, missing=missing)


@router.get("/folder")
def folder(services: LimitedReader, path: PathParam, start: OffsetParam = 0) -> JsonReply:
    return records_reply(**asdict(services.folder_page(path, start)))
