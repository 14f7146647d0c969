"""An entity's health, diagnosis, usage and runs."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query
from msgspec.structs import asdict

from streams.api.datahub import targets
from streams.api.http.inputs import BodyAs, Message, MillisParam, OffsetParam, Text
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.model.queries.diagnosis import DiagnosisQuery, Kind
from streams.model.queries.timeseries import Selection
from streams.projections.health.summaries import RUN_EVENT
from streams.projections.views.checks import result_from
from streams.service.read.runs import RUNS_PER_PAGE

router = APIRouter(prefix="/api/web")

_FINDINGS = _CONSEQUENCES = _GAP_ENTITIES = 100


class ResultsRequest(Message):
    urns: Annotated[list[Text], msgspec.Meta(max_length=100)]
    count: Annotated[int, msgspec.Meta(ge=1, le=200)]


@router.get("/health")
def health(services: LimitedReader, urn: str, apart: bool = False) -> JsonReply:
    found = services.checks_of(targets.readable(services, urn)[0], apart)
    urns = [it for test in found.tests for it in (test.entity, test.platform)]
    urns += [it for each in found.incidents for it in (each.raised_by, each.updated_by, *each.assignees)]
    return records_reply(**asdict(found), mentions=services.mentions_of(urns))


@router.post("/test-results")
def results_of_tests(services: LimitedReader, asked: BodyAs[ResultsRequest]) -> JsonReply:
    """Gives the last results of each assertion, newest first."""
    chosen = Selection(aspect=RUN_EVENT, entity_type="assertion", urns=list(set(asked.urns)))
    found = services.read_points(chosen, asked.count)
    return records_reply(results={urn: [result_from(it.value()) for it in its] for urn, its in found.items()})


@router.get("/diagnosis")
def diagnosis(
    services: LimitedReader, urn: str, column: str | None = None, since: MillisParam = None
) -> JsonReply:
    """Gives the first findings, and the first of each one's consequences and of each gap's entities."""
    found = services.diagnose(DiagnosisQuery(targets.readable(services, urn)[0], column, since))
    causes = found.findings[:_FINDINGS]
    shown = [it for cause in causes for it in (cause, *cause.consequences[:_CONSEQUENCES])]
    in_lineage = {urn for it in shown for urn in it.path}
    in_lineage |= {urn for gap in found.gaps for urn in gap.entities[:_GAP_ENTITIES]}
    others = [urn for it in shown for urn in (it.entity, it.related, *(owner.urn for owner in it.owners))]
    deleted = {it.entity for it in shown if it.kind is Kind.DELETED}
    findings = [
        asdict(it) | {"consequences": it.consequences[:_CONSEQUENCES], "total": len(it.consequences)}
        for it in causes
    ]
    gaps = [
        asdict(it) | {"entities": it.entities[:_GAP_ENTITIES], "total": len(it.entities)} for it in found.gaps
    ]
    return records_reply(
        **asdict(found) | {"findings": findings, "total": len(found.findings), "gaps": gaps},
        mentions=services.mentions_of([*in_lineage, *others], in_lineage - deleted),
    )


@router.get("/usage")
def usage(
    services: LimitedReader,
    urn: str,
    days: Annotated[int | None, Query(ge=1, le=100_000)] = None,
    apart: bool = False,
) -> JsonReply:
    found = services.usage_of(targets.readable(services, urn)[0], days, apart)
    users = [user for user, _ in found.use.users] if found.use else []
    return records_reply(**asdict(found), mentions=services.mentions_of(users))


@router.get("/runs")
def runs(
    services: LimitedReader,
    urn: str,
    start: OffsetParam = 0,
    outcome: str | None = None,
    batch: str | None = None,
    apart: bool = False,
) -> JsonReply:
    found = services.runs_of(targets.readable(services, urn)[0], start, outcome, batch, apart)
    jobs = {run.job for run in found.results if run.job}
    return records_reply(**asdict(found), page_size=RUNS_PER_PAGE, mentions=services.mentions_of(jobs))
