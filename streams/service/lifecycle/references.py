"""Reference clean-up: takes a URN out of other entities' aspects."""

from collections.abc import Sequence
from functools import partial

import orjson
from msgspec import Struct, field

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.urns.identity import identify
from streams.model.urns.urn import entity_type_of
from streams.rules import decide
from streams.rules.entity_state import EntityState
from streams.rules.lifecycle.references import without_reference
from streams.rules.lineage.claims import BY_HAND
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.siblings import SIBLINGS, drop_sibling
from streams.service.backend import Backend
from streams.service.lineage.relationships import references_to
from streams.service.write.bulk_edits import batches
from streams.service.write.transaction import Edit, commit
from streams.storage.ports.unit_of_work import UnitOfWork

_LISTED = 100
# A reference to one of these means nothing once it is gone. Lineage to an erased table still does.
_LABELS = {
    "application",
    "businessAttribute",
    "corpGroup",
    "corpuser",
    "domain",
    "form",
    "glossaryNode",
    "glossaryTerm",
    "structuredProperty",
    "tag",
}
# The aspects that assign these have no Relationship annotation, so the graph does not know of them.
_WITHOUT_EDGES = {"form": "forms", "structuredProperty": "structuredProperties"}


class Reference(Struct, frozen=True):
    relationship: str
    entity: str
    aspect: str


class Cleanup(Struct):
    total: int = 0  # aspects changed
    related: list[Reference] = field(default_factory=list)  # the first of them
    kept: list[str] = field(default_factory=list)  # why a rule refused a cleaned value


def is_label(urn: str) -> bool:
    return entity_type_of(urn) in _LABELS


def delete_references(backend: Backend, urn: str, origin: Origin, *, dry_run: bool = False) -> Cleanup:
    """Removes the references to a URN, before or after its own delete. It is safe to repeat."""
    urn = identify(backend.model, urn)[0]
    done = Cleanup()
    for batch in batches(_references(backend, urn)):
        entities = {reference.entity for reference in batch}
        cleaned, kept = commit(backend, Edit(entities, partial(_clean, urn, batch, origin)), dry_run)
        done.total += len(cleaned)
        done.related += cleaned[: _LISTED - len(done.related)]
        done.kept += kept
    return done


def _references(backend: Backend, urn: str) -> list[Reference]:
    names = {(edge.asserted_by, edge.aspect): edge.name for edge in references_to(backend, urn)}
    if aspect := _WITHOUT_EDGES.get(entity_type_of(urn)):
        with backend.storage.unit_of_work() as work:
            names |= {
                (entity, aspect): "Assigned" for entity in work.aspects.mentioning(aspect, orjson.dumps(urn))
            }
    specs = backend.model.aspects
    return [
        Reference(name, entity, aspect)
        for (entity, aspect), name in sorted(names.items())
        # A key is part of a URN, and removing it would erase that entity.
        if aspect in specs and not specs[aspect].is_key
    ]


def _clean(
    urn: str, references: Sequence[Reference], origin: Origin, _: UnitOfWork, state: EntityState
) -> tuple[list[Reference], list[str]]:
    cleaned, kept = [], []
    for reference in references:
        entity, aspect = reference.entity, reference.aspect
        if (stored := state.aspect(entity, aspect)) is None:
            continue
        before = stored.value()
        value = without_reference(state.model.aspects[aspect], before, urn)
        if value == before:
            continue
        if aspect == SIBLINGS:  # a producer's list would have its dbt pairs put back
            drop_sibling(state, entity, urn, origin)
            cleaned.append(reference)
            continue
        change_type = ChangeType.DELETE if value is None else ChangeType.UPSERT
        # Sent as an ingestion's write, it would have the edges that people made put back.
        proposal = propose(entity, aspect, value, change_type, BY_HAND if aspect in LINEAGE_FIELDS else None)
        if refusal := decide.apply(state, proposal, origin).refusal:
            kept.append(f"{aspect} of {entity}: {refusal.reason}")
        else:
            cleaned.append(reference)
    return cleaned, kept
