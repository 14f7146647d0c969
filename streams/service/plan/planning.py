"""Plans an ingestion: applies its proposals to a snapshot, and finds what the differences would break."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from streams import cancellation
from streams.errors import Refusal
from streams.model.pipeline.records import Entity, Origin
from streams.model.pipeline.write_set import OverBudget
from streams.model.queries.lineage import View
from streams.model.queries.plan import Finding, Plan, PlanLimits, RefusedRecord, SentFile, over_limit
from streams.model.text import printable
from streams.projections.plan.assets import Assets
from streams.projections.plan.breaks import Breaks
from streams.projections.plan.differences import Difference
from streams.projections.plan.edges import EdgeChanges, GraphAfter
from streams.projections.plan.findings import findings_of
from streams.rules.entity_state import EntityState, NeedsLocks
from streams.rules.proposals.checks import Request, check
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.files.sources import SentSource
from streams.service.lineage.impact import downstream_hops
from streams.service.plan.overlay import Overlay
from streams.service.plan.reading import Contents, Entry, read_files
from streams.service.write.proposals import apply_all
from streams.service.write.saving import policy_of
from streams.storage.ports.unit_of_work import UnitOfWork

_BATCH = 2_000
_ENTITIES_A_READ = 500
_LISTED_REFUSALS = 1_000
# As a load has: it is not synchronous, and the run that a record names is its own.
_ORIGIN = Origin(submission="plan")


def plan(
    backend: Backend,
    authorizer: Authorizer,
    files: Sequence[SentFile],
    limits: PlanLimits = PlanLimits(),  # noqa: B008
) -> Plan:
    """Says what ingesting the files would do, as far as the caller may read. It locks and stores nothing."""
    patterns = authorizer.read_patterns()
    can_read = authorizer.can_read if patterns is not None else lambda _: True
    contents = read_files(backend, _sources(files, limits.text_bytes), limits)
    with backend.storage.snapshot() as work:
        overlay = Overlay(work, can_read, 2 * limits.value_bytes)
        skipped = _apply(backend, overlay, work.clock(), contents)
        differences = {each.urn: each for each in overlay.differences()}
    del overlay
    edges = EdgeChanges(backend.model, can_read, limits.edges)
    for difference in differences.values():
        cancellation.check()
        edges.add(difference)
    with backend.storage.graph_snapshot() as work:
        assets = Assets(backend.model, partial(_entities, work, can_read), differences)
        findings = _findings(work, View(patterns=patterns), differences, edges, assets, limits.findings)
    contents.refused.sort(key=lambda each: each[0])
    return Plan(
        records=contents.records,
        breaking=any(each.is_breaking for each in findings),
        partial=patterns is not None,
        skipped=skipped,
        findings=findings,
        refusals=len(contents.refused),
        refused=[each for _, each in contents.refused[:_LISTED_REFUSALS]],
        edges_added=len(edges.added - edges.removed),
        edges_removed=len(edges.removed - edges.added),
        changes=[each.as_change() for each in differences.values()],
    )


def _sources(files: Sequence[SentFile], limit: int) -> list[SentSource]:
    sources, room = [SentSource(each.name, each.content) for each in files], limit
    for source in sources:
        if (room := room - source.text_length(room)) < 0:
            raise over_limit("bytes of files, once unpacked", limit)
    return sources


def _apply(backend: Backend, overlay: Overlay, clock: int, contents: Contents) -> int:
    """Applies the entries a batch at a time, letting go of each. Returns how many may not be read."""
    entries, skipped = contents.entries, 0
    while entries:
        batch: list[tuple[Entry, Request]] = []
        for entry in (entries.popleft() for _ in range(min(_BATCH, len(entries)))):
            cancellation.check()
            try:
                request = check(backend.model, entry.proposal)
            except Refusal as refusal:
                contents.refused.append(_refused(entry, refusal))
                continue
            if overlay.can_read(request.urn):
                batch.append((entry, request))
            else:
                skipped += 1
        contents.refused.extend(_apply_batch(backend, overlay, clock, batch))
    return skipped


def _apply_batch(
    backend: Backend, overlay: Overlay, clock: int, batch: Sequence[tuple[Entry, Request]]
) -> list[tuple[int, RefusedRecord]]:
    """Does what a writer's transaction does, and like it takes half as much if the values are too large."""
    urns = {request.urn for _, request in batch}
    while batch:
        writes, reader = overlay.open(urns)
        if len(batch) > 1:
            writes.bytes_left = 3 * backend.settings.batch_bytes
        state = EntityState(backend.model, policy_of(backend.settings), writes, reader, clock)
        try:
            outcomes = apply_all(state, [(request, _ORIGIN) for _, request in batch])
        except NeedsLocks as more:
            urns |= more.urns
        except OverBudget:
            break
        else:
            overlay.save(writes)
            results = zip(batch, outcomes, strict=True)
            return [_refused(entry, it.refusal) for (entry, _), it in results if it.refusal] + [
                _refused(batch[-1][0]._replace(position=printable(urn)), it.refusal)
                for it in writes.refused
                if overlay.can_read(urn := it.proposal.urn or "")
            ]
    else:
        return []
    del writes, reader, state
    half = len(batch) // 2
    return [it for part in (batch[:half], batch[half:]) for it in _apply_batch(backend, overlay, clock, part)]


def _refused(entry: Entry, refusal: Refusal) -> tuple[int, RefusedRecord]:
    return entry.number, RefusedRecord(entry.position, refusal.cause, printable(refusal.reason))


def _findings(
    work: UnitOfWork,
    view: View,
    differences: dict[str, Difference],
    edges: EdgeChanges,
    assets: Assets,
    limit: int,
) -> list[Finding]:
    deleted = {
        urn: is_deleted for urn, it in differences.items() if (is_deleted := it.is_deleted) is not None
    }
    graph = GraphAfter(downstream_hops(work, view), edges, deleted)
    breaks = Breaks(differences, edges, graph, assets)
    if len(breaks) > limit:
        raise over_limit("removed entities and edges, and dropped or retyped columns", limit)
    return findings_of(breaks, graph, assets, cancellation.check)


def _entities(
    work: UnitOfWork, can_read: Callable[[str], bool], urns: Collection[str], aspects: Collection[str]
) -> Iterator[Entity]:
    wanted = [printable(urn) for urn in urns if can_read(urn)]
    for start in range(0, len(wanted), _ENTITIES_A_READ):
        yield from work.entities.read(wanted[start : start + _ENTITIES_A_READ], aspects).values()
