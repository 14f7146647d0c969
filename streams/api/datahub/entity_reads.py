"""The reads of entities that OpenAPI v2 and v3 share. Each version gives an entity its own JSON form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Depends

from streams.api.datahub import targets
from streams.api.datahub.entity_json import as_openapi_v2, as_v3
from streams.api.datahub.searches import SliceParams, is_structured
from streams.api.http.inputs import CountParam, ListParam, Message, listed
from streams.api.http.replies import JsonReply
from streams.model.pipeline.records import StoredAspect
from streams.model.queries.filters import parse_filter, parse_sort
from streams.model.queries.search import SearchRequest
from streams.service.auth.guarded_services import GuardedServices


class EntitySelection(Message):
    entities: Sequence[str] = ()
    aspects: Sequence[str] | None = None  # an empty list is all of them
    filter: Any = None
    sort_criteria: Sequence[Any] = ()


@dataclass(frozen=True)
class Scroll:
    part: SliceParams
    query: str = "*"
    count: CountParam = 10
    scrollId: str | None = None
    sort: str = "urn"
    sortCriteria: ListParam = None
    sortOrder: Literal["ASCENDING", "DESCENDING"] = "ASCENDING"
    systemMetadata: bool = False
    includeSoftDelete: bool = False


async def _aspect_names(aspects: ListParam = None, aspectNames: ListParam = None) -> list[str]:
    return listed(aspects) + listed(aspectNames)


ScrollParams = Annotated[Scroll, Depends()]
AspectParams = Annotated[list[str], Depends(_aspect_names)]


def scrolled(services: GuardedServices, selection: EntitySelection, scroll: Scroll, is_v2: bool) -> JsonReply:
    fields = listed(scroll.sortCriteria) or [scroll.sort]
    order = selection.sort_criteria or [{"field": field, "order": scroll.sortOrder} for field in fields]
    request = SearchRequest(
        text=scroll.query,
        structured=is_structured(scroll.query),
        types=[services.model.entity_named(name).name for name in selection.entities],
        all_types=not selection.entities,
        filter=parse_filter(selection.filter),
        include_soft_deleted=scroll.includeSoftDelete,
        sort=[parse_sort(each) for each in order],
        count=scroll.count,
        summaries=False,
    )
    page = services.scroll(request, scroll.scrollId or None)
    urns = [hit.urn for hit in page.hits if scroll.part.holds(hit.urn)]
    found = {} if selection.aspects is None else read(services, urns, selection.aspects)
    form, listed_as = (as_openapi_v2, "results") if is_v2 else (as_v3, "entities")
    entities = [form(urn, found.get(urn, {}), scroll.systemMetadata) for urn in urns]
    more = {"scrollId": page.next_scroll_id} if page.next_scroll_id else {}
    return JsonReply({listed_as: entities, "totalCount": page.total, **more})


def read(
    services: GuardedServices, urns: Sequence[str], aspects: Sequence[str]
) -> dict[str, dict[str, StoredAspect]]:
    """Reads the aspects of each URN, in the order asked for. Leaves out an entity with none of them."""
    names = targets.aspect_names(services.model, aspects)
    # A timeseries is given by its latest point, but only to those who name it.
    with_points = any(services.model.aspects[name].is_timeseries for name in names or ())
    found = services.get_entities(urns, names, latest_points=with_points)
    return {urn: found[urn].aspects for urn in urns if urn in found and found[urn].aspects}
