"""Reads the runs of a job or a flow, or those that built, read or wrote a dataset."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from streams.model.queries.search import Condition, Criterion, SearchRequest, Sort
from streams.model.queries.timeseries import Selection
from streams.model.urns.urn import entity_type_of
from streams.projections.views.runs import RUN_EVENT, RUN_PROPERTIES, Run, outcome_of, run_of
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from streams.service.read.siblings import group_or_alone
from streams.service.read.timeseries import read_points
from streams.service.search.queries import scroll

RUNS_PER_PAGE = 25
# The index holds no outcomes, so those of a whole batch are read from the store to count and filter by.
RUNS_PER_BATCH = 5_000

_RUN, _TEMPLATE = "dataProcessInstance", "parentTemplate"


class RunPage(Struct, frozen=True):
    results: list[Run]
    # The batch's runs by outcome, and how many of them pass the filter.
    outcomes: dict[str, int]
    total: int
    # The `batch` that has the runs before these.
    older: str | None


def runs_of(
    backend: Backend,
    authorizer: Authorizer,
    urn: str,
    start: int = 0,
    outcome: str | None = None,
    batch: str | None = None,
    apart: bool = False,
) -> RunPage:
    """Gives a page of the runs of the entity and its siblings, newest first. A flow has its jobs' too."""
    jobs, older = _find(backend, authorizer, group_or_alone(backend, authorizer, urn, apart), batch)
    chosen = Selection(aspect=RUN_EVENT, entity_type=_RUN, urns=list(jobs))
    events = {run: it[0].value() for run, it in read_points(backend, chosen, 1).items()} if jobs else {}
    outcomes = {run: outcome_of(events.get(run, {})) for run in jobs}
    matching = [run for run in jobs if outcome in (None, outcomes[run])]
    page = matching[start : start + RUNS_PER_PAGE]
    entities = get_entities(backend, page, [RUN_PROPERTIES])
    results = [
        run_of(backend.model, entities[it], jobs[it], events.get(it, {})) for it in page if it in entities
    ]
    return RunPage(results, dict(Counter(outcomes.values())), len(matching), older)


def _find(
    backend: Backend, authorizer: Authorizer, group: Sequence[str], batch: str | None
) -> tuple[dict[str, str | None], str | None]:
    """Gives a batch of runs, each with its job if the caller may read that, and the next batch's id."""
    branches = [[Criterion(field, group)] for field in (_TEMPLATE, "inputs", "outputs")]
    # A job's URN holds its flow's, so this also finds the runs of a job that was never ingested.
    prefixes = tuple(f"urn:li:dataJob:({it}," for it in group if entity_type_of(it) == "dataFlow")
    if prefixes:
        branches.append([Criterion(_TEMPLATE, prefixes, Condition.START_WITH)])
    request = SearchRequest(
        types=[_RUN],
        filter=branches,
        sort=[Sort("created", descending=True)],
        count=RUNS_PER_BATCH,
        extra_fields=[_TEMPLATE],
        summaries=False,
    )
    found = scroll(backend, authorizer.limited(request), batch)
    jobs = {hit.urn: hit.extra.get(_TEMPLATE, "") for hit in found.hits}
    if prefixes:  # the index ignores case in a prefix, and URNs do not
        jobs = {run: job for run, job in jobs.items() if job in group or job.startswith(prefixes)}
    readable = set(authorizer.only_readable(set(jobs.values()) - {""}))
    return {run: job if job in readable else None for run, job in jobs.items()}, found.next_scroll_id
