"""Questions about a popular tag, a long series, a large store and the history of a wide table."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

import orjson

from benchmarks.small_answers import Case, Site, Subject
from streams.errors import Cause, Refusal
from streams.model.pipeline.failure import failure_of
from streams.model.pipeline.fetch import KeptRecord
from streams.model.pipeline.records import Origin, Proposal, propose
from streams.service.backend import Backend
from streams.service.indexing.search_index import rebuild_index
from streams.service.lifecycle.pipelines import list_pipelines
from streams.service.lifecycle.runs import describe_run, list_runs
from streams.service.read.profile import MAX_MEMBERS
from tests.support.aspects import column, schema, tags
from tests.support.samples import dataset, upstreams
from tests.support.stack import drain
from tests.support.writes import write_each

# The size is the number of tagged tables, and of points. There are half as many columns, and so on.
_SIZE = 2_000
_TABLES_A_RUN = 20
_TABLES_A_FAILURE = _TABLES_WITH_LINEAGE = 10
_BATCH = 1_000
_PAGE = 10

_TAG = "urn:li:tag:popular"
_SERIES, _WIDE = dataset("series"), dataset("wide")
_SUBMISSION = "the-load"
_OLD_POINT = 7


def _table(number: int) -> str:
    return dataset(f"table_{number}")


def _build(backend: Backend, size: int) -> None:
    proposals = [*_wide_table(size // 2), *_points(size), *_tables(size)]
    for start in range(0, len(proposals), _BATCH):
        write_each(backend, proposals[start : start + _BATCH], Origin(submission=_SUBMISSION))
    refusal = Refusal(Cause.OVER_LIMIT, "it is too large")
    failures = [
        (failure_of(KeptRecord("topic", 0, offset, None, it.payload), it, Origin(), refusal), 0)
        for offset, it in enumerate(proposals[-size // _TABLES_A_FAILURE :])
    ]
    backend.storage.run(lambda work: work.failures.add(failures))
    drain(backend, "graph")
    rebuild_index(backend)


def _wide_table(columns: int) -> Iterator[Proposal]:
    """Two versions. The second renames every other column, which is the worst case for a diff."""
    for names in (("old", "old"), ("old", "new")):
        fields = (column(f"{names[at % 2]}_{at}", description=f"Number {at}") for at in range(columns))
        yield propose(_WIDE, "schemaMetadata", schema(*fields))


def _points(count: int) -> Iterator[Proposal]:
    for number in range(count):
        value = {
            "timestampMillis": 1_700_000_000_000 + number * 60_000,
            "rowCount": number,
            "partitionSpec": {"type": "PARTITION", "partition": f"minute={number}"},
        }
        yield propose(_SERIES, "datasetProfile", value)


def _tables(count: int) -> Iterator[Proposal]:
    for number in range(count):
        run = {"runId": f"run-{number // _TABLES_A_RUN}", "pipelineName": "warehouse"}
        yield propose(_table(number), "globalTags", tags("popular"), system_metadata=run)
        if number % _TABLES_WITH_LINEAGE == 1:
            lineage = upstreams(_table(number - 1))
            yield propose(_table(number), "upstreamLineage", lineage, system_metadata=run)


def _are_members(urns: list[str], count: int = _PAGE) -> bool:
    return len(set(urns)) == count and all(",table_" in urn for urn in urns)


def _related(site: Site, fields: str) -> Any:
    given = f'{{types: ["TaggedWith"], direction: INCOMING, count: {_PAGE}}}'
    query = f'{{ tag(urn: "{_TAG}") {{ relationships(input: {given}) {{ {fields} }} }} }}'
    return site.graphql(query)["tag"]["relationships"]


def _searched(site: Site) -> Any:
    given = f'{{query: "*", count: {_PAGE}, orFilters: [{{and: [{{field: "tags", values: ["{_TAG}"]}}]}}]}}'
    query = f"{{ searchAcrossEntities(input: {given}) {{ total searchResults {{ entity {{ urn }} }} }} }}"
    return site.graphql(query)["searchAcrossEntities"]


def _where(field: str, value: str, condition: str = "EQUAL") -> dict[str, Any]:
    return {"or": [{"and": [{"field": field, "values": [value], "condition": condition}]}]}


_ENTITIES = "relationships { entity { urn } }"
_TAG_CASES = [
    Case(
        "tag_page",
        lambda site: site.get("/api/web/members", urn=_TAG),
        lambda _, it: it["has_more"] and _are_members([each["urn"] for each in it["results"]], MAX_MEMBERS),
    ),
    Case(
        "tag_scroll",
        lambda site: site.post(
            f"/openapi/v3/relationship/scroll?count={_PAGE}&relationshipTypes=TaggedWith",
            destinationFilter=_where("urn", _TAG),
        ),
        lambda _, it: _are_members([each["source"]["urn"] for each in it["results"]]),
    ),
    Case(
        "tag_graphql",
        partial(_related, fields=_ENTITIES),
        lambda _, it: _are_members([each["entity"]["urn"] for each in it["relationships"]]),
    ),
    Case(
        "tag_graphql_with_total",
        partial(_related, fields=f"total {_ENTITIES}"),
        lambda site, it: it["total"] == site.size and len(it["relationships"]) == _PAGE,
    ),
    Case(
        "tag_restli_with_total",
        lambda site: site.get(
            "/relationships", urn=_TAG, direction="INCOMING", types="TaggedWith", count=_PAGE
        ),
        lambda site, it: (
            it["total"] == site.size and _are_members([each["entity"] for each in it["relationships"]])
        ),
    ),
    Case(
        "tag_search_with_total",
        _searched,
        lambda site, it: (
            it["total"] == site.size and _are_members([each["entity"]["urn"] for each in it["searchResults"]])
        ),
    ),
]


def _row_counts(chosen: dict[str, Any], site: Site) -> list[int]:
    path = "/aspects?action=getTimeseriesAspectValues"
    found = site.post(path, urn=_SERIES, aspect="datasetProfile", limit=1, filter=chosen)["value"]["values"]
    return [orjson.loads(each["aspect"]["value"])["rowCount"] for each in found]


_POINT_CASES = [
    Case(
        "point_by_partition",
        partial(_row_counts, _where("partitionSpec.partition", f"minute={_OLD_POINT}")),
        lambda _, it: it == [_OLD_POINT],
    ),
    Case(
        "point_by_frequent_value",
        partial(_row_counts, _where("partitionSpec.type", "PARTITION")),
        lambda site, it: it == [site.size - 1],
    ),
    Case("point_by_absent_value", partial(_row_counts, _where("rowCount", "-1")), lambda _, it: it == []),
    Case(
        "point_by_range",
        partial(_row_counts, _where("rowCount", str(_OLD_POINT), "LESS_THAN_OR_EQUAL_TO")),
        lambda _, it: it == [_OLD_POINT],
        scans=True,
    ),
]


def _are_newest_runs(site: Site, runs: list[tuple[str, int]]) -> bool:
    """The runs of one batch are equally new, and all runs of tables have written as much."""
    names, sizes = zip(*runs, strict=True)
    oldest = (site.size - 2 * _BATCH) // _TABLES_A_RUN
    numbers = {int(name.removeprefix("run-")) for name in names}
    return len(numbers) == _PAGE and min(numbers) >= oldest and len(set(sizes)) == 1


_STORE_CASES = [
    Case(
        "runs",
        lambda site: [(it.run_id, it.rows) for it in list_runs(site.backend, limit=_PAGE)],
        _are_newest_runs,
    ),
    Case(
        "runs_restli",
        lambda site: site.post("/runs?action=list", pageSize=_PAGE)["value"],
        lambda site, it: _are_newest_runs(site, [(each["runId"], each["rows"]) for each in it]),
    ),
    Case(
        "values_of_a_run",
        lambda site: describe_run(site.backend, _SUBMISSION, count=_PAGE),
        lambda _, it: len(it) == _PAGE,
    ),
    Case(
        "status",
        lambda site: site.get("/api/web/status"),
        lambda site, it: it["failed"] == site.size // _TABLES_A_FAILURE,
    ),
    Case(
        "failures",
        lambda site: site.get("/api/web/failures"),
        lambda site, it: it["total"] == site.size // _TABLES_A_FAILURE,
    ),
    Case(
        "entity_page",
        lambda site: site.get("/api/web/entity", urn=_table(1)),
        lambda _, it: _TAG in it["summaries"],
    ),
    Case(
        "misspelt_entity",
        lambda site: site.http.get("/api/web/entity", params={"urn": dataset("TABLE_1")}),
        lambda _, it: it.status_code == 404 and f"did you mean {_table(1)}?" in it.text,
    ),
    Case(
        "timeline",
        lambda site: site.get(f"/openapi/v2/timeline/v1/{quote(_table(1), safe='')}", categories="TAG"),
        lambda _, it: [event["modifier"] for each in it for event in each["changeEvents"]] == [_TAG],
    ),
    Case(
        "pipelines",
        lambda site: list_pipelines(site.backend),
        lambda site, it: [each.edges for each in it] == [site.size // _TABLES_WITH_LINEAGE],
        scans=True,
    ),
    Case(
        "wide_history_per_column",
        lambda site: site.get("/api/web/history", urn=_WIDE)["results"][0],
        lambda site, it: (len(it["summary"]), it["changes"]) == (site.size // 4, site.size // 2),
        is_large=True,
    ),
]

SUBJECTS = [Subject(_SIZE, _build, [*_TAG_CASES, *_POINT_CASES, *_STORE_CASES])]
