"""The filters for what needs care, on a catalogue with a case for each way in which they could be wrong."""

import time
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.errors import BadRequest, Forbidden
from streams.model.pipeline.records import Origin, propose
from streams.model.queries import care as limits
from streams.model.queries.search import Criterion, SearchRequest, Sort
from streams.model.urns.urn import column_urn
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.backend import Backend
from streams.service.search import care
from streams.service.search.queries import scroll, search
from streams.service.write.proposals import write
from tests.support import openlineage
from tests.support.aspects import column, owners, schema, tags
from tests.support.graphql import GraphQL, only, urns
from tests.support.lineage import column_entry, column_lineage, erase, job_io, store
from tests.support.operations import command, restarted
from tests.support.samples import dataset, unique, upstreams
from tests.support.search import found, put, where
from tests.support.stack import drain

pytestmark = pytest.mark.search_engine

DAY = 86_400_000
NOW = int(time.time() * 1000)
LIVE, REMOVED = {"status": {"removed": False}}, {"status": {"removed": True}}
DESCRIBED = {"datasetProperties": {"description": "Every order"}}
OLD_RUN = {"runId": "old", "lastObserved": NOW - 40 * DAY}


def table(name):
    return dataset(name, "postgres")


def model(name):
    return dataset(name, "dbt")


def pair(name, in_model=LIVE, in_table=LIVE):
    """A dbt model that builds its table."""
    return {
        model(name): {"siblings": {"siblings": [table(name)], "primary": True}} | in_model,
        table(name): {"siblings": {"siblings": [model(name)], "primary": False}}
        | {"upstreamLineage": upstreams(model(name))}
        | in_table,
    }


def reads(*urns):
    return {"upstreamLineage": upstreams(*urns)}


def job(name):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),{name})"


def load(backend, entities):
    put(backend, entities)
    drain(backend, "search", "graph")
    return list(entities)


@pytest.fixture(scope="module")
def http(backend):
    with TestClient(create_app(backend), base_url="http://localhost") as client:
        yield client


@pytest.fixture(scope="module")
def shop(backend):
    return load(
        backend,
        {
            table("bare"): LIVE,
            table("emptied"): {"ownership": owners(), "editableDatasetProperties": {"description": ""}},
            table("columns"): {"schemaMetadata": schema(column("id", description="The key"))},
            table("owned"): {"ownership": owners("ann")},
            table("ingested"): DESCRIBED,
            table("edited"): {"editableDatasetProperties": {"description": "By hand"}},
            table("documented"): {"documentation": {"documentations": [{"documentation": "Copied"}]}},
            **pair("kept", DESCRIBED | {"ownership": owners("ann")}),
            **pair("left", DESCRIBED | {"ownership": owners("ann")} | REMOVED),
            "urn:li:corpuser:ann": {"corpUserEditableInfo": {"aboutMe": "Analyst"}},
        },
    )


UNOWNED = {table(it) for it in ("bare", "emptied", "columns", "ingested", "edited", "documented", "left")}
UNDESCRIBED = {table(it) for it in ("bare", "emptied", "columns", "owned", "left")}


def test_an_owner_or_a_description_counts_wherever_the_entity_shows_it_from(backend, shop):
    assert set(found(backend, filter=where("isOwned", "false"), urns=shop)) == UNOWNED
    assert set(found(backend, filter=where("isDescribed", "false"), urns=shop)) == UNDESCRIBED
    owned = {table("owned"), table("kept"), model("kept")}
    assert set(found(backend, filter=where("isOwned", "true"), urns=shop)) == owned
    # The sibling counts although the rest of the search leaves it out.
    assert set(found(backend, "/q platform:postgres isOwned:false", urns=shop)) == UNOWNED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("isOwned:false isDescribed:false", UNOWNED & UNDESCRIBED),
        ("isOwned:false OR isDescribed:false", UNOWNED | UNDESCRIBED),
        ("-(isOwned:true OR isDescribed:true)", UNOWNED & UNDESCRIBED),
        ("-(isOwned:true platform:postgres) platform:(dbt OR postgres)", UNOWNED | {model("kept")}),
        ("-isOwned:true", UNOWNED | {"urn:li:corpuser:ann"}),
        ("isDescribed:false OR edited", UNDESCRIBED | {table("edited")}),
    ],
)
def test_they_combine_like_any_field(backend, shop, text, expected):
    assert set(found(backend, f"/q {text}", urns=shop)) == expected


def test_totals_facets_pages_and_scrolls_hold_only_what_passes(backend, shop, monkeypatch):
    monkeypatch.setattr("streams.search.query.care.MAX_PAGE", 3)
    monkeypatch.setattr(care, "_PAGE", 2)
    asked = {"filter": where("isOwned", "false"), "urns": shop, "count": 4}
    pages = [search(backend, SearchRequest(start=at, facets=["platform"], **asked)) for at in (0, 4)]
    assert sorted(hit.urn for page in pages for hit in page.hits) == sorted(UNOWNED)
    assert [(page.total, [it.count for it in page.facets[0].values]) for page in pages] == [(7, [7])] * 2
    first = scroll(backend, SearchRequest(**asked))
    second = scroll(backend, SearchRequest(**asked), first.next_scroll_id)
    assert [hit.urn for hit in (*first.hits, *second.hits)] == sorted(UNOWNED)
    assert set(found(backend, urns=shop, types=["dataset"], excluded=where("isOwned", "true"))) == UNOWNED


@pytest.mark.parametrize("text", ["isOwned:false", "-(isOwned:true OR platform:dbt)"])
def test_an_entity_that_arrives_during_the_search_is_not_listed_unchecked(backend, monkeypatch, text):
    early, late, listing = table(unique()), table(unique()), care.candidates_of
    load(backend, {early: LIVE})

    def then_load(*arguments):
        listed = listing(*arguments)
        load(backend, {late: {"ownership": owners("ann")}})
        return listed

    monkeypatch.setattr(care, "candidates_of", then_load)
    assert found(backend, f"/q {text}", urns=[early, late]) == [early]


def test_only_a_live_reader_other_than_a_sibling_is_downstream(backend):
    chart = "urn:li:chart:(looker,sales)"
    shown = {"fields": [{"schemaFieldUrn": column_urn(table("charted"), "id"), "schemaField": column("id")}]}
    copied = column_lineage(column_entry([(table("by_column"), "id")], [(table("end"), "id")]))
    read = ["read", "charted", "by_column", "by_job", "through_deleted"]
    unread = ["by_deleted", "by_erased", "by_deleted_job"]
    entities = {table(name): LIVE for name in (*read, *unread)} | {
        **pair("alone"),
        **pair("table_read"),
        **pair("model_read"),
        table("itself"): reads(table("itself")),
        table("end"): {
            "upstreamLineage": copied
            | upstreams(table("read"), table("table_read"), model("model_read"), table("between"))
        },
        table("between"): reads(table("through_deleted")) | REMOVED,
        table("deleted"): reads(table("by_deleted"), table("deleted_too")) | REMOVED,
        table("deleted_too"): reads(table("deleted")) | REMOVED,
        table("erased"): reads(table("by_erased")),
        job("live"): {"dataJobInputOutput": job_io([table("by_job")], [])},
        job("deleted"): {"dataJobInputOutput": job_io([table("by_deleted_job")], [table("end")])} | REMOVED,
        chart: {"inputFields": shown},
        "urn:li:container:schema": {"containerProperties": {"name": "schema"}},
    }
    load(backend, entities)
    store(backend, erase(table("erased")))
    drain(backend, "search", "graph")
    ends = {*map(table, (*unread, "alone", "itself", "end")), model("alone"), job("live"), chart}
    assert set(found(backend, filter=where("hasDownstreams", "false"), urns=entities)) == ends


def test_usage_is_a_count_above_zero_within_the_window(backend):
    def usage(days_ago, unit="DAY", **counts):
        point = {"timestampMillis": NOW - days_ago * DAY, "eventGranularity": {"unit": unit}} | counts
        return {"datasetUsageStatistics": point}

    def views(name, days_ago, count):
        point = {"timestampMillis": NOW - days_ago * DAY, "viewsCount": count}
        return {f"urn:li:dashboard:(tableau,{name})": {"dashboardUsageStatistics": point}}

    zeros = usage(1, totalSqlQueries=0, userCounts=[], fieldCounts=[{"fieldPath": "id", "count": 0}])
    put(
        backend, {table("lately"): usage(9, totalSqlQueries=10)} | views("same", 40, 7) | views("more", 40, 7)
    )
    entities = load(
        backend,
        {
            table("never"): LIVE,
            table("zeros"): zeros,
            table("lately"): zeros,
            table("long_ago"): usage(40, totalSqlQueries=3),
            table("monthly"): usage(40, "MONTH", uniqueUserCount=1),
            **pair("queried", in_table=usage(2, totalSqlQueries=1)),
            **views("same", 1, 7),
            **views("more", 1, 8),
            job("has_no_usage"): LIVE,
        },
    )
    unused = {*map(table, ("never", "zeros", "long_ago")), "urn:li:dashboard:(tableau,same)"}
    assert set(found(backend, '/q lastUsed:<"30d ago"', urns=entities)) == unused
    assert found(backend, '/q lastUsed:["60d ago" TO "30d ago"]', urns=entities, types=["dataset"]) == [
        table("long_ago")
    ]


def test_an_ingestion_is_seen_even_if_it_changes_nothing_and_an_edit_is_not(backend, http):
    def send(name, aspect, value, metadata=None):
        write(backend, [propose(table(name), aspect, value, system_metadata=metadata)], Origin())

    def edit(mutation):
        assert GraphQL(http)(f"mutation {{ {mutation} }}")

    seen = ["again", "no_run", "key_only", "profiled", "overwritten", "after_edit"]
    stale = ["untouched", "edited_by_hand", "undeleted", "in_old_file"]
    for name in (*seen, *stale):
        send(name, "datasetProperties", {"name": name}, OLD_RUN)
    put(backend, {"urn:li:tag:gold": {"tagProperties": {"name": "gold"}}})
    drain(backend, "search")

    send("again", "datasetProperties", {"name": "again"}, {"runId": "new"})
    send("no_run", "subTypes", {"typeNames": ["Table"]})
    key = {"platform": "urn:li:dataPlatform:postgres", "name": "key_only", "origin": "PROD"}
    send("key_only", "datasetKey", key)
    send("profiled", "datasetProfile", {"timestampMillis": 5, "rowCount": 1}, {"runId": "new"})
    send("overwritten", "globalTags", tags("raw"), {"runId": "new"})
    for name in ("overwritten", "after_edit", "edited_by_hand"):
        edit(f'addTag(input: {{tagUrn: "urn:li:tag:gold", resourceUrn: "{table(name)}"}})')
    stored = backend.storage.read(lambda work: work.entities.read([table("after_edit")]))
    send("after_edit", "globalTags", stored[table("after_edit")].values()["globalTags"], {"runId": "new"})

    by_hand = table("edited_by_hand")
    edit(f'updateDescription(input: {{description: "Old", resourceUrn: "{by_hand}"}})')
    edit(f'updateDeprecation(input: {{urn: "{by_hand}", deprecated: true}})')
    for upstream in (table("again"), table("again"), table("no_run")):
        edge = f'{{upstreamUrn: "{upstream}", downstreamUrn: "{by_hand}"}}'
        edit(f"updateLineage(input: {{edgesToAdd: [{edge}], edgesToRemove: []}})")
    for removed in (True, False):
        send("undeleted", "status", {"removed": removed}, {"runId": "__datahub-delete-cli"})
    send("in_old_file", "subTypes", {"typeNames": ["Table"]}, OLD_RUN)
    drain(backend, "search")

    names = [*map(table, (*seen, *stale))]
    before = where("lastSeen", str(NOW - 30 * DAY), condition="LESS_THAN")
    assert set(found(backend, filter=before, urns=names)) == set(map(table, stale))
    assert found(backend, '/q lastSeen:<"50d ago"', urns=names) == []


def test_an_openlineage_event_sees_the_tables_that_it_names(backend):
    def run(number):
        event = openlineage.event("COMPLETE", number, f"r{number}", inputs=["in"], outputs=["out"])
        openlineage.send(backend, event)
        drain(backend, "search")

    run(1)
    names, text = [table("in"), table("out")], f"/q lastSeen:<{int(time.time() * 1000)}"
    assert set(found(backend, text, urns=names)) == set(names)
    run(2)
    assert found(backend, text, urns=names) == []


def test_graphql_and_restli_take_them(http, shop):
    branches = [{"and": [*only("isOwned", "false")[0]["and"], {"field": "urn", "values": shop}]}]
    selection = "total searchResults { entity { urn } }"
    got = GraphQL(http).with_input("searchAcrossEntities", selection, query="*", orFilters=branches)
    assert (got["total"], set(urns(got))) == (7, UNOWNED)
    body = {"entity": "dataset", "input": "*", "start": 0, "count": 20, "filter": {"or": branches}}
    reply = http.post("/entities?action=search", json=body).json()["value"]
    assert {it["entity"] for it in reply["entities"]} == UNOWNED


def test_the_command_and_the_web_route_have_an_option_for_each(backend, http):
    name, used = unique(), {"timestampMillis": NOW, "totalSqlQueries": 1}
    # Each is kept out by one option.
    entities = {
        table(f"{name}.owned"): {"ownership": owners("ann")},
        table(f"{name}.described"): DESCRIBED,
        table(f"{name}.used"): {"datasetUsageStatistics": used},
        table(f"{name}.read"): LIVE,
        table(f"{name}.seen"): LIVE,
        **pair(f"{name}.forgotten"),
    }
    old = [propose(urn, *it, system_metadata=OLD_RUN) for urn in entities for it in entities[urn].items()]
    write(backend, old, Origin())
    load(backend, {table(f"{name}.seen"): reads(table(f"{name}.read"))})
    forgotten = {model(f"{name}.forgotten"), table(f"{name}.forgotten")}

    flags = ["--no-owner", "--no-description", "--no-downstream", "--not-seen-for=30d", "--no-usage-for=1w"]
    merged = command(backend, "search", name, "--json", *flags).json()
    assert merged["total"] == 1 and merged["results"][0]["urn"] in forgotten
    apart = command(backend, "search", name, "--json", "--separate-siblings", "--limit=5000", *flags).json()
    assert {it["urn"] for it in apart["results"]} == forgotten
    with pytest.raises(BadRequest, match='"30" is not a duration'):
        command(backend, "search", "--not-seen-for", "30")

    options = dict.fromkeys(("no_owner", "no_description", "no_downstream"), "true")
    options |= {"not_seen_for": "30d", "no_usage_for": "1w", "q": name, "platform": "postgres"}
    page = http.get("/api/web/search", params=options).json()
    assert [it["urn"] for it in page["results"]] == [table(f"{name}.forgotten")]
    assert [it["count"] for it in page["facets"]["platform"]["values"]] == [1, 1]


def test_a_limited_token_learns_nothing_from_what_it_may_not_read(backend, shop, monkeypatch):
    patterns = [table("kept"), table("owned")]
    # Only what it may read counts against the limit.
    monkeypatch.setattr(limits, "MAX_CANDIDATES", 2)
    _, secret = create_token(backend, unique(), "urn:li:corpuser:ann", parse_grants(["read"], patterns))
    with (
        closing(Backend(backend.settings.model_copy(update={"api_tokens": True}))) as guarded,
        TestClient(create_app(guarded), base_url="http://localhost") as client,
    ):
        ask = GraphQL(client, {"Authorization": f"Bearer {secret}"})
        got = ask.with_input(
            "searchAcrossEntities", "searchResults { entity { urn } }", query="/q isOwned:false"
        )
    assert urns(got) == [table("kept")]
    with pytest.raises(Forbidden, match="hasDownstreams needs the read privilege with no limit"):
        found(backend, "/q hasDownstreams:false", urn_patterns=patterns)


def test_what_cannot_be_answered_is_refused(backend, shop, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CANDIDATES", 3)
    with pytest.raises(BadRequest, match=r"can check 3 entities here, .* matches 11; narrow it"):
        found(backend, "/q isOwned:false", urns=shop)
    narrowed = [[Criterion("platform", ["dbt"]), Criterion("isOwned", ["true"])]]
    assert found(backend, filter=narrowed, urns=shop) == [model("kept")]
    with pytest.raises(BadRequest, match="not sorted on or counted"):
        found(backend, sort=[Sort("lastSeen")])
    with restarted(backend, unused_roles="graph") as without, pytest.raises(BadRequest, match="graph role"):
        found(without, "/q hasDownstreams:false")
