from contextlib import ExitStack

import pytest

from streams.errors import BadRequest, NotFound
from streams.kafka.messages.changes import decode_change
from streams.model.pipeline.records import propose
from streams.model.queries.graph import EdgeFilter, Side
from streams.model.queries.lineage import CutOff, LineageQuery, Owner, View
from streams.model.urns.urn import column_urn
from streams.service.lineage import walks
from streams.service.lineage.dangling import DELETED, NEVER_INGESTED, NO_COLUMN, dangling_edges
from streams.service.lineage.impact import impact, schema_impact_events
from streams.service.lineage.neighbours import neighbours
from streams.service.lineage.relationships import relationships, scroll_edges
from streams.service.read.entities import get_entities
from tests.support.aspects import column, owners, schema, tags
from tests.support.lineage import (
    DOWN,
    UP,
    column_entry,
    column_lineage,
    degrees,
    erase,
    index,
    job,
    job_io,
    moment,
    store,
    tables,
)
from tests.support.samples import dataset, unique, upstreams
from tests.support.stack import next_fetch, relay_all

LIVE, REMOVED = {"removed": False}, {"removed": True}


def test_a_job_is_a_hop_and_its_flow_is_not(backend):
    (a, b), load = tables("ab"), job("load")
    chart, dashboard = f"urn:li:chart:(looker,{unique()})", f"urn:li:dashboard:(looker,{unique()})"
    info = {"title": "t", "description": "", "lastModified": {}}
    index(
        backend,
        (load, "dataJobInputOutput", job_io([a], [b])),
        (chart, "chartInfo", info | {"inputs": [{"string": b}]}),
        (dashboard, "dashboardInfo", info | {"charts": [chart]}),
    )
    assert degrees(backend, a) == {load: 1, b: 2, chart: 3, dashboard: 4}
    assert degrees(backend, dashboard, UP) == {chart: 1, b: 2, load: 3, a: 4}
    assert walks.walk(backend, LineageQuery(b, UP)).results[-1].path == (b, load, a)
    [flow] = relationships(backend, [load], Side.OUTGOING, ["IsPartOf"])[load].relationships
    assert flow.destination.startswith("urn:li:dataFlow:")

    shallow = walks.walk(backend, LineageQuery(a, DOWN, depth=2))
    assert ([each.urn for each in shallow.results], shallow.cut_off) == ([load, b], CutOff.DEPTH)


def _diamonds(backend):
    a, b, c, d, e, f = tables("abcdef")
    edges = {b: [a], c: [a], d: [a], e: [d, c], f: [d, b]}
    index(backend, *((urn, "upstreamLineage", upstreams(*sources)) for urn, sources in edges.items()))
    return LineageQuery(a, DOWN), [(a, b), (a, c), (a, d), (a, c, e), (a, b, f)]


@pytest.mark.postgres
@pytest.mark.parametrize("connections_left", [1, 2])
def test_a_wide_frontier_gives_the_same_paths_with_or_without_a_second_connection(
    backend, monkeypatch, connections_left
):
    query, paths = _diamonds(backend)
    monkeypatch.setattr("streams.storage.postgres.graph.lineage._WIDE_FRONTIER", 1)

    with ExitStack() as busy:
        for _ in range(backend.settings.database_connections - connections_left):
            busy.enter_context(backend.storage.database.transaction())
        assert [each.path for each in walks.walk(backend, query).results] == paths


def test_both_halves_of_a_wide_frontier_see_the_moment_at_which_the_walk_began(backend, monkeypatch):
    query, paths = _diamonds(backend)
    monkeypatch.setattr("streams.storage.postgres.graph.lineage._WIDE_FRONTIER", 1)

    with backend.storage.graph_snapshot() as work:
        work.clock()
        index(backend, (*tables("z"), "upstreamLineage", upstreams(*(path[-1] for path in paths))))
        assert [each.path for each in walks.walk_in(work, query).results] == paths


def test_columns_have_their_transformation_and_are_grouped_by_parent(backend):
    (a, b, c), load, query = tables("abc"), job("load"), f"urn:li:query:{unique()}"
    summed = column_entry(
        [(a, "x")], [(b, "y"), (b, "z")], transformOperation="SUM", confidenceScore=0.5, query=query
    )
    index(
        backend,
        (b, "upstreamLineage", column_lineage(summed)),
        (
            load,
            "dataJobInputOutput",
            job_io([b], [c], fineGrainedLineages=[column_entry([(b, "y")], [(c, "w")])]),
        ),
    )
    ax, by, bz, cw = (column_urn(*each) for each in [(a, "x"), (b, "y"), (b, "z"), (c, "w")])
    graph = walks.lineage_graph(backend, LineageQuery(ax, DOWN))
    assert {each.urn: each.paths for each in walks.by_entity(graph.walk)} == {
        query: [(ax, query)],
        b: [(ax, query, by), (ax, query, bz)],
        load: [(ax, query, by, load)],
        c: [(ax, query, by, load, cw)],
    }
    assert [(e.downstream, e.transformation, e.confidence, e.asserted_by) for e in graph.edges] == [
        (by, "SUM", 0.5, b),
        (bz, "SUM", 0.5, b),
        (cw, None, None, load),
    ]


def test_removed_column_lineage_is_gone_at_once_and_stays_in_the_past(backend):
    a, b = tables("ab")
    amount, total = column_urn(a, "amount"), column_urn(b, "total")
    before = moment(backend)
    index(backend, (b, "upstreamLineage", column_lineage(column_entry([(a, "amount")], [(b, "total")]))))
    assert degrees(backend, amount) == {total: 1}
    during = moment(backend)
    index(backend, (b, "upstreamLineage", upstreams(a)))
    assert degrees(backend, amount) == {}
    assert degrees(backend, amount, as_of=during) == {total: 1}
    assert degrees(backend, amount, as_of=before) == {}
    changed = walks.diff(backend, LineageQuery(amount, DOWN), during)
    assert (changed.added, [edge.downstream for edge in changed.removed]) == ([], [total])


@pytest.mark.parametrize("hard", [False, True])
def test_a_walk_stops_at_a_deleted_job(backend, hard):
    (d1, d2, d3), j1, j2 = tables("123"), job("one"), job("two")
    columns = [column_entry([(d2, "x")], [(d3, "x")])]
    index(
        backend,
        (j1, "dataJobInputOutput", job_io([d1], [d2])),
        (j2, "dataJobInputOutput", job_io([d2], [d3], fineGrainedLineages=columns)),
    )
    before = moment(backend)
    index(backend, erase(j2) if hard else (j2, "status", REMOVED))
    assert degrees(backend, d1) == {j1: 1, d2: 2}
    assert degrees(backend, column_urn(d2, "x")) == {}
    assert degrees(backend, d1, as_of=before) == {j1: 1, d2: 2, j2: 3, d3: 4}
    assert (d3 in degrees(backend, d1, include_soft_deleted=True)) is not hard


def test_a_soft_deleted_table_is_walked_through_and_hidden(backend):
    a, x, b = tables("axb")
    index(
        backend,
        (x, "upstreamLineage", upstreams(a)),
        (b, "upstreamLineage", upstreams(x)),
        (x, "status", REMOVED),
    )
    [reached] = walks.walk(backend, LineageQuery(a, DOWN)).results
    assert (reached.urn, reached.degree, reached.path) == (b, 2, (a, x, b))
    [neighbour] = neighbours(backend, [a], DOWN)[a].neighbours
    assert (neighbour.urn, neighbour.soft_deleted, neighbour.exists) == (x, True, True)
    assert relationships(backend, [a], Side.INCOMING, include_soft_deleted=False)[a].total == 0
    while_deleted = moment(backend)
    index(backend, (x, "status", LIVE))
    assert degrees(backend, a) == {x: 1, b: 2}
    assert degrees(backend, a, as_of=while_deleted) == {b: 2}


def test_a_late_edge_to_a_hard_deleted_table_is_hidden_until_the_table_returns(backend):
    a, b = tables("ab")
    odd_path = f"urn:li:schemaField:({a},f(x,y))"
    entry = column_entry([(a, "x")], [(b, "y")])
    entry["upstreams"].append(odd_path)
    index(
        backend, (a, "status", LIVE), erase(a), (b, "upstreamLineage", column_lineage(entry) | upstreams(a))
    )
    assert not get_entities(backend, [a])
    assert degrees(backend, b, UP) == degrees(backend, a) == degrees(backend, column_urn(b, "y"), UP) == {}
    assert relationships(backend, [a], Side.INCOMING)[a].total == 0
    assert relationships(backend, [b], Side.OUTGOING)[b].total == 0
    referrers = backend.storage.run(lambda work: work.relationships.referrers(a, (0, ""), 10))
    assert [(each.urn, each.aspect) for each in referrers] == [(b, "upstreamLineage")]
    assert {each.reason for each in dangling_edges(backend)[0] if each.missing == a} == {DELETED}

    index(backend, (a, "status", LIVE))
    assert degrees(backend, b, UP) == {a: 1}
    assert degrees(backend, column_urn(b, "y"), UP) == {column_urn(a, "x"): 1, odd_path: 1}


def test_the_time_filter_reads_stamps_and_else_when_the_aspect_was_last_seen(backend):
    a, stamped, plain = tables("asp")
    stamps = {
        "created": {"time": 100, "actor": "urn:li:corpuser:etl"},
        "auditStamp": {"time": 300, "actor": "urn:li:corpuser:etl"},
    }
    index(
        backend,
        (stamped, "upstreamLineage", {"upstreams": [upstreams(a)["upstreams"][0] | stamps]}),
        propose(plain, "upstreamLineage", upstreams(a), system_metadata={"lastObserved": 1000}),
    )
    assert degrees(backend, a, start=50, end=100) == degrees(backend, a, start=300, end=350) == {stamped: 1}
    assert degrees(backend, a, start=150, end=250) == degrees(backend, a, start=1500) == {}
    assert degrees(backend, a, end=100) == {stamped: 1}
    store(backend, propose(plain, "upstreamLineage", upstreams(a), system_metadata={"lastObserved": 2000}))
    assert degrees(backend, a, start=1500) == degrees(backend, a, start=900, end=1100) == {plain: 1}


def test_dbt_siblings_are_paired_and_seen_as_one(backend):
    (source, model), (raw, report) = tables("sm", "dbt"), tables("rx")
    table = model.replace(":dbt,", ":hive,")
    index(
        backend,
        (source, "upstreamLineage", upstreams(raw)),
        (source, "subTypes", {"typeNames": ["Source"]}),
        (model, "upstreamLineage", upstreams(source, raw)),
        (table, "upstreamLineage", upstreams(model)),
        (report, "upstreamLineage", upstreams(table)),
    )
    stored = get_entities(backend, [source, model, raw, table, report])
    assert {urn: entity.values().get("siblings") for urn, entity in stored.items()} == {
        source: {"siblings": [raw], "primary": True},
        raw: {"siblings": [source], "primary": False},
        model: {"siblings": [table], "primary": True},
        table: {"siblings": [model], "primary": False},
        report: None,
    }
    assert [each.urn for each in neighbours(backend, [table], UP)[table].neighbours] == [source]
    assert [each.urn for each in neighbours(backend, [model], DOWN)[model].neighbours] == [report]
    assert [
        each.urn for each in neighbours(backend, [table], UP, separate_siblings=True)[table].neighbours
    ] == [model]


def test_a_sibling_does_not_bring_a_hard_deleted_dbt_model_back(backend):
    [model] = tables("m", "dbt")
    table = model.replace(":dbt,", ":hive,")
    store(backend, (model, "status", LIVE), erase(model), (table, "upstreamLineage", upstreams(model)))
    assert list(get_entities(backend, [model, table])) == [table]


def test_relationships_are_paged_for_each_urn_and_scrolled(backend):
    members, (popular, unused) = tables("abcde"), (f"urn:li:tag:{unique()}" for _ in range(2))
    index(backend, *[(urn, "globalTags", tags(popular.rpartition(":")[2], "other")) for urn in members])
    pages = relationships(backend, [unused, popular], Side.INCOMING, ["TaggedWith"], start=3, count=10)
    assert (pages[popular].total, [each.source for each in pages[popular].relationships]) == (5, members[3:])
    assert (
        pages[unused].total
        == relationships(backend, [popular], Side.INCOMING, ["OwnedBy"])[popular].total
        == 0
    )
    assert relationships(backend, [popular], Side.INCOMING, start=99)[popular].total == 5
    assert (
        relationships(backend, [popular], Side.INCOMING, patterns=(popular, members[0]))[popular].total == 1
    )

    def scrolled(among):
        found, page = [], scroll_edges(backend, among, 2)
        while page.scroll_id:
            found += page.relationships
            page = scroll_edges(backend, among, 2, page.scroll_id)
        return sorted((each.source, each.destination) for each in [*found, *page.relationships])

    assert scrolled(EdgeFilter(destinations=(popular, popular))) == [(urn, popular) for urn in members]
    assert scrolled(EdgeFilter(names=("TaggedWith",), destination_types=("tag",))) == scrolled(
        EdgeFilter(sources=tuple(members))
    )
    assert scrolled(EdgeFilter(sources=tuple(members), lineage_only=True)) == []
    with pytest.raises(BadRequest, match="scrollId"):
        scroll_edges(backend, EdgeFilter(), 2, "bm90IG91cnM=")


def test_a_scroll_of_lineage_follows_the_flow_of_data(backend):
    (a, b), load = tables("ab"), job("load")
    index(backend, (load, "dataJobInputOutput", job_io([a], [b])))
    for among, ends in [
        (EdgeFilter(upstream_of=(b,)), (load, b)),
        (EdgeFilter(downstream_of=(a, b)), (a, load)),
    ]:
        assert [(each.upstream, each.downstream) for each in scroll_edges(backend, among).relationships] == [
            ends
        ]


def test_a_walk_does_not_pass_through_what_the_caller_may_not_read(backend):
    a, secret, b, c = tables("asbc")
    index(
        backend,
        *[(down, "upstreamLineage", upstreams(up)) for up, down in [(a, secret), (secret, b), (a, c)]],
    )
    assert degrees(backend, a, patterns=(a, b, c)) == {c: 1}


def test_identity_is_exact_and_a_dangling_edge_has_its_likely_match(backend):
    name = unique("Db.T")
    real, slip, [reader] = dataset(name), dataset(name.lower()), tables("r")
    index(backend, (real, "status", LIVE), (reader, "upstreamLineage", upstreams(slip)))
    assert degrees(backend, real) == {}
    [found] = [each for each in dangling_edges(backend)[0] if each.relationship.asserted_by == reader]
    assert (found.missing, found.reason, found.likely_match) == (slip, NEVER_INGESTED, real)
    with pytest.raises(NotFound, match="did you mean"):
        walks.find_start(backend, dataset(name.upper()), None)

    index(backend, (slip, "status", LIVE))
    assert slip not in [each.missing for each in dangling_edges(backend)[0]]
    assert (degrees(backend, real), degrees(backend, slip)) == ({}, {reader: 1})


def test_an_edge_to_a_recased_or_dropped_column_is_flagged(backend):
    a, b = tables("ab")
    entry = column_entry([(a, "NAME"), (a, "gone"), (a, "id")], [(b, "label")])
    typed_id = column("[version=2.0].[type=int].id")
    index(
        backend,
        (b, "upstreamLineage", column_lineage(entry)),
        (a, "schemaMetadata", schema(column("name"), typed_id)),
    )
    found = [each for each in dangling_edges(backend)[0] if each.relationship.asserted_by == b]
    assert {each.missing: (each.reason, each.likely_match) for each in found} == {
        column_urn(a, "NAME"): (NO_COLUMN, column_urn(a, "name")),
        column_urn(a, "gone"): (NO_COLUMN, None),
    }
    assert dangling_edges(backend, limit=1)[1]
    assert walks.find_column(backend, a, typed_id["fieldPath"]) == column_urn(a, "id")
    with pytest.raises(NotFound, match='did you mean "name"'):
        walks.find_column(backend, a, "Name")


def test_dropping_or_retyping_a_column_that_is_read_gives_one_event(backend):
    a, b, c = tables("abc")
    index(
        backend,
        (a, "schemaMetadata", schema(*map(column, ["kept", "dropped", "retyped", "unread"]))),
        (
            b,
            "upstreamLineage",
            column_lineage(*(column_entry([(a, n)], [(b, n)]) for n in ["kept", "dropped", "retyped"])),
        ),
        (c, "upstreamLineage", column_lineage(column_entry([(b, "dropped")], [(c, "far")]))),
        (c, "ownership", owners("finance")),
    )
    finance = [Owner("urn:li:corpuser:finance", "TECHNICAL_OWNER")]
    affected = impact(backend, column_urn(a, "dropped")).affected
    assert [(each.urn, each.degree, each.columns, each.owners) for each in affected] == [
        (b, 1, ["dropped"], []),
        (c, 2, ["far"], finance),
    ]

    moment(backend)
    store(
        backend,
        (a, "schemaMetadata", schema(*map(column, ["kept", "dropped", "retyped"]))),
        (a, "schemaMetadata", schema(column("kept"), column("retyped", "TEXT"))),
    )
    relay_all(backend)
    changes = [decode_change(backend.schemas, record) for record in next_fetch(backend, "graph").records()]
    [(_, event)] = schema_impact_events(backend, changes)
    assert [(each["fieldPath"], each["change"]) for each in event["columns"]] == [
        ("dropped", "DROPPED"),
        ("retyped", "RETYPED"),
    ]
    assert [(each["urn"], each["columns"]) for each in event["affected"]] == [
        (b, ["dropped", "retyped"]),
        (c, ["far"]),
    ]
    assert event["affected"][1]["owners"] == [{"urn": "urn:li:corpuser:finance", "type": "TECHNICAL_OWNER"}]
    assert not event["cutOff"]


def test_a_limited_reader_gets_an_edge_without_what_a_hidden_job_says_of_it(backend):
    (a, b, c), load = tables("abc"), job("hidden")
    said = {"transformOperation": "x * salary", "confidenceScore": 0.5}
    entries = [column_entry([(a, "x")], [(b, "y")], **said)]
    index(
        backend,
        (load, "dataJobInputOutput", job_io([a], [b], fineGrainedLineages=entries)),
        (c, "upstreamLineage", column_lineage(column_entry([(a, "x")], [(c, "z")], **said))),
    )
    ax, columns = column_urn(a, "x"), ("schemaField",)

    def seen(patterns):
        walked = walks.lineage_graph(backend, LineageQuery(ax, DOWN, view=View(patterns=patterns)))
        listed = relationships(backend, [ax], Side.INCOMING, patterns=patterns, other_types=columns)[ax]
        scrolled = scroll_edges(
            backend, EdgeFilter(source_types=columns, destinations=(ax,), patterns=patterns)
        )
        return [
            [(it.asserted_by, it.via, it.transformation, it.confidence) for it in edges]
            for edges in (walked.edges, listed.relationships, scrolled.relationships)
        ]

    own = (c, None, "x * salary", 0.5)
    assert seen(None) == [[(load, load, "x * salary", 0.5), own]] * 3
    assert seen(("urn:li:dataset:*",)) == [[("", None, None, None), own]] * 3
