"""Builds the payloads of the platform events that a change puts on PlatformEvent_v1."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from operator import call
from typing import Any, TypeAlias

import orjson

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Change
from streams.model.queries.graph import Edge
from streams.model.urns.columns import node_id
from streams.projections.events.differs import differs_of
from streams.projections.events.records import Differ
from streams.projections.graph.aspect_edges import PAGE_BYTES, AspectEdges
from streams.projections.graph.edges import can_have_edges, edges_of

ENTITY_EVENT = "entityChangeEvent"
RELATIONSHIP_EVENT = "relationshipChangeEvent"
_CLIPPED_TEXT = 4096
_CLIPPED_ITEMS = 1000
# The edges out of one source follow each other, and share its identity instead of each holding a copy.
_shared_id = lru_cache(maxsize=1)(node_id)

# The event's name, the URN in its key, and its payload.
PlatformEvent: TypeAlias = tuple[str, str, Json]


@cache
def event_markers(model: Model) -> dict[str, bytes]:
    """The aspects that can give events, each with a text that its old or new JSON must hold to give one."""
    texts = {name: b"" for name in model.aspects if differs_of(model, name) or can_have_edges(model, name)}
    # Connectors send `"removed":false` for every entity.
    return texts if can_have_edges(model, "status") else texts | {"status": b'"removed":true'}


def platform_events_of(
    model: Model, change: Change, edges: AspectEdges, extra: Json | None = None
) -> Iterator[PlatformEvent]:
    """Yields a change's events, given its new value's edges. `extra` adds to an entity event's parameters."""
    if differs := differs_of(model, change.aspect):
        yield from _entity_events(differs, change, extra)
    if can_have_edges(model, change.aspect):
        yield from _relationship_events(model, change, edges)


def _entity_events(differs: Iterable[Differ], change: Change, extra: Json | None) -> Iterator[PlatformEvent]:
    before = orjson.loads(change.previous_json) if change.previous_json else {}
    after = orjson.loads(change.json) if change.json else {}
    stamp = {"time": change.time, "actor": change.actor}
    for differ in differs:
        for event in differ(change.urn, before, after):
            payload: Json = {
                "entityType": change.entity_type if event.urn == change.urn else "schemaField",
                "entityUrn": event.urn,
                "category": event.category,
                "operation": event.operation,
                "auditStamp": stamp,
                "version": 0,
            }
            if event.modifier is not None:
                payload["modifier"] = event.modifier
            if parameters := (event.parameters or {}) | extra if extra else event.parameters:
                payload["parameters"] = parameters
            yield ENTITY_EVENT, event.urn, payload


def _relationship_events(model: Model, change: Change, new: AspectEdges) -> Iterator[PlatformEvent]:
    stamp = {"time": change.time, "actor": change.actor}
    old = edges_of(model, change.urn, change.aspect, change.previous_json)
    for operation, edge in _changed_edges(old, new):
        payload: Json = {
            "sourceUrn": edge.source,
            "destinationUrn": edge.destination,
            "relationshipType": edge.name,
            "operation": operation,
            "auditStamp": stamp,
        }
        if edge.source != change.urn:
            payload["lifecycleOwner"] = change.urn
        if edge.via:
            payload["via"] = edge.via
        yield RELATIONSHIP_EVENT, change.urn, payload


def _changed_edges(old: AspectEdges, new: AspectEdges) -> Iterator[tuple[str, Edge]]:
    parts = [(old, new)] if old.size + new.size <= PAGE_BYTES else _by_source(old, new)
    for old_part, new_part in parts:
        before, after = _by_identity(old_part) if old.size else {}, _by_identity(new_part)
        for operation, these, others in (("REMOVE", before, after), ("ADD", after, before)):
            for identity, edge in these.items():
                if identity not in others:
                    yield operation, edge


def _by_source(old: AspectEdges, new: AspectEdges) -> Iterator[tuple[Iterable[Edge], Iterable[Edge]]]:
    """Yields the old and the new edges out of each source, under all its spellings."""
    spellings: defaultdict[str, list[list[Callable[[], Sequence[Edge]]]]] = defaultdict(lambda: [[], []])
    for side, edges in enumerate((old, new)):
        for source, list_edges in edges.by_source().items():
            spellings[node_id(source)][side].append(list_edges)
    for before, after in spellings.values():
        yield chain.from_iterable(map(call, before)), chain.from_iterable(map(call, after))


def _by_identity(edges: Iterable[Edge]) -> dict[tuple[str, str, str], Edge]:
    """Keys edges by their identity, which a column's spelling and type are no part of."""
    return {(_shared_id(edge.source), edge.name, node_id(edge.destination)): edge for edge in edges}


def clipped(payload: Json, max_bytes: int) -> bytes:
    """The payload's JSON, with its long texts and lists cut ever shorter until it fits."""
    characters, items = _CLIPPED_TEXT, _CLIPPED_ITEMS
    while len(encoded := orjson.dumps(_clip(payload, characters, items))) > max_bytes and characters:
        characters, items = (characters, items // 2) if items else (characters // 2, 0)
    return encoded


def _clip(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, dict):
        return {name: _clip(each, characters, items) for name, each in value.items()}
    if isinstance(value, list):
        return [_clip(each, characters, items) for each in value[:items]]
    return value[:characters] if isinstance(value, str) else value
