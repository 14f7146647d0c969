"""Impact never reports less than might break."""

import pytest

from streams.kafka.messages.changes import decode_change
from streams.model.queries.lineage import View
from streams.model.urns.urn import column_urn
from streams.service.lineage.impact import impact, schema_impact_events
from streams.service.lineage.walks import find_start
from tests.support.aspects import column, schema, typed
from tests.support.lineage import column_entry, column_lineage, index, job, job_io, moment, store, tables
from tests.support.samples import unique, upstreams
from tests.support.stack import drain, next_fetch, relay_all

CERTAIN, POSSIBLE = "certain", "possible"


def fed(target, *sources, columns=()):
    """Table lineage, and column edges given as (source, its column, the target's column)."""
    entries = [column_entry([(source, name)], [(target, own)]) for source, name, own in columns]
    return target, "upstreamLineage", upstreams(*sources) | {"fineGrainedLineages": entries}


def runs(urn, inputs, outputs, *columns, **more):
    entries = [column_entry([source], [target]) for source, target in columns]
    return urn, "dataJobInputOutput", job_io(inputs, outputs, fineGrainedLineages=entries, **more)


def dashboard_over(table):
    urn = f"urn:li:dashboard:(looker,{unique()})"
    return urn, "dashboardInfo", {"title": "t", "description": "", "lastModified": {}, "datasets": [table]}


@pytest.fixture
def affected(backend):
    def ask(table, name="amount", **view):
        found = impact(backend, find_start(backend, table, name), view=View(**view))
        return {each.urn: each.certainty for each in found.affected}

    return ask


def test_it_goes_on_by_table_lineage_where_column_lineage_ends(backend):
    """Case 37."""
    a, b, c = tables("abc")
    dashboard = dashboard_over(c)
    index(backend, fed(b, a, columns=[(a, "amount", "total")]), fed(c, b), dashboard)
    found = impact(backend, column_urn(a, "amount")).affected
    assert [(each.urn, each.degree, each.certainty, each.columns) for each in found] == [
        (b, 1, CERTAIN, ["total"]),
        (c, 2, POSSIBLE, []),
        (dashboard[0], 3, POSSIBLE, []),
    ]


def test_a_table_with_no_column_lineage_at_all_has_possible_impact(backend, affected):
    """Case 37."""
    a, b = tables("ab")
    index(backend, (a, "schemaMetadata", schema(column("amount"))), fed(b, a))
    assert affected(a) == {b: POSSIBLE}


def test_a_downstream_that_is_known_not_to_use_the_column_is_left_out_with_what_follows(backend, affected):
    a, b, c, d, other = tables("abcdo")
    index(
        backend,
        (a, "status", {"removed": False}),
        fed(b, a, columns=[(a, "id", "id")]),
        fed(c, b),
        # Its column edges say nothing of what it reads in a.
        fed(d, a, other, columns=[(other, "id", "id")]),
    )
    assert affected(a) == {d: POSSIBLE}


def test_column_lineage_narrows_the_impact_again_beyond_a_possible_table(backend, affected):
    a, b, c, used, unused, other = tables("abcdeo")
    index(
        backend,
        (a, "status", {"removed": False}),
        fed(b, a),
        fed(c, b, other, columns=[(b, "x", "from_b"), (other, "y", "from_other")]),
        fed(used, c, columns=[(c, "from_b", "z")]),
        fed(unused, c, columns=[(c, "from_other", "z")]),
    )
    assert affected(a) == {b: POSSIBLE, c: POSSIBLE, used: POSSIBLE}


def test_a_longer_certain_path_beats_a_shorter_possible_one(backend, affected):
    a, b, c, d = tables("abcd")
    index(
        backend,
        fed(b, a, columns=[(a, "amount", "x")]),
        fed(c, a, b, columns=[(b, "x", "y")]),
        fed(d, c, columns=[(c, "y", "z")]),
    )
    assert affected(a) == {b: CERTAIN, c: CERTAIN, d: CERTAIN}


def test_a_job_without_column_lineage_passes_the_impact_on_until_it_is_deleted(backend, affected):
    (a, b), load = tables("ab"), job("load")
    index(backend, (a, "status", {"removed": False}), runs(load, [a], [b]))
    assert [(it.urn, it.degree) for it in impact(backend, column_urn(a, "x")).affected] == [(load, 1), (b, 2)]
    before = moment(backend)
    index(backend, (load, "status", {"removed": True}))
    assert affected(a) == {}
    assert affected(a, as_of=before) == {load: POSSIBLE, b: POSSIBLE}


def test_a_jobs_column_lineage_decides_only_for_the_outputs_that_it_describes(backend, affected):
    (a, other, used, unused, undescribed), load, after = tables("aouvw"), job("load"), job("after")
    columns = ((a, "amount"), (used, "x")), ((other, "id"), (unused, "id"))
    fields = [column_urn(a, "amount")]
    index(
        backend,
        (a, "status", {"removed": False}),
        runs(load, [a, other], [used, unused, undescribed], *columns, inputDatasetFields=fields),
        runs(after, [], [], inputDatajobs=[load]),
    )
    expected = {load: CERTAIN, used: CERTAIN, undescribed: POSSIBLE, after: POSSIBLE}
    assert affected(a) == affected(a, as_of=moment(backend)) == expected
    assert affected(a, "id") == {load: POSSIBLE, undescribed: POSSIBLE, after: POSSIBLE}


def test_a_column_that_a_job_only_filters_by_may_break_all_its_outputs(backend, affected):
    (a, b), load = tables("ab"), job("load")
    index(backend, runs(load, [a], [b], ((a, "id"), (b, "id")), inputDatasetFields=[column_urn(a, "amount")]))
    assert affected(a) == {load: CERTAIN, b: POSSIBLE}


def test_a_tables_own_column_lineage_holds_beside_a_job_that_has_none(backend, affected):
    (a, b), task = tables("ab"), job("task")
    index(
        backend, (a, "status", {"removed": False}), fed(b, a, columns=[(a, "id", "id")]), runs(task, [a], [b])
    )
    assert affected(a) == {task: POSSIBLE}


def test_a_column_that_reads_a_whole_table_is_possible(backend, affected):
    a, b = tables("ab")
    whole = column_entry([], [(b, "row_count")], upstreamType="DATASET") | {"upstreams": [a]}
    lineage = column_lineage(column_entry([(a, "id")], [(b, "id")]), whole)
    index(backend, (a, "status", {"removed": False}), (b, "upstreamLineage", lineage))
    [found] = impact(backend, column_urn(a, "amount")).affected
    assert (found.urn, found.certainty, found.columns) == (b, POSSIBLE, ["row_count"])


def test_a_struct_and_its_fields_may_break_each_others_readers(backend, affected):
    a, whole, part, other, beyond = tables("awpob")
    email, city = "buyer.email", typed("struct", "buyer.[type=struct].address.[type=string].city")
    index(
        backend,
        (a, "status", {"removed": False}),
        fed(whole, a, columns=[(a, "buyer", "customer")]),
        fed(beyond, whole, columns=[(whole, "customer.email", "email")]),
        fed(part, a, columns=[(a, city, "city")]),
        fed(other, a, columns=[(a, "buyer_id", "id")]),
    )
    assert affected(a, email) == {whole: POSSIBLE, beyond: POSSIBLE}
    assert affected(a, "buyer") == {whole: CERTAIN, part: POSSIBLE, beyond: POSSIBLE}
    assert affected(a, "buyer.address") == {whole: POSSIBLE, part: POSSIBLE, beyond: POSSIBLE}


def test_an_edge_that_names_the_column_in_another_case_is_possible(backend, affected):
    a, b, c = tables("abc")
    index(
        backend,
        (a, "schemaMetadata", schema(column("amount"), column("id"))),
        fed(b, a, columns=[(a, "AMOUNT", "total")]),
        fed(c, b, columns=[(b, "Total", "sum")]),
    )
    assert (affected(a), affected(a, "id")) == ({b: POSSIBLE, c: POSSIBLE}, {})


def test_it_passes_through_a_keys_field_that_one_edge_calls_by_its_plain_name(backend, affected):
    (a, c, d), (keyed, both) = tables("acd"), tables("kb", "kafka")
    key, value = typed("int", "id", key=True), typed("int", "id")
    index(
        backend,
        (a, "status", {"removed": False}),
        (keyed, "schemaMetadata", schema(column(key))),
        (both, "schemaMetadata", schema(column(key), column(value))),
        *(fed(topic, a, columns=[(a, "amount", key)]) for topic in (keyed, both)),
        fed(c, keyed, columns=[(keyed, "id", "id")]),
        fed(d, both, columns=[(both, "id", "id")]),
    )
    assert affected(a) == {keyed: CERTAIN, both: CERTAIN, c: POSSIBLE}


def test_a_tables_impact_has_those_that_only_column_edges_join_to_it(backend, affected):
    (a, b, c, d), load = tables("abcd"), job("load")
    index(
        backend,
        (a, "status", {"removed": False}),
        fed(b, columns=[(a, "id", "id")]),
        runs(load, [], [], ((b, "id"), (c, "id"))),
        fed(d, c),
    )
    assert affected(a, None) == dict.fromkeys([b, load, c, d], CERTAIN)


def test_a_field_that_only_the_key_has_is_also_known_by_its_plain_name(backend, affected):
    (a, b), (c, d) = tables("ab", "kafka"), tables("cd")
    key, value = column(typed("int", "id", key=True)), column(typed("int", "id"))
    index(
        backend,
        (a, "schemaMetadata", schema(key)),
        (b, "schemaMetadata", schema(key, value)),
        fed(c, a, columns=[(a, "id", "id")]),
        fed(d, b, columns=[(b, "id", "id")]),
    )
    assert affected(a, key["fieldPath"]) == affected(a, "id") == {c: CERTAIN}
    assert (affected(b, key["fieldPath"]), affected(b, "id")) == ({}, {d: CERTAIN})


@pytest.mark.parametrize("name", [None, "amount"])
def test_an_answer_says_when_patterns_have_narrowed_it(backend, name):
    (a, hidden, beyond, seen), load = tables("ahbs"), job("load")
    index(
        backend,
        (a, "status", {"removed": False}),
        fed(hidden, a),
        fed(beyond, hidden),
        runs(load, [a], [seen]),
    )

    def ask(*patterns):
        found = impact(backend, find_start(backend, a, name), view=View(patterns=patterns))
        return {each.urn for each in found.affected}, found.narrowed

    assert ask(a, beyond, seen, load) == ({load, seen}, True)
    assert ask(a, hidden, beyond, seen) == ({hidden, beyond}, True)
    assert ask("urn:li:data*") == ({hidden, beyond, load, seen}, False)


def test_the_event_for_a_dropped_column_has_possible_results_too(backend):
    a, b, c = tables("abc")
    fields = [column(typed("int")), column("unread"), column("buyer.email")]
    edges = [(a, "amount", "x"), (a, "buyer", "y")]
    index(backend, (a, "schemaMetadata", schema(*fields)), fed(b, a, columns=edges), fed(c, b))
    moment(backend)
    store(backend, (a, "schemaMetadata", schema(column("new"))))
    relay_all(backend)
    changes = [decode_change(backend.schemas, record) for record in next_fetch(backend, "graph").records()]
    drain(backend, "graph")
    [(_, event)] = schema_impact_events(backend, changes)
    assert [each["fieldPath"] for each in event["columns"]] == [typed("int"), "buyer.email"]
    assert [(each["urn"], each["certainty"]) for each in event["affected"]] == [(b, CERTAIN), (c, POSSIBLE)]
