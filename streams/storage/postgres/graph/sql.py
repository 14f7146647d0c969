"""Pieces that the graph's queries share."""

from collections.abc import Sequence
from typing import Any

import orjson

from streams.model.queries.graph import Flow, Relationship
from streams.model.queries.lineage import View
from streams.model.text import printable
from streams.model.urns.columns import node_id
from streams.storage.postgres.transaction import PostgresTx, array_of

EDGE_COLUMNS = {
    "asserter_id": "int8",
    "aspect": "text",
    "since": "int8",
    "source": "text",
    "name": "text",
    "destination": "text",
    "source_as_sent": "text",
    "destination_as_sent": "text",
    "flow": "int2",
    "via": "text",
    "details": "text",
    "created_on": "int8",
    "created_actor": "text",
    "updated_on": "int8",
    "updated_actor": "text",
}
# An edge is found by the `node_id` of its ends, and shown as it was sent.
SOURCE_AS_SENT = "coalesce(e.source_as_sent, e.source)"
DESTINATION_AS_SENT = "coalesce(e.destination_as_sent, e.destination)"
UPSTREAM = "upstream_end(e.flow, e.source, e.destination)"
DOWNSTREAM = "downstream_end(e.flow, e.source, e.destination)"
KEY_OF = {UPSTREAM: "e.upstream_key", DOWNSTREAM: "e.downstream_key"}
STORED = ", ".join([*EDGE_COLUMNS, "upstream_key", "downstream_key"])
WANTED = "unnest(%(urns)s::text[]) WITH ORDINALITY wanted (urn, place)"
_IS_FOUND_BY_OWNER = "is_found_by_owner(e.flow, e.created_on, e.source_as_sent)"
OWNER = "LATERAL (SELECT urn FROM asserter WHERE id = e.asserter_id OFFSET 0) a"
COLUMNS = f"""
    {SOURCE_AS_SENT}, e.name, {DESTINATION_AS_SENT}, e.flow, e.via, a.urn, e.aspect, e.since,
    e.created_on, e.created_actor, e.updated_on, e.updated_actor, e.details
"""


def plan_for_probes(tx: PostgresTx) -> None:
    """Makes a reading transaction probe indexes. In a bulk load the statistics describe empty tables.

    Hash joins stay on: they are the quickest way to check a large hop against a few deletions.
    """
    plans = ("seqscan", "bitmapscan", "material", "memoize")
    tx.defer("SELECT " + ", ".join(f"set_config('enable_{plan}', 'off', true)" for plan in plans))


def node_of(urn: str) -> str:
    """The URN as an edge's end stores it."""
    return node_id(printable(urn))


def urn_array(urns: Sequence[str]) -> str | list[str]:
    """A text[] parameter, whose length the planner can see, spelt as edges store URNs."""
    array = array_of(list(map(node_id, urns)))
    return array if isinstance(array, str) else list(map(node_of, urns))


def node_keys(urn: str, only_lineage: bool) -> str:
    """The array of the keys under which an index has a node's edges."""
    return f"ARRAY[node_key({urn}, true){'' if only_lineage else f', node_key({urn}, false)'}]"


def in_index_of(end: str) -> str:
    """The condition for the edges that one end's index holds. `found_by_owner` finds the others."""
    return "true" if end == UPSTREAM else f"NOT {_IS_FOUND_BY_OWNER}"


def owned_by(urn: str) -> str:
    return f"e.asserter_id = (SELECT id FROM asserter WHERE urn = {urn})"


def found_by_owner(urn: str) -> str:
    """The condition for the edges that start at a node, and that only their owner's index has there."""
    # Without IS TRUE the planner splits the function into its terms, which no longer match the index.
    return f"{owned_by(urn)} AND {_IS_FOUND_BY_OWNER} IS TRUE"


def at_node(end: str, urn: str, *, is_lineage: bool | None = None) -> str:
    """The condition that finds edges by one end's index: lineage, the others, or both."""
    keys = {
        True: f"node_key({urn}, true) AND e.flow <> 0",
        False: f"node_key({urn}, false) AND e.flow = 0",
        None: f"ANY ({node_keys(urn, only_lineage=False)})",
    }
    return f"{KEY_OF[end]} = {keys[is_lineage]} AND {end} = {urn} AND {in_index_of(end)}"


def deletion_of(alias: str, urn: str, view: View) -> str:
    holds = f"{alias}.until IS NULL"
    if view.as_of is not None:
        holds = f"{alias}.since <= %(at)s AND ({holds} OR {alias}.until > %(at)s)"
    return f"{alias}.urn = entity_of({urn}) AND {holds}"


def read_relationship(row: Sequence[Any]) -> Relationship:
    source, name, destination, flow, via, asserter, aspect, since, *stamps, details = row
    created_on, created_actor, updated_on, updated_actor = stamps
    details = orjson.loads(details) if details else {}
    return Relationship(
        source=source,
        name=name,
        destination=destination,
        flow=Flow(flow),
        via=via,
        asserted_by=asserter,
        aspect=aspect,
        since=since // 1000,
        created_on=created_on,
        created_actor=created_actor,
        updated_on=updated_on,
        updated_actor=updated_actor,
        properties=details.get("properties", {}),
        transformation=details.get("transformOperation"),
        confidence=details.get("confidenceScore"),
    )
