"""Lineage from several pipelines, through the store, the graph and the commands."""

import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from streams.cli.main import build_app
from streams.errors import BadRequest, NotFound
from streams.model.pipeline.records import ChangeType, Origin, Status, propose
from streams.model.queries.lineage import Link
from streams.model.urns.urn import column_urn
from streams.service.admin.setup import set_up
from streams.service.backend import Backend
from streams.service.curation.lineage_edits import edit_lineage
from streams.service.files.export import export
from streams.service.integrations import alation
from streams.service.lifecycle.pipelines import list_pipelines, withdraw_pipeline
from streams.service.lifecycle.rollback import rollback
from streams.service.read.entities import get_entities
from streams.service.write import bulk_edits
from streams.translate.files.records import proposals_of_record
from tests.support.lineage import UP, column_entry, degrees, job, job_io, store, tables
from tests.support.samples import dataset, unique, upstreams
from tests.support.stack import Stack, drain

STEWARD = Origin("urn:li:corpuser:steward", synchronous=True)
PROVENANCE = "lineageProvenance"


def says(name, table, *sources, **metadata):
    """Each source feeds the table and its column `id`."""
    columns = [column_entry([(source, "id")], [(table, "id")]) for source in sources]
    value = upstreams(*sources) | {"fineGrainedLineages": columns}
    return propose(table, "upstreamLineage", value, system_metadata={"pipelineName": name, **metadata})


def patch(table, source, metadata):
    operation = {"op": "add", "path": f"/upstreams/{source}", "value": upstreams(source)["upstreams"][0]}
    return propose(table, "upstreamLineage", [operation], ChangeType.PATCH, metadata)


def aspects(backend, urn):
    return get_entities(backend, [urn])[urn].aspects


def sources_of(backend, urn):
    return {each["dataset"] for each in aspects(backend, urn)["upstreamLineage"].value()["upstreams"]}


def upstream_of(backend, urn):
    drain(backend, "graph")
    return set(degrees(backend, urn, UP))


def with_settings(backend, **settings):
    return closing(Backend(backend.settings.model_copy(update=settings)))


def upgrade(backend):
    with backend.storage.database.transaction() as tx:
        tx.execute("delete from upgrade where name = 'lineage-provenance'")
    set_up(backend, search=False)


@pytest.fixture
def streams(backend, tmp_path):
    app, env = build_app(), Stack(backend, tmp_path).env

    def run(*arguments):
        result = CliRunner().invoke(app, arguments, env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


def test_pipelines_keep_each_others_edges_by_default(backend):
    """Case 38."""
    a, b, c = tables("abc")
    store(backend, says("X", c, a))
    assert upstream_of(backend, c) == {a}
    assert PROVENANCE not in aspects(backend, c)
    store(backend, says("Y", c, b))
    assert upstream_of(backend, c) == {a, b}
    store(backend, says("X", c))
    assert upstream_of(backend, c) == {b}
    assert upstream_of(backend, column_urn(c, "id")) == {column_urn(b, "id")}


def test_removing_a_tables_edge_removes_its_column_edges_from_the_graph_at_once(backend):
    a, b, c = tables("abc")
    store(backend, (a, "status", {"removed": False}), says("x", c, a, b))
    drain(backend, "graph")
    edit_lineage(backend, [], [Link(a, c)], STEWARD)
    assert set(degrees(backend, column_urn(c, "id"), UP)) == {column_urn(b, "id")}
    edit_lineage(backend, [Link(a, c)], [], STEWARD)
    assert set(degrees(backend, column_urn(c, "id"), UP)) == {column_urn(a, "id"), column_urn(b, "id")}


def test_a_rollback_takes_back_a_runs_edges_and_its_claims(backend):
    a, b, c = tables("abc")
    first, second, third = (unique("run") for _ in range(3))
    store(backend, says("x", c, a, runId=first), says("y", c, a, b, runId=second))
    rollback(backend, second, STEWARD)
    assert (sources_of(backend, c), PROVENANCE in aspects(backend, c)) == ({a}, False)

    # A later run changed only the provenance, so the rollback restores an edge that it does not list.
    store(backend, says("x", c, b, runId=third), says("y", c, b))
    rollback(backend, third, STEWARD)
    assert sources_of(backend, c) == {a, b}
    store(backend, says("y", c, b))
    assert sources_of(backend, c) == {a, b}
    store(backend, says("x", c))
    assert sources_of(backend, c) == {b}


def test_a_rollback_leaves_the_owners_of_lineage_that_a_later_run_changed(backend):
    a, b, c = tables("abc")
    store(backend, says("x", c, a), says("y", c, b, runId=(run := unique("run"))))
    retyped = {"upstreams": [upstreams(b)["upstreams"][0] | {"type": "VIEW"}]}
    columns = {"fineGrainedLineages": [column_entry([(b, "id")], [(c, "id")])]}
    store(backend, propose(c, "upstreamLineage", retyped | columns, system_metadata={"pipelineName": "y"}))
    assert rollback(backend, run, STEWARD).aspects_reverted == 0
    store(backend, says("y", c))
    assert sources_of(backend, c) == {a}


@pytest.mark.parametrize("is_first", [True, False])
def test_a_rollback_leaves_the_edges_that_another_pipeline_has_asserted_since(backend, is_first):
    a, b, wrong, c = tables("abwc")
    earlier = set() if is_first else {a}
    store(backend, (c, "status", {"removed": False}), *(says("x", c, each) for each in earlier))
    store(backend, says("y", c, b, wrong, runId=(run := unique("run"))), says("z", c, b))
    rollback(backend, run, STEWARD)
    assert sources_of(backend, c) == earlier | {b}
    assert upstream_of(backend, column_urn(c, "id")) == {column_urn(each, "id") for each in earlier | {b}}
    store(backend, says("z", c))
    assert sources_of(backend, c) == earlier
    store(backend, says("x", c))
    assert sources_of(backend, c) == set()


def test_an_export_carries_owners_and_withheld_columns(backend, new_backend, tmp_path):
    a, b, removed, c, sole = tables("abrcs", platform := unique())
    x, y = unique(), unique()
    store(backend, (removed, "status", {"removed": False}), says(x, sole, a, lastObserved=5))
    store(backend, says(x, c, a, removed, lastObserved=7), says(y, c, b, lastObserved=9))
    edit_lineage(backend, [], [Link(removed, c)], STEWARD)
    export(backend, path := tmp_path / "all.json", platforms=[platform])
    records = json.loads(path.read_bytes())
    loaded = new_backend()
    store(loaded, *(it for record in records for it in proposals_of_record(backend.model, record)))

    assert list_pipelines(loaded) == [it for it in list_pipelines(backend) if it.name in (x, y)]
    store(loaded, says(y, c))
    edit_lineage(loaded, [Link(removed, c)], [], STEWARD)
    assert upstream_of(loaded, column_urn(c, "id")) == {column_urn(a, "id"), column_urn(removed, "id")}


def test_the_commands_list_owners_and_withdraw_a_renamed_pipeline(backend, streams, monkeypatch):
    monkeypatch.setattr(bulk_edits, "BATCH_ENTITIES", 2)
    a, b, by_hand, sole, shared = tables("abhst")
    old, new, load = unique("old"), unique("new"), job("load")
    store(backend, (by_hand, "status", {"removed": False}), (shared, "status", {"removed": False}))
    edit_lineage(backend, [Link(by_hand, shared)], [], STEWARD)
    both_lists = job_io([a], [], inputDatasetEdges=[{"destinationUrn": a}])
    store(
        backend,
        says(old, sole, a, lastObserved=1000),
        says(old, shared, a, b, by_hand, lastObserved=2000),
        propose(
            load, "dataJobInputOutput", both_lists, system_metadata={"pipelineName": old, "lastObserved": 1}
        ),
        says(new, shared, b, lastObserved=3000),
    )
    assert store(backend, says(new, shared, b, lastObserved=4000))[0].status is Status.UNCHANGED

    def listed():
        found = streams("pipelines", "list", "--json")["results"]
        return {it["name"]: list(it.values())[1:] for it in found if it["name"] in (old, new)}

    before = {old: [3, 5, 4, 2, 2000], new: [1, 1, 1, 2, 4000]}
    assert listed() == before
    assert [old, "3", "5", "4", "2", "1970-01-01T00:00:02Z"] in map(
        str.split, streams("pipelines", "list").splitlines()
    )
    assert sole in streams("pipelines", "withdraw", old, "--dry-run")
    assert listed() == before

    done = streams("pipelines", "withdraw", old, "--actor", "ops", "--json")
    assert [done[it] for it in ("entities", "edges_removed", "column_edges_removed", "kept")] == [3, 3, 3, 3]
    assert [upstream_of(backend, urn) for urn in (sole, load, shared)] == [set(), set(), {b, by_hand}]
    assert aspects(backend, sole)["upstreamLineage"].actor == "urn:li:corpuser:ops"
    assert PROVENANCE not in aspects(backend, sole)
    assert listed() == {new: [1, 1, 1, 0, 4000]}
    with pytest.raises(NotFound, match=f"no pipeline .{old}. owns an edge"):
        streams("pipelines", "withdraw", old)

    streams("rollback", done["id"])
    assert listed() == before


def test_the_unnamed_pipeline_is_withdrawn_only_by_its_flag(backend, streams):
    a, b, c = tables("abc")
    store(backend, says("", c, a, runId="hive-1"), says("named", c, b))
    assert "(unnamed)" in streams("pipelines", "list")
    for arguments in ([], [""], ["named", "--unnamed"]):
        with pytest.raises(BadRequest, match="a pipeline's name or --unnamed"):
            streams("pipelines", "withdraw", *arguments)
    assert "streams rollback" in streams("pipelines", "withdraw", "--unnamed")
    assert sources_of(backend, c) == {b}


def test_pages_that_end_at_their_bytes_miss_no_entity(backend):
    a, *rest = tables("abcd")
    store(backend, *(says("paged", table, a) for table in rest))
    with with_settings(backend, batch_bytes=1) as narrow:
        assert withdraw_pipeline(narrow, "paged", STEWARD).urns == rest


def test_alation_owns_a_link_that_a_connector_asserts_too(backend):
    source, view = (dataset(f"{unique()}.{name}", "postgres") for name in ("source", "view"))
    ends = [[{"otype": "table", "key": f"7.{urn.split(',')[1]}"}] for urn in (source, view)]
    flow = {"dataflow_objects": [{"external_id": "api/flow"}]}
    path = [[{"otype": "external", "key": "x"}], [{"otype": "dataflow", "key": "api/flow"}], *ends]
    settings = type(backend.settings)(
        **backend.settings.model_dump() | {"alation_sources": {7: {"platform": "postgres"}}}
    )
    with closing(Backend(settings)) as configured:
        store(backend, says("connector", view, source))
        alation.create_or_replace(configured, flow | {"paths": [path]}, Origin())
        store(backend, says("connector", view))
        assert sources_of(backend, view) == {source}
        alation.delete(configured, ["api/flow"], "external_id", Origin())
    assert sources_of(backend, view) == set()


def test_an_upgrade_finds_the_owners_of_lineage_that_was_stored_without_merging(backend):
    a, b, c, patched, scripted, edited, replaced = tables("abcpser")
    store(backend, (b, "status", {"removed": False}))
    with with_settings(backend, pipeline_lineage="replace") as replacing:
        store(replacing, *(says("x", table, a) for table in (patched, scripted, edited, replaced)))
        store(replacing, patch(patched, b, {"pipelineName": "dbt"}), patch(scripted, b, None))
        store(replacing, says("y", replaced, b))
        edit_lineage(replacing, [Link(b, edited)], [], STEWARD)
    upgrade(backend)
    assert PROVENANCE not in aspects(backend, replaced)
    store(backend, says("z", edited, c))
    assert sources_of(backend, edited) == {a, b, c}
    for table in (patched, scripted, edited, replaced):
        store(backend, says("x", table, c))
        assert sources_of(backend, table) == {b, c}


def test_provenance_of_the_first_release_is_understood(backend):
    """The digests are those that release 7b24121 stored for these columns."""
    a, b, removed, table = (dataset(f"old.{name}") for name in "abrt")
    paths = {a: "[version=2.0].[type=struct].[type=int].amount", b: "amount", removed: "amount"}
    entries = {it: column_entry([(it, path)], [(table, "total")]) for it, path in paths.items()}
    claims = [
        {"aspect": "upstreamLineage", "pipeline": name, "edges": [digest, f"upstreams {source}"]}
        for name, source, digest in (("x", a, "12cf750361c6056a"), ("y", b, "1aeb934400571bcc"))
    ]
    edit = {"upstream": removed, "downstream": table, "action": "REMOVED", "actor": STEWARD.actor, "time": 1}
    value = upstreams(a, b) | {"fineGrainedLineages": list(entries.values())}
    store(
        backend,
        (table, "upstreamLineage", value, ChangeType.UPSERT, {"properties": {"appSource": "ui"}}),
        (table, PROVENANCE, {"claims": claims, "edits": [edit]}),
    )

    def columns():
        return aspects(backend, table)["upstreamLineage"].value()["fineGrainedLineages"]

    upgrade(backend)
    assert columns() == [entries[a], entries[b]]
    store(backend, says("y", table))
    assert (sources_of(backend, table), columns()) == ({a}, [entries[a]])
    store(backend, says("x", table))
    assert columns() == []
