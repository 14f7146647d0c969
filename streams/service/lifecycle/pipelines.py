"""Lists the pipelines that own lineage, and withdraws the edges of one, a bounded page at a time."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from msgspec import Struct

from streams.errors import NotFound
from streams.model.pipeline.records import Origin
from streams.model.text import quoted
from streams.rules.entity_state import EntityState
from streams.rules.lineage import pipelines
from streams.rules.lineage.claims import UNNAMED, claimed_by_others
from streams.rules.lineage.edge_locations import distinct
from streams.rules.lineage.items import COLUMN_FIELDS, LINEAGE_FIELDS, Edge, edges_in
from streams.rules.lineage.provenance import PROVENANCE, Lineage, lineage_in, read_lineage
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from streams.service.write import bulk_edits
from streams.service.write.transaction import Edit, commit
from streams.storage.ports.unit_of_work import UnitOfWork

_ASPECTS = (*LINEAGE_FIELDS, PROVENANCE)
_LISTED_ENTITIES = 100


class Pipeline(Struct):
    name: str
    entities: int = 0
    edges: int = 0
    column_edges: int = 0
    shared: int = 0  # those of both kinds that another pipeline asserts too
    last_seen: int = 0


class Withdrawal(Struct):
    entities: int = 0
    edges_removed: int = 0
    column_edges_removed: int = 0
    kept: int = 0  # those of both kinds that another pipeline or a person asserts too
    urns: list[str] = []  # the first of the entities


def list_pipelines(backend: Backend) -> list[Pipeline]:
    """Lists the pipelines that own an edge, by name. It reads every lineage aspect."""
    found: dict[str, Pipeline] = {}
    for page in _pages(backend):
        for lineages in page.values():
            for name in {name for lineage in lineages for name in lineage.claims}:
                _count(found.setdefault(name, Pipeline(name)), lineages)
    return [found[name] for name in sorted(found)]


def withdraw_pipeline(backend: Backend, name: str, origin: Origin, *, dry_run: bool = False) -> Withdrawal:
    """Removes the edges that only this pipeline asserts. After an interruption, call it again.

    Raises `NotFound` if it owns none.
    """
    done = Withdrawal()
    for page in _pages(backend):
        owned = [(urn, it.aspect) for urn, lineages in page.items() for it in lineages if name in it.claims]
        if urns := list(dict.fromkeys(urn for urn, _ in owned)):
            part = commit(backend, Edit(urns, partial(_withdraw, name, owned, origin)), dry_run)
            done.entities += len(urns)
            done.edges_removed += part.edges_removed
            done.column_edges_removed += part.column_edges_removed
            done.kept += part.kept
            done.urns += urns[: _LISTED_ENTITIES - len(done.urns)]
    if not done.entities:
        who = "no write without a pipeline's name" if name == UNNAMED else f"no pipeline {quoted(name)}"
        raise NotFound(f"{who} owns an edge; see `streams pipelines list`")
    return done


def _pages(backend: Backend) -> Iterator[dict[str, list[Lineage]]]:
    after, max_bytes = 0, backend.settings.batch_bytes
    while True:
        with backend.storage.unit_of_work() as work:
            urns = work.aspects.entities_with(_ASPECTS, after, bulk_edits.BATCH_ENTITIES, max_bytes)
        if not urns:
            return
        yield {
            urn: [
                read_lineage(backend.model, urn, aspect, stored, entity.aspects.get(PROVENANCE))
                for aspect, stored in entity.aspects.items()
                if aspect != PROVENANCE
            ]
            for urn, entity in get_entities(backend, urns.values(), _ASPECTS).items()
        }
        after = max(urns)


def _count(pipeline: Pipeline, lineages: Sequence[Lineage]) -> None:
    pipeline.entities += 1
    for lineage in (it for it in lineages if pipeline.name in it.claims):
        owned = _shown_claim(lineage, pipeline.name)
        columns = _columns_among(owned)
        pipeline.edges += len(owned) - columns
        pipeline.column_edges += columns
        pipeline.shared += len(owned & distinct(claimed_by_others(lineage.claims, pipeline.name)))
        pipeline.last_seen = max(pipeline.last_seen, lineage.last_seen[pipeline.name])


def _withdraw(
    name: str, owned: Sequence[tuple[str, str]], origin: Origin, _: UnitOfWork, state: EntityState
) -> Withdrawal:
    done = Withdrawal()
    for urn, aspect in owned:
        claim = _shown_claim(lineage_in(state, urn, aspect), name)
        pipelines.withdraw(state, urn, aspect, name, origin)
        removed = claim - distinct(edges_in(state.value(urn, aspect), aspect))
        columns = _columns_among(removed)
        done.edges_removed += len(removed) - columns
        done.column_edges_removed += columns
        done.kept += len(claim) - len(removed)
    return done


def _shown_claim(lineage: Lineage, name: str) -> set[Edge]:
    return distinct(lineage.claims.get(name, frozenset()) - edges_in(lineage.withheld, lineage.aspect))


def _columns_among(edges: Collection[Edge]) -> int:
    return sum(edge.field in COLUMN_FIELDS for edge in edges)
