"""DataHub's layout in Neo4j, and the properties that we add to it. Ours all begin with `streams`."""

import hashlib
import re
from functools import cache
from typing import TypeAlias

import orjson

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity, StoredAspect, is_removed
from streams.model.queries.graph import Edge, Flow
from streams.model.urns.columns import column_id, split_column
from streams.model.urns.urn import entity_type_of
from streams.projections.graph.edge_owner import STATUS
from streams.projections.graph.relationships import lineage_flows, relations_of

# An edge's source, name and destination. Neo4j has one relationship for each, whoever asserts it.
Key: TypeAlias = tuple[str, str, str]

# Raise it when the same entities would give other nodes or relationships.
FORMAT = 1
TWIN_PREFIX = "r_"
REVERSED = "streamsReversed"
# A twin keeps these from the first time that its edge was written.
CREATION = ("createdOn", "createdActor")

# An entry of Neo4j's indexes holds a little more. No entity's URN is that long.
_MAX_URN_BYTES = 8_000
_MAX_PROPERTY_NAME = 256
# Where `entity_type_of` finds a type, and that is none of our own labels.
_LABELLED = re.compile("[^:]*:[^:]*:(?!Streams)[^:]+:")
_WIDE = re.compile("[\uffff-\U0010ffff]")
_RESERVED = (*CREATION, "updatedOn", "updatedActor", "startUrn", "endUrn")


def can_be_node(urn: str) -> bool:
    """Whether the text gives a label, and fits in that label's index."""
    fits = len(urn) <= _MAX_URN_BYTES // 4 or len(urn.encode()) <= _MAX_URN_BYTES
    return fits and "\0" not in urn and _LABELLED.match(urn) is not None


def state_of(entity: Entity | None) -> str | None:
    """The `streamsState` of an entity's node. None is for one that was never written, or is hard-deleted."""
    if entity is None or not entity.aspects:
        return None
    status = entity.aspects.get(STATUS)
    return "removed" if is_removed(status.json if status else None) else "active"


def node_properties(urn: str, state: str | None) -> Json:
    """What a node has beside its URN: nothing that Cypher could work out from that."""
    properties = {"streamsState": state} if state else {}
    if column := split_column(urn):
        properties |= {"streamsParent": column[0], "streamsColumn": column_id(column[1])}
    if (order := _sortable(urn)) != urn:
        properties["streamsOrder"] = order
    return properties


def sortable_key(key: Key) -> list[str]:
    """The key in a form that Neo4j orders as Python orders the key itself."""
    return [_sortable(key[0]), key[1], _sortable(key[2])]


def bare_twin(model: Model, key: Key, flow: Flow | None = None) -> Json:
    """The properties of a twin whose edge has no stamps, but for `startUrn` and `endUrn`."""
    source, name, destination = key
    source_type = entity_type_of(source)
    if flow is None:
        flow = lineage_flows(model, source_type).get((name, entity_type_of(destination)), Flow.NONE)
    is_reversed = flow is Flow.TO_SOURCE if flow else _leads_upstream(model, source_type, name)
    return {REVERSED: is_reversed, "streamsLineage": bool(flow)}


def twin_of(model: Model, edge: Edge, aspect: StoredAspect) -> Json:
    """The properties of the twin of an edge that its own source asserts, but for `startUrn` and `endUrn`."""
    given = orjson.loads(edge.details).get("properties", {}) if edge.details else {}
    return {
        **{name: value for name, value in given.items() if _is_kept(name, value)},
        **bare_twin(model, (edge.source, edge.name, edge.destination), edge.flow),
        "createdOn": edge.created_on or aspect.changed_at,
        "createdActor": edge.created_actor or aspect.actor,
        "updatedOn": edge.updated_on or aspect.changed_at,
        "updatedActor": edge.updated_actor or aspect.actor,
    }


def ends_of_twin(key: Key, twin: Json) -> Json:
    start, end = (key[2], key[0]) if twin[REVERSED] else (key[0], key[2])
    return {"startUrn": start, "endUrn": end}


@cache
def format_of(model: Model) -> str:
    """A digest of what decides the mirror's contents. A mirror with another one must be filled again."""
    relations = {name: list(map(repr, relations_of(aspect))) for name, aspect in model.aspects.items()}
    entities = {name: sorted(it.aspects) for name, it in model.entities.items()}
    described = orjson.dumps([FORMAT, relations, entities], option=orjson.OPT_SORT_KEYS)
    return f"neo4j-{hashlib.blake2b(described, digest_size=8).hexdigest()}"


@cache
def _leads_upstream(model: Model, source_type: str, name: str) -> bool:
    """DataHub's rule for turning a twin round, which takes no notice of the destination's type."""
    flows = lineage_flows(model, source_type).items()
    return source_type == "schemaField" or any(it[0] == name and flow is Flow.TO_SOURCE for it, flow in flows)


def _is_kept(name: str, value: object) -> bool:
    is_ours = name in _RESERVED or name.startswith("streams")
    return type(value) is str and 0 < len(name) <= _MAX_PROPERTY_NAME and not is_ours


def _sortable(text: str) -> str:
    """Escapes what takes two UTF-16 units. Neo4j orders some texts by those, and others by code points."""
    return text if text.isascii() else _WIDE.sub(lambda it: f"\uffff{ord(it[0]):06x}", text)
