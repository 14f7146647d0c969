"""Finds the structured properties that are soft-deleted, which reads hide and searches refuse."""

from collections.abc import Collection, Iterable

from streams.errors import BadRequest
from streams.model.pipeline.records import is_removed
from streams.model.text import quoted
from streams.service.backend import Backend


def removed_properties(backend: Backend, urns: Collection[str]) -> set[str]:
    found = backend.storage.read(lambda work: work.entities.read(urns, ["status"])) if urns else {}
    return {urn for urn, it in found.items() for status in it.aspects.values() if is_removed(status.json)}


def refuse_removed(backend: Backend, urns: Iterable[str]) -> None:
    """Raises `BadRequest` for a soft-deleted one, in DataHub's words, which programs look for."""
    for urn in sorted(removed_properties(backend, set(urns))):
        raise BadRequest(f"Cannot filter on deleted Structured Property {quoted(urn)}; restore it first")
