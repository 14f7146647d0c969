"""Merges several pipelines' lineage in one aspect, so that each replaces only its own edges."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from itertools import product
from typing import Any, TypeAlias

import orjson

from streams.model.schema import Json
from streams.rules.lineage.places import COLUMN_LINEAGE, is_manual, target_of

# The edges that each pipeline asserts in one aspect.
Claims: TypeAlias = Mapping[str, frozenset[str]]


def claims_in(provenance: Json, aspect: str) -> Claims:
    return {
        each["pipeline"]: frozenset(each["edges"])
        for each in provenance.get("claims", ())
        if each["aspect"] == aspect
    }


def with_claims(provenance: Json, aspect: str, claims: Claims) -> Json:
    held = {pipeline: edges for pipeline, edges in claims.items() if edges}
    if held == claims_in(provenance, aspect):
        return provenance
    others = [each for each in provenance.get("claims", ()) if each["aspect"] != aspect]
    ours = [
        {"aspect": aspect, "pipeline": pipeline, "edges": sorted(held[pipeline])} for pipeline in sorted(held)
    ]
    return provenance | {"claims": [*others, *ours]}


def edges_in(value: Json, fields: Iterable[str]) -> frozenset[str]:
    """What a pipeline can claim. An edge with the manual mark is a person's."""
    return frozenset(
        edge
        for field in fields
        for item in value.get(field, ())
        if not is_manual(item)
        for edge in _edges(field, item)
    )


def merged(value: Json, previous: Json, fields: Iterable[str], others_claim: frozenset[str]) -> Json:
    """The value, with the items of the previous one that other pipelines assert."""
    for field in fields:
        before, sent = previous.get(field, ()), value.get(field, ())
        if not others_claim or not before:
            continue
        stated = {_edges(field, item) for item in sent}
        kept = [
            item for item in before if (edges := _edges(field, item)) not in stated and edges <= others_claim
        ]
        if kept:
            # In the stored order, or pipelines that take turns would each make a new version.
            order = {_edges(field, item): place for place, item in enumerate(before)}
            places = [order.get(_edges(field, item), len(before)) for item in (*kept, *sent)]
            ranked = sorted(zip(places, (*kept, *sent), strict=True), key=lambda pair: pair[0])
            value = value | {field: [item for _, item in ranked]}
    return value


def _edges(field: str, item: Any) -> frozenset[str]:
    if field == COLUMN_LINEAGE:
        pairs = product(item.get("upstreams") or [None], item.get("downstreams") or [None])
        return frozenset(_digest(*pair, item.get("query")) for pair in pairs)
    if field == "fields":
        return frozenset([_digest(item.get("schemaFieldUrn"), item.get("schemaField", {}).get("fieldPath"))])
    via = f" via {item['query']}" if isinstance(item, dict) and "query" in item else ""
    return frozenset([f"{field} {target_of(item)}{via}"])


def _digest(*parts: str | None) -> str:
    return blake2b(orjson.dumps(parts), digest_size=8).hexdigest()
