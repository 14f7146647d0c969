"""Checks Neo4j against the store, and mends it, during writes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streams.model.pipeline.drift import Drift, DriftKind
from streams.neo4j import schema
from streams.neo4j.progress import Fill
from streams.projections.neo4j.layout import Key
from streams.service.backend import Backend
from streams.service.indexing.neo4j import fill, lock
from streams.service.indexing.neo4j.mirror import dry_steps, mirror, mirror_dependents
from streams.service.indexing.verify_documents import like_pattern
from streams.service.pipeline.progress import wait_until_idle

_SUSPECTS_PER_WAIT = 5000


class _Suspect(NamedTuple):
    urn: str
    kind: DriftKind
    detail: str
    # While this stays, no change to the entity has been stored.
    revision: int | None


def verify_mirror(
    backend: Backend, *, repair: bool = False, urns: Sequence[str] | None = None, like: str | None = None
) -> Iterator[Drift]:
    """Yields the differences that remain once the neo4j role has read all that was committed."""
    if urns is None and like is None and (reason := fill.why_unfilled(backend)):
        while repair and fill.why_unfilled(backend):
            fill.fill_once(backend)
        yield Drift("neo4j", DriftKind.MISSING, backend.settings.neo4j_database, reason, repair)
        return
    if repair:
        lock.prepare(backend)
    suspects: list[_Suspect] = []
    for page in _pages(backend, like) if urns is None else [urns]:
        suspects += _compare(backend, page)
        if len(suspects) >= _SUSPECTS_PER_WAIT:
            yield from _settle(backend, suspects, repair)
            suspects = []
    yield from _settle(backend, suspects, repair)


def _pages(backend: Backend, like: str | None) -> Iterator[list[str]]:
    with backend.neo4j.transaction() as run:
        labels = schema.constrained_labels(run)
    wanted, position = like_pattern(like or "%"), Fill("")
    while True:
        urns, following = fill.next_page(backend, position, labels, like)
        yield list(filter(wanted.fullmatch, urns))
        if following is None:
            return
        position = following


def _compare(backend: Backend, urns: Iterable[str]) -> list[_Suspect]:
    counts, examples = Counter[tuple[str, DriftKind]](), dict[tuple[str, DriftKind], Key]()
    refusals, revisions = dict[str, str](), dict[str, int]()
    for step in dry_steps(backend, urns):
        revisions |= step.revisions
        refusals |= {urn: fault.reason for urn, fault in step.refused.items()}
        for fault, keys in step.changes.faults.items():
            edges = [it for it in keys if it]
            counts[fault] += len(edges)
            if edges:
                examples.setdefault(fault, min(edges))
    details = {
        fault: f"{count} of its edges, such as {' '.join(examples[fault])}" if count else "its node"
        for fault, count in counts.items()
    }
    details |= {(urn, DriftKind.REFUSED): reason for urn, reason in refusals.items()}
    return [_Suspect(urn, kind, it, revisions.get(urn)) for (urn, kind), it in sorted(details.items())]


def _settle(backend: Backend, suspects: Sequence[_Suspect], repair: bool) -> Iterator[Drift]:
    if not suspects:
        return
    wait_until_idle(backend, roles=["neo4j"])
    still = set(_compare(backend, (it.urn for it in suspects)))
    confirmed = [it for it in suspects if it in still]
    if repair:
        urns = [it.urn for it in confirmed]
        mirror(backend, urns)
        mirror(backend, urns)  # what an entity had left in Neo4j is seen only once its node is back
        mirror_dependents(backend, urns)
    for urn, kind, detail, _ in confirmed:
        yield Drift("neo4j", kind, urn, detail, repair and kind is not DriftKind.REFUSED)
