"""Reads the upstreams' failing assertions and open incidents."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import orjson

from streams.model.metamodel.schema import Json
from streams.model.queries.diagnosis import Kind
from streams.model.queries.timeseries import Selection
from streams.model.urns.columns import entity_of
from streams.projections.diagnosis.checks import assertion_event, hidden_event, incident_event
from streams.projections.diagnosis.evidence import Event
from streams.projections.health.subjects import ASSERTION_INFO, INCIDENT_INFO
from streams.projections.health.summaries import (
    ACTIVE_INCIDENTS,
    ASSERTION_HEALTH,
    INCIDENTS_SUMMARY,
    RUN_EVENT,
    RUN_SUMMARY,
    last_run_time,
)
from streams.projections.lineage.walks import is_job
from streams.service.diagnosis.survey import Survey
from streams.service.lineage.walks import aspect_of_each

_ASSERTION_RUNS = 100


def failing_assertions(survey: Survey) -> Iterator[Event]:
    if not (failing := survey.failing):
        return
    infos = _readable(survey, {it for each in failing.values() for it in each}, ASSERTION_INFO)
    runs = defaultdict(list)
    selection = Selection(aspect=RUN_EVENT, entity_type="assertion", urns=list(infos))
    for point in survey.work.points.by_entity(selection, _ASSERTION_RUNS, oldest_first=False):
        runs[point.urn].append(point.value())
    for entity, urns in failing.items():
        for urn in infos.keys() & urns:
            yield assertion_event(entity, urn, infos[urn], runs[urn], survey.window)
    if hidden := [entity for entity, urns in failing.items() if not infos.keys() >= set(urns)]:
        for entity, it in survey.work.entities.read(hidden, [ASSERTION_HEALTH]).items():
            yield hidden_event(Kind.FAILING_ASSERTION, entity, it.aspects[ASSERTION_HEALTH].changed_at)


def not_recently_tested(survey: Survey, groups: set[str]) -> set[str]:
    """Keeps the groups in which no assertion that the caller may read has passed in the window."""
    head, recent, window, left = survey.upstreams.head, survey.work.recent, survey.window, set(groups)
    # A table's tests mostly run together, so one of them settles it.
    for part in (slice(1), slice(1, None)):
        tested = {
            it: head(urn) for urn, its in survey.passing.items() if head(urn) in left for it in its[part]
        }
        if not (wanted := sorted(filter(survey.can_read, tested))):
            continue
        urns = recent.ids(wanted)
        for entity_id, _, json in recent.aspects(urns, [RUN_SUMMARY], [], window.first_revision):
            if json and (last_run_time(orjson.loads(json)) or 0) >= window.since:
                left.discard(tested[urns[entity_id]])
    return left


def open_incidents(survey: Survey) -> Iterator[Event]:
    entities, window = _with_incidents(survey), survey.window
    summaries = _readable(survey, entities, INCIDENTS_SUMMARY)
    active = {subject: summary.get(ACTIVE_INCIDENTS, ()) for subject, summary in summaries.items()}
    infos = _readable(survey, {it["urn"] for each in active.values() for it in each}, INCIDENT_INFO)
    for subject, incidents in active.items():
        for urn in infos.keys() & {it["urn"] for it in incidents}:
            yield incident_event(entities[subject], subject, urn, infos[urn], window)
        if hidden := [it["createdAt"] for it in incidents if it["urn"] not in infos]:
            time = min(filter(window.is_plausible, hidden), default=window.now)
            yield hidden_event(Kind.OPEN_INCIDENT, entities[subject], time)


def _with_incidents(survey: Survey) -> dict[str, str]:
    """Maps what has an incident to its upstream: itself, a column's table, or a flow's nearest job."""
    if not (subjects := survey.work.recent.with_active_incidents()):
        return {}
    live = set(survey.urns_by_id.values())
    jobs = [urn for urn in survey.upstreams.reached if is_job(urn) and urn in live]
    by_flow = {urn[urn.index("(") + 1 : urn.rindex(",")]: urn for urn in reversed(jobs)}
    entities = {subject: by_flow.get(subject) or entity_of(subject) for subject in subjects}
    return {subject: entity for subject, entity in entities.items() if entity in live}


def _readable(survey: Survey, urns: Collection[str], aspect: str) -> dict[str, Json]:
    wanted = list(filter(survey.can_read, urns))
    return aspect_of_each(survey.work, wanted, aspect) if wanted else {}
