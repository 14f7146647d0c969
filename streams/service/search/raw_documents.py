"""Reads what the search index holds for entities."""

from collections.abc import Sequence

from streams.model.metamodel.schema import Json
from streams.projections.search.raw_documents import as_datahub_document
from streams.search.index.contents import fetch
from streams.service.backend import Backend


def raw_documents(backend: Backend, urns: Sequence[str]) -> dict[str, Json]:
    """Leaves out an entity that is not indexed, or is hard-deleted."""
    found = fetch(backend.search, backend.search.alias, urns) if urns else {}
    return {
        urn: as_datahub_document(entity, indexed.document)
        for urn, indexed in found.items()
        if (entity := backend.model.entities.get(indexed.document.get("type", "")))
    }
