"""Queries that give an overview of the catalogue: its folders, and its entities by type and platform."""

from collections.abc import Sequence
from dataclasses import replace

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.entity_departures import browse_paths
from streams.api.graphql.resolvers.lookups import readable
from streams.api.graphql.resolvers.search import catalogue_search, entity_in, narrowed
from streams.model.metamodel.schema import Json
from streams.model.queries.browse import Folder
from streams.model.queries.search import MAX_FACET_VALUES, Criterion, SearchRequest, Sort
from streams.projections.search.field_extractors import PATH_SEPARATOR
from streams.service.search.type_names import type_constants

_TYPE = "_entityType"
_QUICK_PLATFORMS = 5
_QUICK_ASSETS = (
    "DATASET", "DASHBOARD", "DATA_FLOW", "DATA_JOB", "CHART", "CONTAINER", "MLMODEL", "MLMODEL_GROUP",
    "MLFEATURE", "MLFEATURE_TABLE", "MLPRIMARY_KEY",
)  # fmt: skip
# How many of each list get a quick filter. Earlier ones are preferred.
_QUICK_TYPES = {_QUICK_ASSETS: 3, ("DOMAIN", "GLOSSARY_TERM", "CORP_GROUP", "CORP_USER"): 2}


def _browse_v2(request: Request, given: Json) -> Json:
    asked, path = catalogue_search(request, given), given.get("path", [])
    found = request.services.browse(asked, "browsePathV2", PATH_SEPARATOR, path)
    return _page(asked, path, found.folders, found.entities) | {"total": len(found.folders)}


def _browse(request: Request, given: Json) -> Json:
    """Pages through a path's folders, and then through the entities that are directly in it."""
    asked, path = catalogue_search(request, given), given.get("path", [])
    found = request.services.browse(asked, "browsePaths", "/", path)
    start = max(asked.start - len(found.folders), 0)
    count = max(asked.start + asked.count - len(found.folders) - start, 0)
    text = "".join(f"/{part}" for part in path)
    inside = narrowed(asked, Criterion("browsePaths", [text, f"{text}/"]))
    here = request.services.search(replace(inside, start=start, count=count, sort=[Sort("urn")], facets=()))
    return _page(asked, path, found.folders, found.entities + here.total) | {
        "total": len(found.folders) + here.total,
        "entities": [hit.urn for hit in here.hits],
    }


def _page(asked: SearchRequest, path: list[str], folders: Sequence[Folder], entities: int) -> Json:
    groups = [
        {"name": it.name, "entity": entity_in(it.name), "count": it.count, "hasSubGroups": it.has_folders}
        for it in folders[asked.start : asked.start + asked.count]
    ]
    metadata = {"path": path, "totalNumEntities": entities}
    return {"start": asked.start, "count": asked.count, "groups": groups, "metadata": metadata}


def _paths(request: Request, given: Json) -> list[Json]:
    (node,) = request.nodes([readable(request, given["urn"], given["type"])])
    return browse_paths(node) or []


def _counted(request: Request, given: Json, *fields: str) -> list[dict[str, int]]:
    """Counts the values of each field. The most frequent comes first."""
    asked = catalogue_search(request, given)
    asked = replace(
        asked, count=0, facets=fields, max_facet_values=MAX_FACET_VALUES, all_types=bool(asked.types)
    )
    facets = request.services.search(asked).facets
    return [{each.value: each.count for each in facet.values if each.count} for facet in facets]


def _entity_counts(request: Request, given: Json) -> Json:
    types = type_constants(request.services.model)
    counts = {types[constant]: count for constant, count in _counted(request, given, _TYPE)[0].items()}
    return {"counts": [{"entityType": it, "count": counts.get(it, 0)} for it in given.get("types") or counts]}


def _quick_filters(request: Request, given: Json) -> Json:
    platforms, types = _counted(request, given, "platform", _TYPE)
    filters = [
        {"field": "platform", "value": urn, "entity": urn} for urn in sorted([*platforms][:_QUICK_PLATFORMS])
    ]
    for preferred, count in _QUICK_TYPES.items():
        filters += [{"field": _TYPE, "value": each} for each in preferred if each in types][:count]
    return {"quickFilters": filters}


FIELDS: Table = {
    "Query": {
        "browse": _browse,
        "browseV2": _browse_v2,
        "browsePaths": _paths,
        "getEntityCounts": _entity_counts,
        "getQuickFilters": _quick_filters,
    }
}
