"""Compares an entity's indexed edges with its stored aspects, and repairs the differences."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from streams.model.metamodel.registry import Model
from streams.model.pipeline.drift import DriftKind
from streams.model.pipeline.records import Entity, is_removed
from streams.model.queries.graph import Edge
from streams.model.validation.misfits import VALUE_ERRORS, explain
from streams.projections.graph.aspect_edges import AspectEdges, EdgeKey, key_of
from streams.projections.graph.edge_owner import (
    ERASED,
    STATUS,
    EdgeOwner,
    OpenEdge,
    Stamp,
    same_attributes,
    stamp_of,
)
from streams.projections.graph.edges import edges_of

# Reads the stored edges of an owner's aspect in the order of `sort_key`.
ReadEdges: TypeAlias = Callable[[EdgeOwner, str], Iterable[OpenEdge]]


class Difference(NamedTuple):
    urn: str
    aspect: str  # or ERASED
    kind: DriftKind
    detail: str
    # While neither of these moves, no change to the aspect has been stored or indexed.
    stored_revision: int | None
    indexed_revision: int | None

    @property
    def may_be_in_flight(self) -> bool:
        is_behind = self.stored_revision is None or (self.indexed_revision or 0) < self.stored_revision
        return is_behind and self.is_repairable

    @property
    def is_repairable(self) -> bool:
        return self.kind is not DriftKind.REFUSED


def differences(model: Model, owner: EdgeOwner, entity: Entity | None, read: ReadEdges) -> list[Difference]:
    """Lists where the graph differs from `entity`, which has its tracked aspects or was never written."""
    aspects = entity.aspects if entity else {}
    found: list[tuple[str, DriftKind, str]] = []
    for name in sorted(aspects.keys() | owner.aspects()):
        json = aspects[name].json if name in aspects else None
        try:
            edges = edges_of(model, owner.urn, name, json)
        except VALUE_ERRORS as error:
            found.append((name, DriftKind.REFUSED, explain(model, error, [(name, json)]).reason))
            continue
        counts, examples = Counter[DriftKind](), dict[DriftKind, str]()
        for kind, keys in _differing_keys(owner, name, edges, read):
            if keys:
                counts[kind] += len(keys)
                examples.setdefault(kind, " ".join(min(key[:3] for key in keys)))
        found += [
            (name, kind, f"{name}: {count} of its edges, such as {examples[kind]}")
            for kind, count in counts.items()
        ]
    for slot, hard, deleted in _deletions(entity):
        if deleted != (hard in owner.deleted_since):
            kind = DriftKind.MISSING if deleted else DriftKind.ORPHANED
            found.append((slot, kind, f"its {'hard' if hard else 'soft'} delete"))
    return [
        Difference(owner.urn, name, kind, detail, _stored_revision(entity, name), owner.revisions.get(name))
        for name, kind, detail in found
    ]


def repair_aspect(model: Model, owner: EdgeOwner, entity: Entity | None, aspect: str) -> None:
    """Repairs an aspect's edges as its last change would have set them, and marks that change as applied."""
    stored = entity.aspects.get(aspect) if entity else None
    revision = _stored_revision(entity, aspect) or (entity.revision if entity else 0)
    for slot, hard, deleted in _deletions(entity):
        if slot == aspect:
            owner.set_deleted(deleted, revision, hard=hard)
    if aspect == ERASED:
        # Noting the hard delete would drop its message, if that is on the way, and leave the edges open.
        return
    stamp = stamp_of(revision, stored.actor, stored.system_metadata) if stored else Stamp(revision)
    owner.update(aspect, edges_of(model, owner.urn, aspect, stored.json if stored else None), stamp)
    owner.mark_applied(aspect, revision)


def _differing_keys(
    owner: EdgeOwner, aspect: str, edges: AspectEdges, read: ReadEdges
) -> Iterator[tuple[DriftKind, Collection[EdgeKey]]]:
    pages: Iterable[tuple[EdgeOwner, Iterable[Edge]]] = [(owner, edges)]
    if owner.needs_pages(aspect, edges):
        pages = owner.in_pages(aspect, read(owner, aspect), edges)
    for part, page in pages:
        indexed, expected = part.open_edges.get(aspect, {}), {key_of(edge): edge for edge in page}
        both = expected.keys() & indexed.keys()
        yield DriftKind.MISSING, expected.keys() - both
        yield DriftKind.ORPHANED, indexed.keys() - both
        yield DriftKind.STALE, [key for key in both if not same_attributes(indexed[key].edge, expected[key])]


def _deletions(entity: Entity | None) -> list[tuple[str, bool, bool]]:
    status = entity.aspects.get(STATUS) if entity else None
    erased = entity is not None and not entity.aspects
    return [(ERASED, True, erased), (STATUS, False, is_removed(status.json if status else None))]


def _stored_revision(entity: Entity | None, aspect: str) -> int | None:
    if entity is None:
        return None
    if aspect == ERASED:  # when the entity was deleted, or else when it was made
        return min((each.revision for each in entity.aspects.values()), default=entity.revision)
    return entity.aspects[aspect].revision if aspect in entity.aspects else None
