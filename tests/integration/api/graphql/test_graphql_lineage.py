"""Lineage queries and manual lineage."""

import pytest

from streams.model.urns.urn import column_urn
from tests.support.graphql import EXPORT, JOB, ORDERS, RAW, RAW_ID, REPORT, only, urns
from tests.support.lineage import column_entry, erase, moment, store, tables
from tests.support.samples import upstreams
from tests.support.stack import drain

RESULTS = "total cutOff isPartial searchResults { degree entity { urn } paths { path { urn } } }"
EXISTS = {"removed": False}


def downstream(ask, urn=RAW, selection=RESULTS, field="searchAcrossLineage", **given):
    return ask.with_input(field, selection, urn=urn, direction="DOWNSTREAM", **given)


def paths(result):
    return [[node["urn"] for node in each["path"]] for each in result["paths"]]


def indexed(backend, *changes):
    store(backend, *changes)
    drain(backend, "search", "graph")


def test_results_come_nearest_first_with_degrees_and_paths(ask):
    found = downstream(ask)
    assert urns(found) == [ORDERS, JOB, REPORT, EXPORT]
    assert [each["degree"] for each in found["searchResults"]] == [1, 2, 3, 4]
    assert paths(found["searchResults"][2]) == [[RAW, ORDERS, JOB, REPORT]]
    assert (found["total"], found["cutOff"], found["isPartial"]) == (4, None, False)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"orFilters": only("degree", "1", "2", "3")}, [ORDERS, JOB, REPORT]),
        ({"orFilters": only("degree", "3+")}, [REPORT, EXPORT]),
        ({"orFilters": only("degree", "2", negated=True)}, [ORDERS, REPORT, EXPORT]),
        ({"orFilters": only("degree", "1") + only("platform", "s3")}, [ORDERS, EXPORT]),
        ({"types": ["DATA_JOB"]}, [JOB]),
        ({"query": "export"}, [EXPORT]),
        ({"start": 1, "count": 2}, [JOB, REPORT]),
    ],
)
def test_results_are_filtered_and_paged(ask, given, expected):
    assert urns(downstream(ask, **given)) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [ORDERS, JOB, REPORT, EXPORT]),
        ({"sortInput": {"sortCriterion": {"field": "urn"}}}, [JOB, ORDERS, REPORT, EXPORT]),
    ],
)
def test_a_scroll_reaches_every_result_once(ask, given, expected):
    selection = "nextScrollId searchResults { entity { urn } }"
    first = downstream(ask, RAW, selection, "scrollAcrossLineage", count=3, **given)
    last = downstream(
        ask, RAW, selection, "scrollAcrossLineage", count=3, scrollId=first["nextScrollId"], **given
    )
    assert (urns(first) + urns(last), last["nextScrollId"]) == (expected, None)


def test_facets_count_degrees_and_platforms(ask):
    found = downstream(ask, selection="facets { field aggregations { value count } }")
    counts = {
        it["field"]: {each["value"]: each["count"] for each in it["aggregations"]} for it in found["facets"]
    }
    assert counts["degree"] == {"1": 1, "2": 1, "3+": 2}
    assert counts["platform"]["urn:li:dataPlatform:postgres"] == 2


def test_columns_are_grouped_by_parent_unless_asked_otherwise(ask):
    grouped = downstream(ask, RAW_ID, types=["DATASET"])
    assert urns(grouped) == [ORDERS, REPORT, EXPORT]
    assert paths(grouped["searchResults"][0]) == [[RAW_ID, column_urn(ORDERS, it)] for it in ("buyer", "id")]

    apart = downstream(ask, RAW_ID, types=["DATASET"], searchFlags={"groupingSpec": {"groupingCriteria": []}})
    columns = [column_urn(ORDERS, "buyer"), column_urn(ORDERS, "id"), column_urn(REPORT, "id")]
    assert urns(apart) == [*columns, EXPORT]


def test_an_answer_that_is_cut_off_says_so(ask):
    shallow = downstream(ask, orFilters=only("degree", "1"))
    assert (shallow["cutOff"], shallow["isPartial"]) == ("DEPTH", False)
    narrow = downstream(ask, RAW_ID, lineageFlags={"entitiesExploredPerHopLimit": 1})
    assert (narrow["cutOff"], narrow["isPartial"]) == ("LIMIT", True)


def test_jobs_can_be_ignored_as_hops(ask):
    found = downstream(ask, types=["DATASET"], lineageFlags={"ignoreAsHops": [{"entityType": "DATA_JOB"}]})
    assert [each["degree"] for each in found["searchResults"]] == [1, 2, 3]


def test_deleted_entities_are_hidden_now_and_shown_in_the_past(ask, backend):
    source, hidden, erased = tables("abc")
    indexed(backend, *((urn, "upstreamLineage", upstreams(source)) for urn in (hidden, erased)))
    before = moment(backend)
    indexed(backend, (hidden, "status", {"removed": True}), erase(erased))

    def one_hop(more):
        found = ask.entity(
            source,
            f"lineage(input: {{direction: DOWNSTREAM {more}}}) {{ relationships {{ entity {{ urn }} }} }}",
        )
        return [each["entity"]["urn"] for each in found["lineage"]["relationships"]]

    assert urns(downstream(ask, source)) == one_hop("") == []
    assert urns(downstream(ask, source, searchFlags={"includeSoftDeleted": True})) == [hidden]
    assert one_hop("includeGhostEntities: true") == [hidden]
    assert urns(downstream(ask, source, asOf=before)) == one_hop(f"asOf: {before}") == [hidden, erased]
    assert urns(downstream(ask, source, asOf="2001-01-01")) == one_hop('asOf: "400d ago"') == []


@pytest.mark.parametrize(
    "node", [lambda urn: urn, lambda urn: column_urn(urn, "id")], ids=["table", "column"]
)
def test_a_diff_lists_the_edges_that_came_and_went(ask, backend, node):
    old, new, target, last = tables("abcd")

    def reads(downstream, upstream):
        columns = [column_entry([(upstream, "id")], [(downstream, "id")])]
        return downstream, "upstreamLineage", upstreams(upstream) | {"fineGrainedLineages": columns}

    def changes(**given):
        ends = "{ upstream { urn } downstream { urn } }"
        selection = f"added {ends} removed {ends} cutOff"
        found = ask.with_input("lineageDiff", selection, urn=node(last), direction="UPSTREAM", **given)
        edges = (
            [(it["upstream"]["urn"], it["downstream"]["urn"]) for it in found[kind]]
            for kind in ("added", "removed")
        )
        return *edges, found["cutOff"]

    indexed(backend, reads(target, old), reads(last, target))
    before = moment(backend)
    indexed(backend, reads(target, new))
    assert changes(since=before) == ([(node(new), node(target))], [(node(old), node(target))], None)
    assert changes(since=before, asOf=before) == ([], [], None)
    assert changes(since=before, depth=1) == ([], [], "DEPTH")


def test_the_time_window_keeps_the_edges_made_in_it(ask, backend):
    source, early, late = tables("abc")

    def made_at(time):
        stamp = {"time": time, "actor": "urn:li:corpuser:ingestion"}
        return {"upstreams": [{"dataset": source, "type": "COPY", "created": stamp, "auditStamp": stamp}]}

    indexed(backend, (early, "upstreamLineage", made_at(100)), (late, "upstreamLineage", made_at(300)))
    assert urns(downstream(ask, source, startTimeMillis=50, endTimeMillis=150)) == [early]
    assert urns(downstream(ask, source, lineageFlags={"startTimeMillis": 250, "endTimeMillis": 350})) == [
        late
    ]


def test_update_lineage_makes_all_of_its_edits_or_none(ask, backend):
    source, target, missing = tables("abc")
    indexed(backend, (source, "status", EXISTS), (target, "status", EXISTS))
    update = """mutation ($add: [LineageEdge], $remove: [LineageEdge]) {
      updateLineage(input: {edgesToAdd: $add, edgesToRemove: $remove}) }"""
    good, bad = ({"upstreamUrn": urn, "downstreamUrn": target} for urn in (source, missing))

    def edges():
        selection = "lineage(input: {direction: UPSTREAM}) { relationships { isManual entity { urn } } }"
        return ask.entity(target, selection)["lineage"]["relationships"]

    code, message = ask.error(update, add=[good, bad])
    assert (code, missing in message, edges()) == (404, True, [])
    assert ask(update, add=[good], remove=[]) is True
    assert edges() == [{"isManual": True, "entity": {"urn": source}}]
    ask(update, remove=[good])
    assert edges() == []
