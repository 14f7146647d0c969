"""Claims: which pipeline asserts which edges of an aspect, and their form in `lineageProvenance`."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import TypeAlias

import orjson

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_RUN
from streams.rules.lineage.edits import Edit, is_added
from streams.rules.lineage.items import (
    COLUMN_FIELDS,
    COLUMN_LINEAGE,
    INPUT_FIELDS,
    Edge,
    edges_in,
    edges_of,
    items_in,
)

Claims: TypeAlias = Mapping[str, frozenset[Edge]]

# The one pipeline of all writes that name none. A run id cannot stand in, since each run has a new one.
UNNAMED = ""
# The system metadata with which DataHub marks a person's write.
BY_HAND: Json = {"properties": {"appSource": "ui"}}


def is_by_hand(metadata: Json) -> bool:
    return bool(BY_HAND["properties"].items() <= (metadata.get("properties") or {}).items())


def pipeline_of(system_metadata: Json | None) -> str | None:
    """The pipeline that made a write. None for a person's."""
    metadata = system_metadata or {}
    if is_by_hand(metadata):
        return None
    return metadata.get("pipelineName") or UNNAMED


def is_in_a_run(system_metadata: Json | None) -> bool:
    """Whether a write names a run or a pipeline. DataHub's clients say `NO_RUN` when they have none."""
    metadata = system_metadata or {}
    return bool(metadata.get("pipelineName")) or (metadata.get("runId") or NO_RUN) != NO_RUN


def claimed_by_others(claims: Claims, pipeline: str | None) -> frozenset[Edge]:
    return frozenset().union(*(edges for name, edges in claims.items() if name != pipeline))


def with_claim(claims: Claims, pipeline: str, edges: Iterable[Edge]) -> Claims:
    """Adds the edges to those of the pipeline."""
    claim = claims.get(pipeline, frozenset()).union(edges)
    return {**claims, pipeline: claim} if claim else claims


def within(claims: Claims, edges: frozenset[Edge]) -> Claims:
    """Cuts the claims down to these edges, and drops those that are left empty."""
    return {name: held for name, claim in claims.items() if (held := claim & edges)}


def with_last_writer(
    claims: Claims, pipeline: str | None, value: Json, aspect: str, edits: Sequence[Edit]
) -> Claims:
    """Gives unclaimed edges to the pipeline that last changed the value, so a sole owner needs no record."""
    if pipeline is None:
        return claims
    by_hand = is_added(edits)
    unclaimed = edges_in(value, aspect, marked=False).difference(*claims.values())
    return with_claim(claims, pipeline, (edge for edge in unclaimed if not by_hand(edge)))


def read_claims(entries: Sequence[Json], value: Json, aspect: str) -> Claims:
    """Reads the aspect's entries in the provenance. A claim of an edge that the value lacks is dropped."""
    named = _by_name(value, aspect) if entries else {}
    claims = {
        it["pipeline"]: frozenset(named[name] for name in it["edges"] if name in named) for it in entries
    }
    return {pipeline: edges for pipeline, edges in claims.items() if edges}


def write_claims(claims: Claims, value: Json, aspect: str) -> list[Json]:
    named = sorted(_by_name(value, aspect).items()) if claims else []
    return [
        {"aspect": aspect, "pipeline": pipeline, "edges": [name for name, edge in named if edge in edges]}
        for pipeline, edges in sorted(claims.items())
    ]


def _by_name(value: Json, aspect: str) -> dict[str, Edge]:
    """The value's edges by their names in the provenance, which follow the value's spelling of columns."""
    named: dict[str, Edge] = {}
    for field, item in items_in(value, aspect):
        edges = edges_of(field, item)
        spelled = edges_of(field, item, as_spelled=True) if field in COLUMN_FIELDS else edges
        named.update(zip(map(_name, spelled), edges, strict=True))
    return named


def _name(edge: Edge) -> str:
    if edge.field not in (COLUMN_LINEAGE, INPUT_FIELDS):
        return f"{edge.field} {edge.other}" + ("" if edge.query is None else f" via {edge.query}")
    parts = edge[1:] if edge.field == COLUMN_LINEAGE else edge[1:3]
    return blake2b(orjson.dumps(parts), digest_size=8).hexdigest()
