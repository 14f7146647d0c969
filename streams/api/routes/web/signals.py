"""An entity's health, diagnosis, usage and runs."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query
from msgspec.structs import asdict

from streams.api.datahub import targets
from streams.api.http.inputs import BodyAs, Message, MillisParam, OffsetParam, Text
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.model.queries.diagnosis import DiagnosisQuery, Kind
from streams.model.queries.timeseries import Selection
from streams.model.urns.columns import column_id, entity_of, split_column
from streams.projections.health.summaries import RUN_EVENT
from streams.projections.views.checks import result_from
from streams.projections.views.places import can_name_entity, is_named_only
from streams.service.auth.guarded_services import GuardedServices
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
    return records_reply(**asdict(found), mentions=_mentions(services, urns))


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
        mentions=_mentions(services, [*in_lineage, *others], in_lineage - deleted),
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
    return records_reply(**asdict(found), mentions=_mentions(services, users))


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
    return records_reply(**asdict(found), page_size=RUNS_PER_PAGE, mentions=_mentions(services, jobs))


def _mentions(
    services: GuardedServices, urns: Iterable[str | None], known: Collection[str] = ()
) -> dict[str, Any]:
    """Names the URNs as `overview/mentions.js` takes them. The `known` have a page even if not stored."""
    given = set(filter(None, urns))
    summaries = services.summaries_of(map(entity_of, given))

    def has_page(urn: str) -> bool:
        is_found = summaries[urn].exists or urn in known or is_named_only(urn)
        return is_found and services.authorizer.can_read(urn) and can_name_entity(services.model, urn)

    return {
        "summaries": summaries,
        "unlinked": sorted(urn for urn in summaries if not has_page(urn)),
        "mentioned_columns": {urn: (it[0], column_id(it[1])) for urn in given if (it := split_column(urn))},
        "group": [],
    }
