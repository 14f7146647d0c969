"""Diagnoses an entity from one snapshot.

Beside one query for each hop, the number of queries does not depend on the number of upstreams. Values and
long series are read only for the entities whose outline or last points call for them.
"""

from msgspec.structs import replace

from streams.errors import BadRequest, NotFound
from streams.model.privileges import covers
from streams.model.queries.diagnosis import DAY, Diagnosis, DiagnosisQuery, GapKind
from streams.model.text import printable
from streams.model.urns.columns import column_id, split_column
from streams.projections.diagnosis.evidence import Window
from streams.projections.diagnosis.findings import findings_of
from streams.projections.diagnosis.gaps import gaps_of
from streams.service.backend import Backend
from streams.service.diagnosis.changes import examine_changes
from streams.service.diagnosis.checks import failing_assertions, open_incidents
from streams.service.diagnosis.series import examine_series
from streams.service.diagnosis.survey import Survey
from streams.service.lineage.walks import aspect_of_each, find_column, find_start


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
        survey = Survey(work, query, window)
        examine_changes(backend.model, survey, query.column)
        # A column that was dropped in the window may still be asked about.
        changed = {name for it in survey.events if it.entity == query.urn for name in it.columns}
        if no_such_column and query.column not in changed:
            raise no_such_column
        examine_series(survey)
        survey.events += [*failing_assertions(survey), *open_incidents(survey)]
        return _diagnosis(survey, query.column)


def _diagnosis(survey: Survey, column: str | None) -> Diagnosis:
    work, upstreams, window = survey.work, survey.upstreams, survey.window
    owned = {member for it in survey.events for member in upstreams.group(it.entity)}
    ownership = aspect_of_each(work, owned, "ownership") if owned else {}
    of_the_whole = {
        GapKind.EDGES_DROPPED: work.retention.past_edges_removed_through() > window.first_revision,
        GapKind.CUT_OFF: upstreams.is_cut_off,
        GapKind.NARROWED: upstreams.is_narrowed,
    }
    return Diagnosis(
        urn=upstreams.start,
        column=column,
        since=window.since,
        until=window.now,
        upstreams=len(upstreams.reached) - 1,
        findings=findings_of(survey.events, upstreams, ownership, window),
        gaps=gaps_of(survey.gaps | {kind: set() for kind, holds in of_the_whole.items() if holds}),
    )
