"""The web page's tree of platforms, term groups and domains: one level of it, and a folder's entities.

A path begins with `platforms`, `glossary` or `domains`. A platform is followed by the parts of a browse path.
"""

from collections.abc import Sequence
from dataclasses import replace

from streams.errors import BadRequest
from streams.model.queries.browse import Folder
from streams.model.queries.search import Condition, Criterion, Filter, SearchRequest, Sort
from streams.model.text import quoted
from streams.projections.search.field_extractors import PATH_SEPARATOR
from streams.projections.views.hierarchy import Hierarchy
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.results import ResultsPage, results_page
from streams.service.search.queries import all_hits, browse, search_each

_PATH = "browsePathV2"
# The browse path of an entity that is in no folder.
_NO_FOLDER = "Default"
# A section's type of folder, the field of a folder's parent, the field of an entity's folder, and its types.
_HIERARCHIES = {
    "glossary": ("glossaryNode", "parentNode", "parentNode", ("glossaryTerm",)),
    "domains": ("domain", "parentDomain", "domains", ()),
}


def folders_in(backend: Backend, authorizer: Authorizer, path: Sequence[str]) -> list[Folder]:
    """Lists the folders directly in one."""
    section, *below = _checked(path)
    if section == "platforms":
        return _of_platforms(backend, authorizer, below)
    return _nested(backend, authorizer, section, below)


def folder_page(backend: Backend, authorizer: Authorizer, path: Sequence[str], start: int) -> ResultsPage:
    """Lists the entities in a folder, at any depth, by name."""
    section, *below = _checked(path)
    if section == "platforms":
        asked = SearchRequest(filter=_in_platform(below))
    else:
        within = _hierarchy(backend, authorizer, section).within(below[-1]) if below else None
        asked = _in_any(section, within)
    asked = replace(asked, start=start, sort=[Sort("_entityName")])
    return results_page(backend, authorizer, asked, mentioned=below)


def _checked(path: Sequence[str]) -> Sequence[str]:
    if path[0] != "platforms" and path[0] not in _HIERARCHIES:
        raise BadRequest(f"a path begins with platforms, glossary or domains, not {quoted(path[0])}")
    return path


def _of_platforms(backend: Backend, authorizer: Authorizer, path: Sequence[str]) -> list[Folder]:
    every = authorizer.limited(SearchRequest())
    if not path:
        unfiled = [[Criterion(_PATH, [PATH_SEPARATOR + _NO_FOLDER])]]
        filed = replace(every, filter=[[Criterion(_PATH, (), Condition.EXISTS)]], excluded=unfiled)
        counts, with_folders = (_counts(backend, it, "platform", "dataPlatform") for it in (every, filed))
        return [Folder(urn, count, urn in with_folders) for urn, count in counts.items()]
    platform, *parts = path
    found = browse(backend, replace(every, filter=_in_platform([platform])), _PATH, PATH_SEPARATOR, parts)
    return [it for it in found.folders if parts or it.name != _NO_FOLDER or it.has_folders]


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


def _nested(backend: Backend, authorizer: Authorizer, section: str, path: Sequence[str]) -> list[Folder]:
    folder_type, _, field, types = _HIERARCHIES[section]
    counts = _counts(backend, authorizer.limited(SearchRequest(types=types)), field, folder_type)
    tree = _hierarchy(backend, authorizer, section, list(counts))
    children = tree.children(path[-1] if path else None)
    # An entity can be in several domains, so their counts cannot be added up.
    filled = {urn: [it for it in tree.within(urn) if it in counts] for urn in children}
    totals = {urn: sum(counts[it] for it in each) for urn, each in filled.items()}
    if section == "domains" and (several := [urn for urn in children if len(filled[urn]) > 1]):
        asked = [authorizer.limited(replace(_in_any(section, filled[urn]), count=0)) for urn in several]
        totals |= {urn: it.total for urn, it in zip(several, search_each(backend, asked), strict=True)}
    return [Folder(urn, totals[urn], bool(tree.children(urn))) for urn in children]


def _hierarchy(
    backend: Backend, authorizer: Authorizer, section: str, mentioned: Sequence[str] = ()
) -> Hierarchy:
    folder_type, parent_field, _, _ = _HIERARCHIES[section]
    asked = authorizer.limited(SearchRequest(types=[folder_type], extra_fields=[parent_field]))
    return Hierarchy({hit.urn: hit.extra.get(parent_field) for hit in all_hits(backend, asked)}, mentioned)


def _in_any(section: str, urns: Sequence[str] | None) -> SearchRequest:
    """The search for the entities in these folders, or with None for those of the whole section."""
    _, _, field, types = _HIERARCHIES[section]
    if urns is None:
        return SearchRequest(types=types, filter=() if types else [[Criterion(field, (), Condition.EXISTS)]])
    return SearchRequest(types=types, filter=[[Criterion(field, urns)]])


def _counts(backend: Backend, asked: SearchRequest, field: str, entity_type: str) -> dict[str, int]:
    """Counts the results for each URN in a field. Read as paths of one part, they have no facet's limit."""
    beginning = f"urn:li:{entity_type}:"
    return {beginning + it.name: it.count for it in browse(backend, asked, field, beginning, []).folders}
