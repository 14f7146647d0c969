"""Lists the edges that some entities assert, a bounded range of keys at a time."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity, StoredAspect
from streams.model.queries.graph import Edge
from streams.model.urns.columns import entity_of
from streams.model.validation.misfits import VALUE_ERRORS, Fault, explain
from streams.projections.graph.aspect_edges import PAGE_BYTES, AspectEdges, size_of, sort_key
from streams.projections.graph.edges import can_have_edges, edges_of
from streams.projections.neo4j.layout import Key, can_be_node, state_of, twin_of

FIRST_KEY: Key = ("", "", "")


class Asserted(NamedTuple):
    owners: set[str]
    # Only an edge that its own source asserts has stamps and properties.
    twin: Json | None


@dataclass
class Assertions:
    """What the entities say of the keys from `start`, and before `end` if there is one."""

    start: Key
    end: Key | None = None
    states: dict[str, str | None] = field(default_factory=dict)
    edges: dict[Key, Asserted] = field(default_factory=dict)
    # The entities with an aspect whose edges cannot be read. Their other aspects count.
    faults: dict[str, Fault] = field(default_factory=dict)
    # The entity at each end of the edges. A column is deleted with its parent.
    entity_at: dict[str, str] = field(default_factory=dict)


class _Found(NamedTuple):
    key: Key
    owner: str
    edge: Edge
    aspect: StoredAspect


def assertions_of(model: Model, entities: Iterable[Entity], start: Key, limit: int) -> Assertions:
    """Takes the next `limit` edges, or fewer if they are large."""
    found, streams, size = Assertions(start), [], 0
    for entity in entities:
        found.states[entity.urn] = state_of(entity)
        for name, aspect in sorted(entity.aspects.items()):
            try:
                if (
                    can_have_edges(model, name)
                    and (edges := edges_of(model, entity.urn, name, aspect.json)).size
                ):
                    streams.append(_in_order(entity.urn, aspect, edges, start))
            except VALUE_ERRORS as error:
                found.faults[entity.urn] = explain(model, error, [(name, aspect.json)])
    for key, group in groupby(heapq.merge(*streams, key=itemgetter(0)), itemgetter(0)):
        if len(found.edges) == limit or size > PAGE_BYTES:
            found.end = key
            break
        same = list(group)
        size += size_of(same[0].edge)
        found.edges[key] = Asserted({it.owner for it in same}, _twin(model, same))
    ends = {urn for source, _, destination in found.edges for urn in (source, destination)}
    found.entity_at = {urn: entity_of(urn) for urn in ends}
    return found


def _in_order(owner: str, aspect: StoredAspect, edges: AspectEdges, start: Key) -> Iterator[_Found]:
    by_source = edges.by_source()
    for source in sorted(it for it in by_source if it >= start[0] and can_be_node(it)):
        for edge in sorted(by_source[source](), key=sort_key):
            if (key := (source, edge.name, edge.destination)) >= start and can_be_node(edge.destination):
                yield _Found(key, owner, edge, aspect)


def _twin(model: Model, same: list[_Found]) -> Json | None:
    """Takes the twin from the assertion that says most, so that a manual mark is not lost."""
    if not (own := [it for it in same if it.owner == it.edge.source]):
        return None
    best = min(own, key=lambda it: (it.edge.details is None, it.edge.updated_on is None))
    return twin_of(model, best.edge, best.aspect)
