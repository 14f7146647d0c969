"""The web page's tree of platforms, term groups and domains: one level of it, and a folder's entities.

A path begins with `platforms`, `glossary` or `domains`. A platform is followed by the parts of a browse path.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query

from streams.api.http.inputs import OffsetParam
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.api.routes.web.search import PAGE, every_hit, results_page
from streams.errors import BadRequest
from streams.model.queries.browse import Folder
from streams.model.queries.search import Condition, Criterion, Filter, SearchRequest, Sort
from streams.model.text import quoted
from streams.projections.search.field_extractors import PATH_SEPARATOR
from streams.projections.views.hierarchy import Hierarchy
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter(prefix="/api/web")

PathParam = Annotated[list[str], Query()]

_MAX_FOLDERS = 10_000
_PATH = "browsePathV2"
# The browse path of an entity that is in no folder.
_NO_FOLDER = "Default"
# A section's type of folder, the field of a folder's parent, the field of an entity's folder, and its types.
_HIERARCHIES = {
    "glossary": ("glossaryNode", "parentNode", "parentNode", ("glossaryTerm",)),
    "domains": ("domain", "parentDomain", "domains", ()),
}


@router.get("/folders")
def folders(services: LimitedReader, path: PathParam) -> JsonReply:
    """Lists the folders directly in one, by name. Of too many it keeps the largest."""
    section, *below = _checked(path)
    found = _of_platforms(services, below) if section == "platforms" else _nested(services, section, below)
    kept = sorted(found, key=lambda it: -it.count)[:_MAX_FOLDERS]
    summaries = services.summaries_of(it.name for it in kept if it.name.startswith("urn:li:"))
    kept.sort(key=lambda it: (summaries.get(it.name, it).name.casefold(), it.name))
    missing = services.authorizer.only_readable(urn for urn, it in summaries.items() if not it.exists)
    return records_reply(folders=kept, left_out=len(found) - len(kept), summaries=summaries, missing=missing)


@router.get("/folder")
def folder(services: LimitedReader, path: PathParam, start: OffsetParam = 0) -> JsonReply:
    """Lists the entities in a folder, at any depth, by name."""
    section, *below = _checked(path)
    if section == "platforms":
        asked = SearchRequest(filter=_in_platform(below))
    else:
        asked = _in_any(section, _hierarchy(services, section).within(below[-1]) if below else None)
    found = services.search(replace(asked, start=start, count=PAGE, sort=[Sort("_entityName")]))
    return records_reply(**results_page(services, found, below))


def _checked(path: list[str]) -> list[str]:
    if path[0] != "platforms" and path[0] not in _HIERARCHIES:
        raise BadRequest(f"a path begins with platforms, glossary or domains, not {quoted(path[0])}")
    return path


def _of_platforms(services: GuardedServices, path: Sequence[str]) -> list[Folder]:
    if not path:
        counts = _counts(services, SearchRequest(), "platform", "dataPlatform")
        filed = SearchRequest(filter=[[Criterion(_PATH, (), Condition.EXISTS)]], excluded=_unfiled())
        with_folders = _counts(services, filed, "platform", "dataPlatform")
        return [Folder(urn, count, urn in with_folders) for urn, count in counts.items()]
    platform, *parts = path
    found = services.browse(SearchRequest(filter=_in_platform([platform])), _PATH, PATH_SEPARATOR, parts)
    return [it for it in found.folders if parts or it.name != _NO_FOLDER or it.has_folders]


def _unfiled() -> Filter:
    return [[Criterion(_PATH, [PATH_SEPARATOR + _NO_FOLDER])]]


def _in_platform(path: Sequence[str]) -> Filter:
    if not path:
        return [[Criterion("platform", (), Condition.EXISTS)]]
    platform, text = Criterion("platform", path[:1]), PATH_SEPARATOR.join(["", *path[1:]])
    if not text:
        return [[platform]]
    # A range, because START_WITH ignores case, and `sales` and `SALES` are two folders.
    after = Criterion(_PATH, [text + PATH_SEPARATOR], Condition.GREATER_THAN_OR_EQUAL_TO)
    before = Criterion(_PATH, [text + chr(ord(PATH_SEPARATOR) + 1)], Condition.LESS_THAN)
    return [[platform, Criterion(_PATH, [text])], [platform, after, before]]


def _nested(services: GuardedServices, section: str, path: Sequence[str]) -> list[Folder]:
    folder_type, _, field, types = _HIERARCHIES[section]
    counts = _counts(services, SearchRequest(types=types), field, folder_type)
    tree = _hierarchy(services, section, list(counts))
    children = tree.children(path[-1] if path else None)
    # An entity can be in several domains, so their counts cannot be added up.
    filled = {urn: [it for it in tree.within(urn) if it in counts] for urn in children}
    totals = {urn: sum(counts[it] for it in each) for urn, each in filled.items()}
    if section == "domains" and (several := [urn for urn in children if len(filled[urn]) > 1]):
        found = services.search_each([replace(_in_any(section, filled[urn]), count=0) for urn in several])
        totals |= {urn: each.total for urn, each in zip(several, found, strict=True)}
    return [Folder(urn, totals[urn], bool(tree.children(urn))) for urn in children]


def _hierarchy(services: GuardedServices, section: str, mentioned: Sequence[str] = ()) -> Hierarchy:
    folder_type, parent_field, _, _ = _HIERARCHIES[section]
    hits = every_hit(services, SearchRequest(types=[folder_type], extra_fields=[parent_field]))
    return Hierarchy({hit.urn: hit.extra.get(parent_field) for hit in hits}, mentioned)


def _in_any(section: str, urns: Sequence[str] | None) -> SearchRequest:
    """The search for the entities in these folders, or with None for those of the whole section."""
    _, _, field, types = _HIERARCHIES[section]
    if urns is None:
        return SearchRequest(types=types, filter=() if types else [[Criterion(field, (), Condition.EXISTS)]])
    return SearchRequest(types=types, filter=[[Criterion(field, urns)]])


def _counts(services: GuardedServices, asked: SearchRequest, field: str, entity_type: str) -> dict[str, int]:
    """Counts the results for each URN in a field. Read as paths of one part, they have no facet's limit."""
    beginning = f"urn:li:{entity_type}:"
    return {beginning + it.name: it.count for it in services.browse(asked, field, beginning, []).folders}
