"""Finds the edges in one aspect. Indexing, checking and repairing all use `edges_of`."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

import orjson

from streams.model.metamodel.annotations import value_at, values_at
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.queries.graph import MAX_COLUMN_EDGES, Edge, Flow
from streams.model.text import printable
from streams.model.urns.urn import column_urn, entity_type_of
from streams.projections.graph.aspect_edges import AspectEdges, Product
from streams.projections.graph.relationships import Relation, lineage_flows, relations_of

_Flows = dict[tuple[str, str], Flow]

_NO_FLOW = Flow.NONE
_DOWNSTREAM_OF = "DownstreamOf"
_COLUMN_DETAILS = ("transformOperation", "confidenceScore")


@cache
def can_have_edges(model: Model, aspect: str) -> bool:
    spec = model.aspects.get(aspect)
    return (
        spec is not None and not spec.is_timeseries and (aspect in _COLUMN_EDGES or bool(relations_of(spec)))
    )


def might_hold_edges(model: Model, aspect: str, text: bytes) -> bool:
    """Whether a value of the aspect within these bytes could have an edge. Far cheaper than decoding them."""
    return aspect in _COLUMN_EDGES or any(map(text.__contains__, _markers_of(model, aspect)))


def edges_of(model: Model, urn: str, aspect: str, json: bytes | None) -> AspectEdges:
    """Finds the aspect's edges. The result takes memory by the size of the JSON, and not by their number."""
    if json is None or aspect not in model.aspects or not might_hold_edges(model, aspect, json):
        return AspectEdges()
    # PostgreSQL cannot hold NUL. No entity's URN has one, so a mention with it only ever dangles.
    value = _without_nul(orjson.loads(json)) if b"\\u0000" in json else orjson.loads(json)
    flows = lineage_flows(model, entity_type_of(urn))
    found: list[Edge] = []
    for relation in relations_of(model.aspects[aspect]):
        if relation.marker in json:
            found += _annotated_edges(urn, relation, flows, value)
    products = _COLUMN_EDGES[aspect](model, urn, value, found) if aspect in _COLUMN_EDGES else ()
    return AspectEdges(found, products)


@cache
def _markers_of(model: Model, aspect: str) -> tuple[bytes, ...]:
    return tuple({relation.marker for relation in relations_of(model.aspects[aspect])})


def _annotated_edges(urn: str, relation: Relation, flows: _Flows, value: Json) -> Iterator[Edge]:
    name = relation.name
    for holder in values_at(value, relation.to_holders):
        attributes = _attributes(holder, relation) if relation.attributes else ()
        for destination in values_at(holder, relation.to_destinations):
            if type(destination) is str:
                flow = flows.get((name, entity_type_of(destination)), _NO_FLOW)
                yield Edge(urn, name, destination, flow and (relation.flow or flow), *attributes)


def _attributes(holder: Json, relation: Relation) -> tuple[Any, ...]:
    via, properties, created_on, created_by, updated_on, updated_by = [
        value_at(holder, path) if path and path[0] in holder else None for path in relation.attributes
    ]
    details = _as_details({"properties": properties}) if properties and type(properties) is dict else None
    return (
        _text(via),
        details,
        known_time(created_on),
        _text(created_by),
        known_time(updated_on),
        _text(updated_by),
    )


def _fine_grained(model: Model, value: Json, via: str | None, listed: list[Edge]) -> list[Product]:
    products: list[Product] = []
    room = MAX_COLUMN_EDGES
    for entry in value.get("fineGrainedLineages") or ():
        if upstreams := entry.get("upstreams"):
            details = _as_details({name: entry[name] for name in _COLUMN_DETAILS if name in entry})
            query = via or _text(entry.get("query"))
            downstreams = (entry.get("downstreams") or ())[: room // len(upstreams)]
            room -= len(downstreams) * len(upstreams)
            if len(downstreams) == 1:
                listed += _downstream_of(model, query, details, downstreams[0], upstreams)
            else:
                join = partial(_downstream_of, model, query, details)
                products.append((join, dict.fromkeys(downstreams), upstreams))
    return products


def _input_fields(model: Model, urn: str, value: Json, listed: list[Edge]) -> list[Product]:
    for entry in value.get("fields") or ():
        if entry.get("schemaField") and entry.get("schemaFieldUrn"):
            column = column_urn(urn, entry["schemaField"]["fieldPath"])
            listed += _downstream_of(model, None, None, column, [entry["schemaFieldUrn"]])
    return []


def _downstream_of(
    model: Model, via: str | None, details: str | None, source: str, destinations: Iterable[str]
) -> list[Edge]:
    flow_to = lineage_flows(model, entity_type_of(source)).get
    return [
        Edge(
            source, _DOWNSTREAM_OF, it, flow_to((_DOWNSTREAM_OF, entity_type_of(it)), _NO_FLOW), via, details
        )
        for it in destinations
    ]


# DataHub makes these edges in code; no annotation describes them. Each function adds to the listed edges,
# and returns those that are too many to list.
_COLUMN_EDGES: dict[str, Callable[[Model, str, Json, list[Edge]], list[Product]]] = {
    "upstreamLineage": lambda model, urn, value, listed: _fine_grained(model, value, None, listed),
    "dataJobInputOutput": lambda model, urn, value, listed: _fine_grained(model, value, urn, listed),
    "inputFields": _input_fields,
}


def _as_details(details: Json) -> str | None:
    return orjson.dumps(details, option=orjson.OPT_SORT_KEYS).decode() if details else None


def _text(value: object) -> str | None:
    return value if type(value) is str else None


def known_time(value: object) -> int | None:
    """The value as a time, or None if it is not one. Producers write 0 for a time that they do not know."""
    return value if type(value) is int and 0 < value < 2**63 else None


def _without_nul(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _without_nul(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_nul(each) for each in value]
    return printable(value) if isinstance(value, str) else value
