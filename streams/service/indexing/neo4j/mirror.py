"""Makes Neo4j agree with the store about some entities, in transactions of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from streams.model.pipeline.records import Entity
from streams.model.urns.columns import entity_of
from streams.model.urns.urn import entity_type_of
from streams.model.validation.misfits import Fault
from streams.neo4j import progress, reads, writes
from streams.neo4j.cypher import Run
from streams.neo4j.progress import Progress
from streams.projections.graph.edge_owner import tracked_aspects
from streams.projections.neo4j.assertions import FIRST_KEY, Assertions, assertions_of
from streams.projections.neo4j.changes import Changes, changes_between
from streams.projections.neo4j.layout import Key, can_be_node, format_of
from streams.service.backend import Backend
from streams.service.indexing.edge_pages import entity_pages
from streams.service.indexing.neo4j import marker
from streams.service.indexing.neo4j.lock import Unprepared, under_lock
from streams.service.journal.roll_forward import when_current

EDGES_A_STEP = 10_000
_ENTITIES_A_STEP = 4_000


class Step(NamedTuple):
    changes: Changes
    # The entities with an aspect that gives no edges, because it cannot be read.
    refused: dict[str, Fault]
    revisions: dict[str, int]


class Reading(NamedTuple):
    """What a page of entities asserted, at these revisions."""

    urns: Sequence[str]
    revisions: dict[str, int]
    asserted: Assertions


class _Outdated(Exception):
    """An entity has changed since it was read ahead."""


def read_ahead(backend: Backend, urns: Iterable[str]) -> Reading | None:
    """Reads the first step's entities without the lock. That step uses it if none has changed by then."""
    return next((_read(backend, page, FIRST_KEY) for page in _pages(backend, urns)), None)


def mirror(backend: Backend, urns: Iterable[str], ahead: Reading | None = None) -> dict[str, Fault]:
    """Writes the entities' nodes and the edges that they assert, and returns those with a refused aspect."""
    return {urn: fault for step in steps(backend, urns, ahead) for urn, fault in step.refused.items()}


def steps(backend: Backend, urns: Iterable[str], ahead: Reading | None = None) -> Iterator[Step]:
    """Takes a transaction at a time, each for a page of the entities and a range of their edges.

    Each reads the store anew. If an entity changes between two, that change's record has it mirrored again.
    """
    if ahead:
        with suppress(_Outdated):
            yield (first := _take(backend, partial(_unchanged, backend, ahead)))
            yield from _steps_from(backend, ahead.urns, first.changes.next_key)
            urns = set(urns).difference(ahead.urns)
    for page in _pages(backend, urns):
        yield from _steps_from(backend, page, FIRST_KEY)


def dry_steps(backend: Backend, urns: Iterable[str]) -> Iterator[Step]:
    """Gives what `steps` would write, and takes no lock."""
    for page in _pages(backend, urns):
        start: Key | None = FIRST_KEY
        while start is not None:
            with backend.neo4j.transaction() as run:
                step = _plan(backend, _read(backend, page, start), run)
            yield step
            # If the start stays, only notes are left, which are no drift.
            start = None if step.changes.next_key == start else step.changes.next_key


def mirror_dependents(backend: Backend, urns: Sequence[str]) -> None:
    """Takes others' edges away from the hard-deleted among these entities, and gives them back to the rest.

    Call it after `mirror`, whose lock has ended every transaction that knew an earlier state of them.
    """
    entities, done = [it for it in urns if can_be_node(it) and entity_of(it) == it], set[str]()
    while entities:
        erased = _erased(backend, entities)
        with backend.neo4j.transaction() as run:
            owners = reads.asserters_at(run, erased, EDGES_A_STEP)
            owners |= reads.hidden_by(run, [it for it in entities if it not in erased], EDGES_A_STEP)
        was_wrong = [bool(it.changes.faults) for it in steps(backend, owners)]
        if not any(was_wrong) and owners <= done:  # none is left, or only damage that no owner's step reaches
            return
        done = owners


def _pages(backend: Backend, urns: Iterable[str]) -> Iterator[Sequence[str]]:
    return entity_pages(backend, sorted(set(filter(can_be_node, urns))), _ENTITIES_A_STEP)


def _steps_from(backend: Backend, page: Sequence[str], start: Key | None) -> Iterator[Step]:
    while start is not None:
        yield (step := _take(backend, partial(_read, backend, page, start)))
        if start != FIRST_KEY and step.changes.next_key is None:
            # If few edges are left, one step now sees them all, and removes the notes that are over.
            yield _take(backend, partial(_read, backend, page, FIRST_KEY))
        start = step.changes.next_key


def _take(backend: Backend, read: Callable[[], Reading]) -> Step:
    """Locks the mirror, reads the store, and writes the difference."""

    def take(run: Run, found: Progress) -> Step:
        term = backend.storage.read(lambda work: work.journal.state()).term
        step = _plan(backend, read(), run)
        if labels := set(map(entity_type_of, writes.nodes_needed(step.changes))).difference(found.labels):
            raise Unprepared(labels)
        marker.renew(backend, found, term)
        if found.format not in ("", format_of(backend.model)):
            found.format = progress.MIXED
        progress.save(run, found)
        writes.write(run, step.changes)
        return step

    return when_current(backend, partial(under_lock, backend, take))


def _unchanged(backend: Backend, reading: Reading) -> Reading:
    if reading.revisions != _revisions(_entities(backend, reading.urns, ())):
        raise _Outdated
    return reading


def _read(backend: Backend, urns: Sequence[str], start: Key) -> Reading:
    entities = _entities(backend, urns, sorted(tracked_aspects(backend.model)))
    return Reading(urns, _revisions(entities), assertions_of(backend.model, entities, start, EDGES_A_STEP))


def _plan(backend: Backend, reading: Reading, run: Run) -> Step:
    urns, revisions, asserted = reading
    erased = _erased(backend, set(asserted.entity_at.values()))
    held = reads.held_for(run, urns, asserted, EDGES_A_STEP)
    changes = changes_between(backend.model, set(urns), asserted, held, erased, EDGES_A_STEP)
    return Step(changes, asserted.faults, revisions)


def _entities(backend: Backend, urns: Sequence[str], aspects: Sequence[str]) -> list[Entity]:
    return list(backend.storage.read(lambda work: work.entities.read(urns, aspects)).values())


def _revisions(entities: Iterable[Entity]) -> dict[str, int]:
    return {it.urn: it.revision for it in entities}


def _erased(backend: Backend, urns: Iterable[str]) -> set[str]:
    presence = backend.storage.read(lambda work: work.entities.presence(urns))
    return {urn for urn, exists in presence.items() if not exists}
