"""Reference clean-up: takes a URN out of other entities' aspects."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from msgspec import Struct, field

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.urns.identity import identify
from streams.model.urns.urn import entity_type_of
from streams.rules import decide
from streams.rules.aspects.property_values import VALUES, removal_of_values
from streams.rules.entity_state import EntityState
from streams.rules.lifecycle.references import without_reference
from streams.rules.lineage.claims import BY_HAND
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.siblings import SIBLINGS, drop_sibling
from streams.service.backend import Backend
from streams.service.write import bulk_edits
from streams.service.write.transaction import Edit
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
_WITHOUT_EDGES = {
    "dataProduct": "dataProducts",
    "form": "forms",
    "structuredProperty": VALUES,
}


class Reference(Struct, frozen=True):
    relationship: str
    entity: str
    aspect: str


class Cleanup(Struct):
    total: int = 0  # aspects changed
    related: list[Reference] = field(default_factory=list)  # the first of them
    kept_total: int = 0  # aspects whose cleaned value a rule refused
    kept: list[str] = field(default_factory=list)  # why, for the first of them


def is_label(urn: str) -> bool:
    return entity_type_of(urn) in _LABELS


def delete_references(backend: Backend, urn: str, origin: Origin, *, dry_run: bool = False) -> Cleanup:
    """Removes the references to a URN, before or after its own delete. It is safe to repeat."""
    urn = identify(backend.model, urn)[0]
    done = Cleanup()

    def cleaning(batch: Sequence[Reference]) -> Edit[tuple[list[Reference], list[str]]]:
        return Edit({it.entity for it in batch}, partial(_clean, urn, batch, origin))

    specs = backend.model.aspects
    for page in chain(_through_edges(backend, urn), _without_edges(backend, urn)):
        # A key is part of a URN, and removing it would erase that entity.
        removable = [it for it in page if it.aspect in specs and not specs[it.aspect].is_key]
        for cleaned, kept in bulk_edits.commit_in_batches(backend, removable, cleaning, dry_run):
            done.total += len(cleaned)
            done.related += cleaned[: _LISTED - len(done.related)]
            done.kept_total += len(kept)
            done.kept += kept[: _LISTED - len(done.kept)]
    return done


def _through_edges(backend: Backend, urn: str) -> Iterator[list[Reference]]:
    after, scanned = (0, ""), _WITHOUT_EDGES.get(entity_type_of(urn))
    while True:
        with backend.storage.graph_snapshot() as work:
            page = work.relationships.referrers(urn, after, bulk_edits.PAGE)
        if not page:
            return
        yield [Reference(it.relationship, it.urn, it.aspect) for it in page if it.aspect != scanned]
        after = page[-1].owner_id, page[-1].aspect


def _without_edges(backend: Backend, urn: str) -> Iterator[list[Reference]]:
    if aspect := _WITHOUT_EDGES.get(entity_type_of(urn)):
        for page in bulk_edits.pages_mentioning(backend, aspect, urn):
            yield [Reference("Assigned", entity, aspect) for entity in page]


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
        if aspect == VALUES:
            proposal = removal_of_values(entity, urn)
        else:
            change_type = ChangeType.DELETE if value is None else ChangeType.UPSERT
            # Sent as an ingestion's write, it would have people's edges put back.
            metadata = BY_HAND if aspect in LINEAGE_FIELDS else None
            proposal = propose(entity, aspect, value, change_type, metadata)
        if refusal := decide.apply(state, proposal, origin).refusal:
            kept.append(f"{aspect} of {entity}: {refusal.reason}")
        else:
            cleaned.append(reference)
    return cleaned, kept
