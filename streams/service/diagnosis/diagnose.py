"""Diagnoses an entity from one snapshot.

Beside one query for each hop, the number of queries does not depend on the number of upstreams. Values and
long series are read only for the entities whose outline or last points call for them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TypeVar

import orjson
from msgspec.structs import replace

from streams.errors import BadRequest, NotFound
from streams.model.metamodel.schema import Json
from streams.model.privileges import covers
from streams.model.queries.diagnosis import DAY, Diagnosis, DiagnosisQuery, GapKind, Kind
from streams.model.queries.timeseries import Selection
from streams.model.text import printable
from streams.model.urns.columns import column_id, entity_of, split_column
from streams.projections.diagnosis import changes, checks, series
from streams.projections.diagnosis.columns import ColumnSources
from streams.projections.diagnosis.evidence import Event, HeldEdge, Reading, Run, Window
from streams.projections.diagnosis.findings import findings_of
from streams.projections.diagnosis.gaps import gaps_of, unknown
from streams.projections.health.subjects import ASSERTION_INFO, INCIDENT_INFO
from streams.projections.health.summaries import (
    ACTIVE_INCIDENTS,
    ASSERTION_HEALTH,
    INCIDENTS_SUMMARY,
    RUN_EVENT,
)
from streams.projections.lineage.walks import is_job
from streams.projections.search.display_names import display_name
from streams.service.backend import Backend
from streams.service.diagnosis.survey import MAX_COLUMN_EDGES, Survey
from streams.service.lineage.walks import aspect_of_each, find_column, find_start

Point = TypeVar("Point", Reading, Run)

_SCHEMA = "schemaMetadata"
_DEPRECATIONS = ("deprecation", "datasetDeprecation")
# How many of a series' newest points are read at each try.
_PARTS = (3, 40, 1000)
_ASSERTION_RUNS = 100


def diagnose(backend: Backend, query: DiagnosisQuery) -> Diagnosis:
    """Raises `NotFound` for an entity or a column that nothing has had, lest a slip read as no finding."""
    if column := split_column(query.urn):
        if query.column is not None:
            raise BadRequest("give a column's URN, or an entity's URN and a column, but not both")
        query = replace(query, urn=column[0], column=column[1])
    find_start(backend, query.urn, None, lambda urn: query.patterns is None or covers(query.patterns, urn))
    query, no_such_column = replace(query, urn=printable(query.urn)), None
    if query.column is not None:
        try:
            found = split_column(find_column(backend, query.urn, query.column))
        except NotFound as error:
            found, no_such_column = None, error
        query = replace(query, column=found[1] if found else printable(column_id(query.column)))
    with backend.storage.graph_snapshot() as work:
        now = work.clock() // 1000
        window = Window(now - DAY if query.since is None else max(query.since, 0), now)
        if window.since > now + 60_000:  # the caller's clock may be a little ahead
            raise BadRequest("since must not be in the future")
        examination = _Examination(Survey(work, query, window), partial(display_name, backend.model))
        diagnosis = examination.diagnosis(query.column)
    # A column that was dropped in the window may still be asked about.
    if no_such_column and not any(
        it.entity == query.urn and query.column in it.columns for it in examination.events
    ):
        raise no_such_column
    return diagnosis


class _Examination:
    """Reads the details that a survey calls for, and gathers their events and gaps."""

    def __init__(self, survey: Survey, name_of: Callable[[str], str]) -> None:
        self.events: list[Event] = []
        self._gaps: dict[GapKind, set[str]] = defaultdict(set)
        self._survey, self._name_of = survey, name_of
        self._work, self._window, self._upstreams = survey.work, survey.window, survey.upstreams

    def diagnosis(self, column: str | None) -> Diagnosis:
        upstreams, window = self._upstreams, self._window
        self._examine_series()
        self.events += [*self._changes(column), *self._assertions(), *self._incidents()]
        owned = {member for it in self.events for member in upstreams.group(it.entity)}
        ownership = aspect_of_each(self._work, owned, "ownership") if owned else {}
        of_the_whole = {
            GapKind.EDGES_DROPPED: self._work.retention.past_edges_removed_through() > window.first_revision,
            GapKind.CUT_OFF: upstreams.is_cut_off,
            GapKind.NARROWED: upstreams.is_narrowed,
        }
        return Diagnosis(
            urn=upstreams.start,
            column=column,
            since=window.since,
            until=window.now,
            upstreams=len(upstreams.reached) - 1,
            findings=findings_of(self.events, upstreams, ownership, window),
            gaps=gaps_of(self._gaps | {kind: set() for kind, holds in of_the_whole.items() if holds}),
        )

    def _changes(self, column: str | None) -> Iterator[Event]:
        survey, window = self._survey, self._window
        edges, sources = self._upstreams.edges, None
        if column is not None:
            column_edges = self._column_edges()
            sources = ColumnSources(self._upstreams, column, column_edges)
            edges = edges + [it for it in column_edges if it[4] and sources.is_certain(it[0])]
        slots = {(it[4], it[5]) for it in edges if it[4] and it[5]}
        slots.update((urn, _SCHEMA) for urn in survey.with_new_schema)
        slots.update((urn, aspect) for urn in survey.with_deprecation for aspect in _DEPRECATIONS)
        versions = self._work.recent.versions(slots, window.first_revision, (_SCHEMA, *_DEPRECATIONS))
        yield from map(changes.deletion_event, survey.deletions)
        for event in changes.edge_events(edges, versions, survey.deletions, self._name_of):
            if event.time >= window.since and event.related in self._upstreams.reached:
                yield event
        for (urn, aspect), kept in versions.items():
            if aspect in _DEPRECATIONS:
                yield from changes.deprecation_events(urn, kept)
            elif aspect == _SCHEMA:
                if changes.lacks_versions(kept, window):
                    self._gaps[GapKind.VERSIONS_DROPPED].add(urn)
                for event in changes.schema_events(urn, kept):
                    if sources is None:
                        yield event
                    elif certainty := sources.certainty(urn, event.columns):
                        yield replace(event, certainty=certainty)

    def _column_edges(self) -> list[HeldEdge]:
        reached = self._upstreams.reached
        edges = self._work.recent.column_edges_of(
            list(reached), self._window.first_revision, MAX_COLUMN_EDGES
        )
        if len(edges) == MAX_COLUMN_EDGES:  # some of them would rule out changes that the others let through
            return []
        return [it for it in edges if entity_of(it[0]) in reached and entity_of(it[1]) in reached]

    def _examine_series(self) -> None:
        survey, recent, since = self._survey, self._work.recent, self._window.since
        ids = {urn: entity_id for entity_id, urn in survey.urns_by_id.items()}
        tables = [urn for urn in ids if urn.startswith("urn:li:dataset:")]

        def readings(aspect: str, field: str, partitions: bool) -> Callable[..., dict[str, list[Reading]]]:
            return lambda urns, each: recent.readings(
                {ids[it]: it for it in urns}, aspect, field, each, partitions
            )

        read_runs = partial(recent.runs, patterns=survey.patterns)
        runs = self._judged(
            [*tables, *filter(is_job, ids)], read_runs, series.is_quiet_runs, series.judge_runs
        )
        read_updates = readings("operation", "lastUpdatedTimestamp", partitions=True)
        self._judged(tables, read_updates, series.is_quiet_updates, series.judge_updates)
        read_counts = readings("datasetProfile", "rowCount", partitions=False)
        counts = self._judged(tables, read_counts, series.is_quiet_counts, series.judge_counts)

        with_runs = [urn for urn, its in runs.items() if any(it[0] for it in its)]
        profiled = [urn for urn, points in counts.items() if points[0][0] >= since]
        deleted = [it.urn for it in survey.deletions if it.until is None]
        if found := unknown(self._upstreams, with_runs, [*survey.tested, *profiled, *deleted]):
            self._gaps[GapKind.UNKNOWN].update(found)

    def _judged(
        self,
        urns: list[str],
        read: Callable[[list[str], int], dict[str, list[Point]]],
        is_quiet: Callable[[Sequence[Point], Window], bool],
        judge: Callable[[str, Sequence[Point], Window], series.Judged],
    ) -> dict[str, list[Point]]:
        """Reads as much of each entity's series as it takes, judges that, and returns it."""
        found: dict[str, list[Point]] = {}
        for each in _PARTS:
            part, urns = read(urns, each) if urns else {}, []
            found |= part
            for urn, points in part.items():
                if is_quiet(points, self._window):
                    continue
                if len(points) == each < _PARTS[-1]:
                    urns.append(urn)
                    continue
                if len(points) == each and points[-1][0] >= self._window.since:
                    self._gaps[GapKind.LONG_HISTORY].add(urn)
                for result in judge(urn, points, self._window):
                    if isinstance(result, Event):
                        self.events.append(result)
                    else:
                        self._gaps[result].add(urn)
        return found

    def _assertions(self) -> Iterator[Event]:
        if not (failing := self._survey.failing):
            return
        infos = self._readable({it for each in failing.values() for it in each}, ASSERTION_INFO)
        runs = defaultdict(list)
        selection = Selection(aspect=RUN_EVENT, entity_type="assertion", urns=list(infos))
        for point in self._work.points.by_entity(selection, _ASSERTION_RUNS, oldest_first=False):
            runs[point.urn].append(orjson.loads(point.json))
        for entity, urns in failing.items():
            for urn in infos.keys() & urns:
                yield checks.assertion_event(entity, urn, infos[urn], runs[urn], self._window)
        if hidden := [entity for entity, urns in failing.items() if not infos.keys() >= set(urns)]:
            for entity, it in self._work.entities.read(hidden, [ASSERTION_HEALTH]).items():
                yield checks.hidden_event(
                    Kind.FAILING_ASSERTION, entity, it.aspects[ASSERTION_HEALTH].changed_at
                )

    def _incidents(self) -> Iterator[Event]:
        # An incident on a column counts for its table, and one on a flow for the flow's nearest job.
        live = set(self._survey.urns_by_id.values())
        jobs = [urn for urn in self._upstreams.reached if is_job(urn) and urn in live]
        entities = {}
        for subject in self._work.recent.with_active_incidents():
            if subject.startswith("urn:li:dataFlow:"):
                entity = next((it for it in jobs if it.startswith(f"urn:li:dataJob:({subject},")), None)
            else:
                entity = entity_of(subject)
            if entity is not None and entity in live:
                entities[subject] = entity
        summaries = self._readable(entities, INCIDENTS_SUMMARY)
        active = {subject: summary.get(ACTIVE_INCIDENTS, ()) for subject, summary in summaries.items()}
        infos = self._readable({it["urn"] for each in active.values() for it in each}, INCIDENT_INFO)
        for subject, incidents in active.items():
            entity = entities[subject]
            for urn in infos.keys() & {it["urn"] for it in incidents}:
                yield checks.incident_event(entity, subject, urn, infos[urn], self._window)
            if hidden := [it["createdAt"] for it in incidents if it["urn"] not in infos]:
                time = min(filter(self._window.is_plausible, hidden), default=self._window.now)
                yield checks.hidden_event(Kind.OPEN_INCIDENT, entity, time)

    def _readable(self, urns: Collection[str], aspect: str) -> dict[str, Json]:
        wanted = list(filter(self._survey.can_read, urns))
        return aspect_of_each(self._work, wanted, aspect) if wanted else {}
