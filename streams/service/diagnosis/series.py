"""Reads as much of each upstream's runs, updates and profiles as it takes to judge them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from streams.model.queries.diagnosis import GapKind
from streams.projections.diagnosis import series
from streams.projections.diagnosis.evidence import Event, Reading, Run, Window
from streams.projections.diagnosis.gaps import is_table, unknown, without_lineage
from streams.projections.lineage.walks import is_job
from streams.service.diagnosis.checks import not_recently_tested
from streams.service.diagnosis.survey import Survey

Point = TypeVar("Point", Reading, Run)

# How many of a series' newest points are read at each try.
_PARTS = (3, 40, 1000)


def examine_series(survey: Survey) -> None:
    """Adds their events and gaps to the survey."""
    recent = survey.work.recent
    ids = {urn: entity_id for entity_id, urn in survey.urns_by_id.items()}
    tables, jobs = list(filter(is_table, ids)), list(filter(is_job, ids))

    def read(aspect: str, field: str, urns: list[str], each: int) -> dict[str, list[Reading]]:
        wanted = {ids[urn]: urn for urn in urns}
        return recent.readings(wanted, aspect, field, each, partitions=aspect == "operation")

    read_runs = partial(recent.runs, patterns=survey.patterns)
    read_updates = partial(read, "operation", "lastUpdatedTimestamp")
    read_counts = partial(read, "datasetProfile", "rowCount")
    runs = _judged(survey, tables + jobs, read_runs, series.is_quiet_runs, series.judge_runs)
    _judged(survey, tables, read_updates, series.is_quiet_updates, series.judge_updates)
    counts = _judged(survey, tables, read_counts, series.is_quiet_counts, series.judge_counts)

    with_runs = [urn for urn, its in runs.items() if any(it[0] for it in its)]
    profiled = [urn for urn, points in counts.items() if points[0][0] >= survey.window.since]
    deleted = [it.urn for it in survey.deletions if it.until is None]
    found = unknown(survey.upstreams, with_runs, [*survey.failing, *profiled, *deleted])
    if found := not_recently_tested(survey, found):
        survey.gaps[GapKind.UNKNOWN] = found
    if bare := set(without_lineage(survey.upstreams)).difference(deleted):
        survey.gaps[GapKind.NO_LINEAGE] = bare


def _judged(
    survey: Survey,
    urns: list[str],
    read: Callable[[list[str], int], dict[str, list[Point]]],
    is_quiet: Callable[[Sequence[Point], Window], bool],
    judge: Callable[[str, Sequence[Point], Window], series.Judged],
) -> dict[str, list[Point]]:
    """Judges one kind of series, and returns what it has read."""
    found: dict[str, list[Point]] = {}
    for each in _PARTS:
        part, urns = read(urns, each) if urns else {}, []
        found |= part
        for urn, points in part.items():
            if is_quiet(points, survey.window):
                continue
            if len(points) == each < _PARTS[-1]:
                urns.append(urn)
                continue
            if len(points) == each and points[-1][0] >= survey.window.since:
                survey.gaps[GapKind.LONG_HISTORY].add(urn)
            for result in judge(urn, points, survey.window):
                if isinstance(result, Event):
                    survey.events.append(result)
                else:
                    survey.gaps[result].add(urn)
    return found
