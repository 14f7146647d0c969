"""The columns of an edge `e`, and how they are read."""

from collections.abc import Sequence
from typing import Any

import orjson

from streams.model.queries.graph import Flow, Relationship
from streams.model.text import printable
from streams.model.urns.columns import node_id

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
# The first of two values if the source is upstream, and else the second.
BY_FLOW = "CASE WHEN e.flow = 2 THEN {} ELSE {} END"
UPSTREAM = BY_FLOW.format("e.source", "e.destination")
DOWNSTREAM = BY_FLOW.format("e.destination", "e.source")
OTHER_END = {UPSTREAM: DOWNSTREAM, DOWNSTREAM: UPSTREAM}
AS_SENT = {
    UPSTREAM: BY_FLOW.format(SOURCE_AS_SENT, DESTINATION_AS_SENT),
    DOWNSTREAM: BY_FLOW.format(DESTINATION_AS_SENT, SOURCE_AS_SENT),
}
WANTED = "unnest(%(urns)s::text[]) WITH ORDINALITY wanted (urn, place)"
# What `read_relationship` reads. `a` is the edge's owner.
COLUMNS = f"""
    {SOURCE_AS_SENT}, e.name, {DESTINATION_AS_SENT}, e.flow, e.via, a.urn, e.aspect, e.since,
    e.created_on, e.created_actor, e.updated_on, e.updated_actor, e.details
"""


def node_of(urn: str) -> str:
    """The URN as an edge's end stores it."""
    return node_id(printable(urn))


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
