"""Walks upstream over a window, and outlines each entity that it reaches."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import orjson

from streams.model.metamodel.schema import Json
from streams.model.privileges import covers
from streams.model.queries.diagnosis import DiagnosisQuery, GapKind
from streams.model.text import printable
from streams.model.urns.columns import entity_of
from streams.projections.diagnosis.evidence import Deletion, Event, Window
from streams.projections.diagnosis.upstreams import Upstreams
from streams.projections.health.summaries import ASSERTION_HEALTH
from streams.projections.lineage.walks import HIDDEN
from streams.projections.views.siblings import SIBLINGS
from streams.storage.ports.unit_of_work import UnitOfWork

SCHEMA = "schemaMetadata"
DEPRECATIONS = ("deprecation", "datasetDeprecation")
MAX_COLUMN_EDGES = 500_000


class Survey:
    """What one snapshot holds upstream of an entity, as far as the caller may read it.

    The examinations that follow add their `events` and `gaps`.
    """

    def __init__(self, work: UnitOfWork, query: DiagnosisQuery, window: Window) -> None:
        self.work, self.window, self.patterns = work, window, query.patterns
        self.upstreams = Upstreams(query.urn, query.limit)
        self.events: list[Event] = []
        self.gaps: dict[GapKind, set[str]] = defaultdict(set)
        self.deletions: list[Deletion] = []
        # The entities and aspects whose versions can hold an event.
        self.to_compare: set[tuple[str, str]] = set()
        # The next three leave out the entities that are deleted now.
        self.urns_by_id: dict[int, str] = {}
        self.passing: dict[str, list[str]] = {}
        self.failing: dict[str, list[str]] = {}

        hop = partial(work.recent.edges_into, since=window.first_revision, patterns=query.patterns)
        frontier = [query.urn]
        while frontier:
            found = sorted(self.upstreams.walk(frontier, hop))  # in an index's order, probes are quicker
            frontier = [*self._outline(found), *self._read_only_by_columns(found)]

    def can_read(self, urn: str) -> bool:
        return self.patterns is None or covers(self.patterns, urn)

    def _outline(self, urns: list[str]) -> Iterator[str]:
        """Takes in the entities' outlines, and yields their siblings that are new."""
        recent, since = self.work.recent, self.window.first_revision
        self.deletions += recent.deletions(urns, since)
        deleted = {it.urn for it in self.deletions if it.until is None}
        existing = recent.ids(urns)
        self.urns_by_id |= {it: urn for it, urn in existing.items() if urn not in deleted}
        valued = (SIBLINGS, ASSERTION_HEALTH, *DEPRECATIONS)
        for entity_id, aspect, json in sorted(recent.aspects(existing, valued, [SCHEMA], since)):
            urn = existing[entity_id]
            if json is None:
                self.to_compare.add((urn, aspect))
            elif aspect == SIBLINGS:
                for sibling in map(printable, orjson.loads(json)[SIBLINGS]):
                    if self.upstreams.add_sibling(urn, sibling if self.can_read(sibling) else HIDDEN):
                        yield sibling
            elif urn in deleted:
                continue
            elif aspect == ASSERTION_HEALTH:
                self._note_results(urn, orjson.loads(json))
            elif orjson.loads(json)["deprecated"]:
                self.to_compare.add((urn, aspect))

    def _note_results(self, urn: str, health: Json) -> None:
        if failing := health.get("failing", []) + health.get("errored", []):
            self.failing[urn] = failing
        elif passing := health.get("passing"):
            self.passing[urn] = passing

    def _read_only_by_columns(self, urns: list[str]) -> list[str]:
        """Goes on along column edges from the entities that have no other, and returns the new ones."""
        ends = [urn for urn in urns if urn not in self.upstreams.inputs]
        edges = self.work.recent.column_edges_of(
            ends, self.window.first_revision, MAX_COLUMN_EDGES, only_lineage=True
        )
        self.upstreams.is_cut_off |= len(edges) == MAX_COLUMN_EDGES
        pairs = sorted({(entity_of(it[0]), entity_of(it[1])) for it in edges})
        if not (pairs := [it for it in pairs if it[0] in self.upstreams.reached]):
            return []
        since = self.window.first_revision
        deletions = self.work.recent.deletions([above for _, above in pairs], since)
        erased = {it.urn for it in deletions if it.hard and it.until is None and it.since < since}
        return self.upstreams.add_inputs(
            (below, above if self.can_read(above) else HIDDEN)
            for below, above in pairs
            if above not in erased
        )
