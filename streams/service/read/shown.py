"""Reads entities as callers see them: without the values of soft-deleted structured properties."""

from collections.abc import Collection, Iterable, Sequence

import orjson
from msgspec.structs import replace

from streams.model.pipeline.records import Entity, StoredAspect
from streams.service.backend import Backend
from streams.service.read import entities
from streams.service.search.removed_properties import removed_properties

_VALUES = "structuredProperties"


def get_entities(
    backend: Backend, urns: Iterable[str], aspects: Collection[str] | None = None, latest_points: bool = False
) -> dict[str, Entity]:
    """It takes one more query than `entities.get_entities` if any of them has structured properties."""
    found = entities.get_entities(backend, urns, aspects, latest_points)
    holders = [entity.aspects for entity in found.values() if _VALUES in entity.aspects]
    for holder, shown in zip(holders, _shown(backend, [each[_VALUES] for each in holders]), strict=True):
        holder[_VALUES] = shown
    return found


def read_aspect(backend: Backend, urn: str, aspect: str, version: int = 0) -> StoredAspect | None:
    stored = entities.read_aspect(backend, urn, aspect, version)
    return _shown(backend, [stored])[0] if stored and aspect == _VALUES else stored


def _shown(backend: Backend, stored: Sequence[StoredAspect]) -> list[StoredAspect]:
    values = [each.value() for each in stored]
    removed = removed_properties(backend, {it["propertyUrn"] for each in values for it in each["properties"]})
    shown = []
    for each, value in zip(stored, values, strict=True):
        kept = [it for it in value["properties"] if it["propertyUrn"] not in removed]
        is_whole = len(kept) == len(value["properties"])
        shown.append(each if is_whole else replace(each, json=orjson.dumps(value | {"properties": kept})))
    return shown
