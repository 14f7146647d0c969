"""Finds lineage edges that lead to something the catalogue does not have."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice

from msgspec.structs import replace

from streams.model.queries.graph import Relationship
from streams.model.queries.lineage import Dangling
from streams.model.urns.columns import by_column, column_id, entity_of, resolve_column, split_column
from streams.model.urns.urn import column_urn
from streams.service.backend import Backend
from streams.service.lineage.walks import aspect_of_each
from streams.storage.ports.unit_of_work import UnitOfWork

NEVER_INGESTED = "never ingested"
DELETED = "hard-deleted"
NO_COLUMN = "no such column"

_OWNERS_PER_PAGE = 200


def dangling_edges(backend: Backend, limit: int = 1000) -> tuple[list[Dangling], bool]:
    """Finds the first `limit` dangling edges, and says whether there are more."""
    found = list(islice(_scan(backend), limit + 1))
    lost = {entity_of(each.missing) for each in found if each.reason != NO_COLUMN}
    with backend.storage.snapshot() as work:
        namesakes = work.entities.namesakes(lost) if lost else {}
    return [_with_namesake(each, namesakes) for each in found[:limit]], len(found) > limit


def _scan(backend: Backend) -> Iterator[Dangling]:
    after: int | None = 0
    while after is not None:
        with backend.storage.graph_snapshot() as work:
            edges, after = work.relationships.lineage_after(after, _OWNERS_PER_PAGE)
            page = list(_among(work, edges))
        yield from page


def _among(work: UnitOfWork, edges: Sequence[Relationship]) -> Iterator[Dangling]:
    ends = {urn: split_column(urn) for edge in edges for urn in (edge.source, edge.destination)}
    present = work.entities.presence(set(map(entity_of, ends)))
    schemas = aspect_of_each(work, {column[0] for column in ends.values() if column}, "schemaMetadata")
    paths = {urn: set(by_column(schema["fields"])) for urn, schema in schemas.items()}
    for edge in edges:
        for urn in dict.fromkeys((edge.upstream, edge.downstream)):
            entity, path = ends[urn] or (urn, None)
            if not present.get(entity):
                yield Dangling(edge, urn, DELETED if entity in present else NEVER_INGESTED, None)
            # Without a schema there is no telling which columns an entity has.
            elif path is not None and entity in paths and not resolve_column(path, paths[entity]):
                yield Dangling(edge, urn, NO_COLUMN, _likely_column(entity, column_id(path), paths[entity]))


def _likely_column(entity: str, path: str, paths: set[str]) -> str | None:
    by_lower_case = {each.lower(): each for each in sorted(paths)}
    close = get_close_matches(path.lower(), by_lower_case, n=1, cutoff=0.8)
    return column_urn(entity, by_lower_case[close[0]]) if close else None


def _with_namesake(dangling: Dangling, namesakes: dict[str, str]) -> Dangling:
    entity = entity_of(dangling.missing)
    if dangling.reason == NO_COLUMN or entity not in namesakes:
        return dangling
    return replace(dangling, likely_match=dangling.missing.replace(entity, namesakes[entity], 1))
