"""Reads what the search index holds for entities."""

from collections.abc import Sequence

from streams.model.metamodel.schema import Json
from streams.projections.search.fields import PROPERTY_PREFIX
from streams.projections.search.raw_documents import as_datahub_document
from streams.search.index.contents import fetch
from streams.service.backend import Backend
from streams.service.search.removed_properties import removed_properties


def raw_documents(backend: Backend, urns: Sequence[str]) -> dict[str, Json]:
    """Leaves out an entity that is not indexed, or is hard-deleted, and soft-deleted properties' values."""
    found = fetch(backend.search, backend.search.alias, urns) if urns else {}
    keys = {each["key"] for it in found.values() for each in it.document.get("properties", ())}
    removed = removed_properties(backend, {PROPERTY_PREFIX + key for key in keys})
    hidden = {urn.removeprefix(PROPERTY_PREFIX) for urn in removed}
    return {
        urn: as_datahub_document(entity, indexed.document, hidden)
        for urn, indexed in found.items()
        if (entity := backend.model.entities.get(indexed.document.get("type", "")))
    }
