"""`diagnose` on the real store and graph."""

import json
import time
from contextlib import closing, nullcontext

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from streams.api.app import create_app
from streams.cli.main import build_app
from streams.errors import BadRequest, NotFound
from streams.model.pipeline.records import propose
from streams.model.queries.diagnosis import DAY, HOUR, DiagnosisQuery
from streams.model.urns.urn import column_urn
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.backend import Backend
from streams.service.diagnosis.diagnose import diagnose
from tests.support.aspects import column, owners, schema, typed
from tests.support.diagnosis import job_run, profile, store_at, update
from tests.support.graphql import GraphQL
from tests.support.health import check, incident, new_assertion, new_incident, run
from tests.support.lineage import column_entry, column_lineage, erase, job, job_io, store, tables
from tests.support.samples import STAMP, copies, dataset, unique, upstreams
from tests.support.stack import drain
from tests.support.statements import note_statements

NOW = time.time_ns() // 1_000_000
LONG_AGO = NOW - 40 * DAY


def ago(hours):
    return NOW - round(hours * HOUR)


def reads(table, *inputs, **columns):
    """Each keyword is a column of the table, with the table and column that it is made from."""
    entries = [column_entry([source], [(table, name)]) for name, source in columns.items()]
    return table, "upstreamLineage", upstreams(*inputs) | {"fineGrainedLineages": entries}


def has(table, *names, **types):
    return table, "schemaMetadata", schema(*map(column, names), *(column(*it) for it in types.items()))


def failing(table, at, urn=None):
    urn = urn or new_assertion()
    return check(urn, table), run(urn, at - DAY, "SUCCESS"), run(urn, at, "FAILURE")


def in_run(run_id, change):
    return propose(*change, system_metadata={"runId": run_id})


def ask(backend, urn, column=None, **more):
    drain(backend, "graph")
    return diagnose(backend, DiagnosisQuery(urn, column, **more))


def outline(findings):
    """Each finding's kind and entity, and its consequences if it has any."""
    return [(it.kind, it.entity, *([outline(it.consequences)] if it.consequences else [])) for it in findings]


def gaps(diagnosis):
    return {it.kind: it.entities for it in diagnosis.gaps}


def test_a_rename_comes_first_with_the_failures_after_it_beneath(backend):
    raw, orders, revenue, other = tables("abcd")
    build, board = job("build"), f"urn:li:dashboard:(looker,{unique()})"
    info = {"title": "Sales", "description": "", "lastModified": {"created": STAMP, "lastModified": STAMP}}
    store_at(
        backend,
        LONG_AGO,
        has(orders, "id", "amount"),
        (orders, "ownership", owners("ann")),
        reads(orders, raw),
        (build, "dataJobInputOutput", job_io([orders], [revenue])),
        has(revenue, "total"),
        has(other, "id"),
        (board, "dashboardInfo", info | {"datasets": [revenue, other, orders]}),
    )
    store_at(backend, ago(9), has(orders, "id", "amount"), *failing(other, ago(9)))
    # As with dbt, the failures precede the ingestion that reports the rename.
    store_at(backend, ago(4), has(orders, "id", "amount_eur"), *failing(revenue, ago(5)))
    store_at(backend, ago(4), *job_run(build, ago(6), "FAILURE"))

    found = ask(backend, board)

    assert outline(found.findings) == [
        ("COLUMN_RENAMED", orders, [("FAILED_RUN", build), ("FAILING_ASSERTION", revenue)]),
        ("FAILING_ASSERTION", other),
    ]
    rename = found.findings[0]
    assert rename.message == "Column amount was probably renamed to amount_eur."
    assert (rename.time, rename.column, rename.path) == (ago(4), "amount", [orders, board])
    assert [it.urn for it in rename.owners] == ["urn:li:corpuser:ann"]
    assert [it.time for it in rename.consequences] == [ago(6), ago(5)]
    assert (found.upstreams, gaps(found)) == (5, {"UNKNOWN": [raw, orders]})


def test_a_failure_from_before_a_change_is_not_its_consequence(backend):
    a, b, c = tables("abc")
    store_at(backend, LONG_AGO, has(a, "id", "x"), reads(b, a), reads(c, b), *failing(c, LONG_AGO))
    store_at(backend, ago(6), has(a, "id", "x"), *failing(b, ago(8)))
    store_at(backend, ago(4), has(a, id="TEXT"))

    found = ask(backend, c).findings

    assert [(it.message, it.entity, it.is_older, it.consequences) for it in found] == [
        ("Column x was dropped.", a, False, []),
        ("Column id changed from INT to TEXT.", a, False, []),
        ('Assertion "Dataset test" is failing.', b, False, []),
        ('Assertion "Dataset test" is failing.', c, True, []),
    ]
    assert [it.entity for it in ask(backend, c, since=ago(3)).findings] == [b, c]


def test_what_is_over_or_unread_comes_after_the_likely_cause_and_hides_no_failure(backend):
    raw, customers, orders, report = tables("abcd")
    load = job("load")
    store_at(
        backend,
        LONG_AGO,
        (load, "dataJobInputOutput", job_io([], [raw])),
        has(raw, "id", "fax"),
        reads(customers, raw, id=(raw, "id")),
        has(orders, "amount"),
        reads(report, customers, orders, total=(orders, "amount")),
    )
    store_at(backend, ago(8), *job_run(load, ago(9), "FAILURE"), *job_run(load, ago(8)), has(raw, "id"))
    store_at(backend, ago(4), has(orders, "cents"), *failing(report, ago(3)))

    found = ask(backend, report).findings

    assert outline(found) == [
        ("COLUMN_RENAMED", orders, [("FAILING_ASSERTION", report)]),
        ("FAILED_RUN", load),
        ("COLUMN_DROPPED", raw),
    ]
    assert found[2].message == "Column fax was dropped. No column edge on the way reads it."


def test_a_column_that_was_dropped_with_all_its_copies_is_unread(backend):
    raw, staged, report = tables("abc")
    copied = reads(staged, raw, id=(raw, "id"), fax=(raw, "fax"), x=(raw, "x"))
    used = reads(report, staged, id=(staged, "id"), x=(staged, "x"))
    store_at(backend, LONG_AGO, *(has(it, "id", "fax", "x") for it in (raw, staged)), copied, used)
    store_at(backend, ago(4), has(raw, "id"), has(staged, "id"))

    assert [
        (it.entity, it.column, "No column edge" in it.message) for it in ask(backend, report).findings
    ] == [
        (raw, "x", False),
        (raw, "fax", True),
        (staged, "fax", True),
    ]


def test_a_column_that_a_job_reads_or_may_read_is_not_called_unread(backend):
    mapped, opaque, report = tables("abc")
    entries = [column_entry([(mapped, "x")], [(report, "x")])]
    io = job("load"), "dataJobInputOutput", job_io([mapped, opaque], [report], fineGrainedLineages=entries)
    store_at(backend, LONG_AGO, io, *(has(it, "x", "y") for it in (mapped, opaque, report)))
    store_at(backend, ago(4), has(mapped), has(opaque, "x"), has(report, "x"))

    found = ask(backend, report).findings

    assert {(it.entity, it.column) for it in found if "No column edge" in it.message} == {(mapped, "y")}
    assert len(found) == 3


def test_a_test_that_passed_before_the_window_leaves_a_table_unknown(backend):
    stale, fresh, mixed = tables("abc")
    first, second = sorted((new_assertion(), new_assertion()))
    results = [
        (new_assertion(), stale, 72),
        (new_assertion(), fresh, 2),
        (first, mixed, 72),
        (second, mixed, 2),
    ]
    store(backend, reads(mixed, stale, fresh), has(stale), has(fresh))
    for urn, table, hours in results:
        store(backend, check(urn, table), run(urn, ago(hours), "SUCCESS"))

    assert gaps(ask(backend, mixed)) == {"UNKNOWN": [stale]}
    assert gaps(ask(backend, mixed, since=ago(100))) == {}
    assert gaps(ask(backend, mixed, patterns=("urn:li:dataset:*",))) == {"UNKNOWN": [stale, fresh, mixed]}


def test_a_dashboard_or_a_chart_with_no_lineage_is_not_taken_for_healthy(backend):
    empty, board, chart = (f"urn:li:{it}:(looker,{unique()})" for it in ("dashboard", "dashboard", "chart"))
    info = {"title": "Sales", "description": "", "lastModified": {"created": STAMP, "lastModified": STAMP}}
    store(backend, (empty, "dashboardInfo", info), (board, "dashboardInfo", info | {"charts": [chart]}))

    assert gaps(ask(backend, empty)) == {"NO_LINEAGE": [empty]}
    assert gaps(ask(backend, board)) == {"NO_LINEAGE": [chart]}


def test_a_first_ingestion_and_an_unchanged_one_are_no_events(backend):
    a, b, c, d = tables("abcd")
    first = [has(a, "id"), has(c, "id"), reads(c, d), reads(c, a), reads(c, a, b, id=(a, "id"))]
    store(backend, *(in_run("first", it) for it in first))
    store(backend, *(in_run("second", it) for it in first[:2]))
    # Some connectors send a part of the lineage, and then all of it.
    store(backend, *(in_run("second", it) for it in first[3:]))

    assert ask(backend, c).findings == ask(backend, c, "id").findings == []


def test_the_walk_covers_removed_edges_and_deleted_upstreams(backend):
    far, removed, soft, hard, added, before, gone, table = tables("abcdefgh")
    store_at(backend, LONG_AGO, has(far, "id"), reads(removed, far), has(soft), reads(hard, far), has(gone))
    store_at(backend, LONG_AGO, reads(table, removed, soft, hard, before, gone))
    store_at(backend, ago(30), reads(table, removed, soft, hard, gone), erase(gone))
    store_at(
        backend, ago(8), (far, "deprecation", {"deprecated": True, "note": "Use v2", "actor": STAMP["actor"]})
    )
    store_at(backend, ago(7), *((it, "status", {"removed": True}) for it in (soft, hard)))
    store_at(backend, ago(6), erase(hard))
    store_at(backend, ago(5), reads(table, hard, added, gone))

    found = ask(backend, table)

    assert outline(found.findings) == [
        ("DELETED", soft, [("EDGE_REMOVED", table)]),
        ("DELETED", hard),
        ("EDGE_REMOVED", table),
        ("EDGE_ADDED", table),
        ("DEPRECATED", far),
    ]
    assert [it.related for it in found.findings[2:4]] == [removed, added]
    assert found.findings[4].message == "It was deprecated: Use v2"
    assert (found.findings[1].time, found.findings[1].message) == (ago(7), "It was hard-deleted.")
    assert found.findings[4].path == [far, removed, table]
    assert found.upstreams == 5


def test_an_edge_is_not_removed_while_another_aspect_asserts_it_and_may_come_back(backend):
    a, b, c = tables("abc")
    via = {"upstreams": [{"dataset": a, "type": "TRANSFORMED", "query": "urn:li:query:q"}]}
    store_at(backend, LONG_AGO, reads(c, a, b))
    store_at(backend, ago(5), (c, "upstreamLineage", via))
    store_at(backend, ago(2), reads(c, a, b))

    assert [(it.kind, it.related, it.is_over) for it in ask(backend, c).findings] == [
        ("EDGE_REMOVED", b, True)
    ]


def test_with_a_column_a_schema_change_counts_only_if_it_can_reach_it(backend):
    raw, opaque, unread, orders, report = tables("abcde")
    load = job("load")
    store_at(
        backend,
        LONG_AGO,
        (raw, "schemaMetadata", schema(column(typed("int", "cents")), column("note"), column("state"))),
        *(has(it, "x", "y") for it in (opaque, unread)),
        has(orders, "amount", "remark"),
        has(report, "total", "other"),
        (
            load,
            "dataJobInputOutput",
            job_io(
                [raw],
                [orders],
                inputDatasetFields=[column_urn(raw, "state")],
                fineGrainedLineages=[
                    column_entry([(raw, "cents")], [(orders, "amount")]),
                    column_entry([(raw, "note")], [(orders, "remark")]),
                ],
            ),
        ),
        reads(report, orders, opaque, unread, total=(orders, "amount"), other=(unread, "x")),
    )
    store_at(backend, ago(5), has(raw), has(opaque, "y"), has(unread, "y"), has(orders, "sum", "remark"))
    # The column edge goes with the rename, and is followed all the same.
    store_at(backend, ago(4), reads(report, orders, opaque, unread, other=(unread, "x")))

    found = ask(backend, report, "total").findings

    assert [(it.entity, it.column, it.certainty) for it in found] == [
        (raw, "cents", "certain"),
        (raw, "state", "possible"),
        (orders, "amount", "certain"),
        (opaque, "x", "possible"),
    ]
    assert [it.message for it in found[2].consequences] == [
        f"Column total stopped depending on amount of {orders.split(',')[1]} (hive)."
    ]
    assert ask(backend, column_urn(report, "total")).findings == found
    assert len(ask(backend, report).findings) == 6
    assert [it.column for it in ask(backend, opaque, "x").findings] == ["x"]


def test_a_table_that_only_column_edges_lead_to_is_walked(backend):
    a, b, c = tables("abc")
    by_columns = (c, "upstreamLineage", column_lineage(column_entry([(b, "id")], [(c, "id")])))
    store_at(backend, LONG_AGO, has(a, "id"), reads(b, a), by_columns)
    store(backend, has(a))

    assert [it.path for it in ask(backend, c).findings] == [[a, b, c]]


def test_a_dbt_node_and_its_table_are_one(backend):
    name = unique()
    node, table, next_node, next_table = (dataset(name + it, on) for it in "ab" for on in ("dbt", "duckdb"))
    store_at(
        backend,
        LONG_AGO,
        *(has(it, "id", "amount") for it in (node, table, next_node, next_table)),
        (table, "upstreamLineage", copies(node)),
        (next_table, "upstreamLineage", copies(next_node)),
        reads(next_node, table),
        (node, "ownership", owners("ann")),
        (table, "ownership", owners("bo")),
    )
    store_at(backend, ago(5), has(node, "id", "price"))
    store_at(backend, ago(4), has(table, "id", "price"), *failing(next_table, ago(4)))
    store_at(backend, ago(4), *job_run(node, ago(5)))

    for start in (next_node, next_table):
        found = ask(backend, start)
        assert outline(found.findings) == [("COLUMN_RENAMED", node, [("FAILING_ASSERTION", next_table)])]
        assert {it.urn for it in found.findings[0].owners} == {"urn:li:corpuser:ann", "urn:li:corpuser:bo"}
        assert found.gaps == []


def test_runs_updates_and_row_counts_are_judged_by_their_own_habit(backend):
    late, emptied, steady, young, written, table = tables("abcdef")
    stopped, weekly, flaky = job("stopped"), job("weekly"), job("flaky")
    writers = [(it, "dataJobInputOutput", job_io([], [written])) for it in (stopped, weekly, flaky)]
    store_at(backend, LONG_AGO - 30 * DAY, *writers, reads(table, late, emptied, steady, young, written))
    store_at(backend, LONG_AGO, *(it for week in range(9) for it in job_run(weekly, ago(50 + 168 * week))))
    for day in reversed(range(12)):
        at = ago(24 * day + 2)
        changes = [
            profile(steady, at, 5_000 - 400 * day),
            update(steady, at),
            profile(emptied, at, day and 900),
        ]
        changes += [profile(steady, at + 1, 3, partitionSpec={"type": "PARTITION", "partition": "p"})]
        changes += [update(late, ago(24 * max(day, 1) + 16), reported=at)]
        changes += job_run(stopped, ago(24 * day + 16)) if day else job_run(flaky, ago(3), "FAILURE")
        store_at(backend, ago(24 * day + (16 if day else 2)), *changes, *job_run(flaky, at))
    store(backend, profile(young, ago(30), 100), profile(young, ago(2), 5))

    found = ask(backend, table)

    assert {it.entity: (it.kind, it.message) for it in found.findings} == {
        stopped: ("MISSING_RUN", "No run has been reported for 40 hours; the usual gap is 24 hours."),
        flaky: ("FAILED_RUN", "A run failed. A later one did not."),
        late: ("LATE_UPDATE", "No update has been reported for 40 hours; the usual gap is 24 hours."),
        emptied: ("UNUSUAL_ROW_COUNT", "The row count went from 900 to 0; about 900 was expected."),
    }
    assert gaps(found) == {"UNKNOWN": [late, table], "SHORT_HISTORY": [young]}


def test_a_stream_that_is_running_is_not_missing_and_a_stuck_batch_is(backend):
    (table,) = tables("a")
    jobs = {kind: job(kind) for kind in ("STREAMING", "BATCH_SCHEDULED")}
    for kind, urn in jobs.items():
        earlier = [it for day in range(10, 20) for it in job_run(urn, ago(24 * day))]
        begun = job_run(urn, ago(24 * 9))[:2]
        properties = (
            begun[0][0],
            "dataProcessInstanceProperties",
            {"name": "n", "created": STAMP, "type": kind},
        )
        store(backend, (urn, "dataJobInputOutput", job_io([], [table])), *earlier, *begun, properties)

    assert outline(ask(backend, table).findings) == [("MISSING_RUN", jobs["BATCH_SCHEDULED"])]


def test_open_incidents_on_tables_columns_and_flows_are_found(backend):
    a, b = tables("ab")
    load = job("load")
    flow = load.removeprefix("urn:li:dataJob:(").rpartition(",")[0]
    store(backend, has(a, "id"), has(b, "id"), (load, "dataJobInputOutput", job_io([a], [b])))
    store(backend, (flow, "dataFlowInfo", {"name": "f"}), (column_urn(a, "id"), "status", {"removed": False}))
    store(
        backend,
        incident(new_incident(), column_urn(a, "id"), title="Nulls", startedAt=ago(2)),
        incident(new_incident(), flow, startedAt=ago(3)),
        incident(new_incident(), b, title="Old", startedAt=ago(100)),
        incident(new_incident(), b, state="RESOLVED"),
    )

    assert [(it.entity, it.time, it.message) for it in ask(backend, b).findings] == [
        (a, ago(2), 'Incident "Nulls" is open on column id.'),
        (load, ago(3), "An incident is open on its flow."),
        (b, ago(100), 'Incident "Old" is open.'),
    ]


def test_it_says_what_retention_and_its_limit_have_hidden(new_backend):
    backend = new_backend(retained_versions=1)
    a, b, c, d = tables("abcd")
    store(backend, reads(d, c, a), reads(c, b), reads(b, a), reads(a, d), has(c, "x", "y", "z"))
    store(backend, has(c, "x", "y"), has(c, "x"), reads(d, c))
    drain(backend, "graph")
    backend.storage.run(lambda work: work.retention.remove_past_edges(work.clock(), 10))

    found = ask(backend, d, limit=2)

    assert [it.column for it in found.findings] == ["y"]
    assert gaps(found) == {"UNKNOWN": [b, c, d], "VERSIONS_DROPPED": [c], "EDGES_DROPPED": [], "CUT_OFF": []}
    assert ask(backend, d).upstreams == 3


def test_a_slip_is_an_error(backend):
    (table,) = tables("a")
    store(backend, has(table, "id"))
    with pytest.raises(NotFound, match="no entity or edge"):
        ask(backend, dataset("nowhere\0"))
    with pytest.raises(NotFound, match='did you mean "id"'):
        ask(backend, table, "ID")
    with pytest.raises(BadRequest, match="future"):
        ask(backend, table, since=NOW + DAY)


def test_the_number_of_queries_does_not_grow_with_the_upstreams(backend, monkeypatch):
    def catalogue(size):
        table, *inputs = tables(range(size + 1))
        store_at(backend, LONG_AGO, reads(table, *inputs), *(has(it, "id", "x") for it in inputs))
        for it in inputs:
            counts = [profile(it, ago(24 * day + 1), day and 500) for day in range(10)]
            store(backend, has(it, "id"), *failing(it, ago(1)), *job_run(it, ago(1), "FAILURE"), *counts)
        store(backend, *(incident(new_incident(), it) for it in inputs))
        drain(backend, "graph")
        return table

    few, many, sent = catalogue(2), catalogue(8), []
    note_statements(monkeypatch, sent)

    assert len(diagnose(backend, DiagnosisQuery(few, "id")).findings) == 2 * 2
    for_few = len(sent)
    assert len(diagnose(backend, DiagnosisQuery(many, "id")).findings) == 2 * 8
    assert len(sent) == 2 * for_few


def test_graphql_shows_a_limited_token_only_its_own_entities(backend):
    name = unique()
    own, start, beyond = (dataset(f"{name}.{it}") for it in ("own", "start", "beyond"))
    secret, twin, added = (dataset(f"secret.{unique()}", on) for on in ("hive", "dbt", "hive"))
    store_at(
        backend,
        LONG_AGO,
        *(has(it, "id", "x") for it in (own, secret, twin, beyond)),
        reads(secret, beyond),
        reads(start, own, secret, id=(secret, "id")),
        (own, "siblings", {"siblings": [twin], "primary": False}),
        (own, "ownership", owners("ann")),
        (twin, "ownership", owners("secret")),
    )
    store_at(backend, ago(5), *(has(it, "id") for it in (own, secret, beyond)), has(twin))
    store_at(backend, ago(4), reads(start, own, added), *job_run(own, ago(4), "FAILURE"))
    store(backend, *failing(start, ago(3)), *failing(start, ago(2)), *failing(twin, ago(2)))
    store(backend, incident(new_incident(), start, secret, title="secret", startedAt=ago(1)))
    drain(backend, "graph")
    finding = "kind message entity { urn } path { urn } related { urn } owners { owner { urn } type }"
    selection = f"""upstreams total findings {{ {finding} time certainty consequences {{ {finding} }} }}
        gaps {{ kind message total entities(count: 1) {{ urn }} }}"""

    with (
        closing(Backend(backend.settings.model_copy(update={"api_tokens": True}))) as guarded,
        TestClient(create_app(guarded), base_url="http://localhost") as http,
    ):
        everything, limited = (
            GraphQL(http, {"Authorization": f"Bearer {create_token(guarded, unique(), 'ann', grants)[1]}"})
            for grants in (parse_grants(["read"]), parse_grants([f"read=*{name}*"]))
        )
        whole = everything.with_input("diagnose", selection, urn=start, since="12h ago", count=1)
        found = limited.with_input("diagnose", selection, urn=start, column="id")
        code, _ = limited.error(f'{{ diagnose(input: {{urn: "{secret}"}}) {{ total }} }}')

    assert (whole["upstreams"], len(whole["findings"])) == (5, 1)
    assert whole["findings"][0]["path"] == [{"urn": it} for it in (beyond, secret, start)]
    assert code == 403
    assert [
        text for text in ("secret", "beyond", "assertion:", "incident:") if text in json.dumps(found)
    ] == []
    drop, hidden_incident = found["findings"]
    assert (drop["kind"], drop["time"], drop["certainty"]) == ("COLUMN_DROPPED", ago(5), "POSSIBLE")
    assert drop["owners"] == [{"owner": {"urn": "urn:li:corpuser:ann"}, "type": "TECHNICAL_OWNER"}]
    assert [it["message"] for it in drop["consequences"]] == ["An assertion is failing."]
    assert hidden_incident["message"] == "An incident is open."
    assert (found["upstreams"], found["total"]) == (1, 2)
    assert [(it["kind"], it["entities"]) for it in found["gaps"]] == [
        ("UNKNOWN", [{"urn": own}]),
        ("NARROWED", []),
    ]


def test_the_command_prints_users_text_as_text(backend, monkeypatch):
    a, b = tables("ab")
    store(backend, has(a, "id", "x\x1b[2J\n[red]"), reads(b, a))
    store(backend, has(a, "id"))
    drain(backend, "graph")
    monkeypatch.setattr("streams.bootstrap.open_backend", lambda: nullcontext(backend))

    def printed(*arguments):
        return CliRunner().invoke(build_app(), ["diagnose", b, *arguments], catch_exceptions=False).stdout

    lines = printed().splitlines()
    assert lines[1].endswith(r"Z  Column x\x1b[2J\n[red] was dropped.")
    assert lines[2:] == [
        f"   {a}, with no owner",
        f"   {a.split(',')[1]} → {b.split(',')[1]}",
        "Unknown, not healthy: no run, and no recent test or profile:",
        f"   {a}",
        f"   {b}",
    ]
    assert json.loads(printed("--json", "--since", "1h ago"))["findings"][0]["path"] == [a, b]
