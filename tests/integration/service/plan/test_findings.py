"""What a plan reports as broken, and what it takes as mended."""

import msgspec
import pytest

from streams.errors import BadRequest
from streams.model.pipeline.records import ChangeType, propose
from streams.model.privileges import ANYONE, Caller, Privilege
from streams.model.queries.plan import SentFile
from streams.model.urns.urn import column_urn
from streams.projections.plan import findings
from streams.service.auth.guarded_services import GuardedServices
from tests.support.aspects import column, owners
from tests.support.aspects import schema as schema_of
from tests.support.lineage import column_entry, erase, index, job, job_io, tables
from tests.support.plans import broken, planned
from tests.support.samples import STAMP, copies, dataset, unique, upstreams

DROPPED, RETYPED, REMOVED, CUT = "column-dropped", "column-retyped", "entity-removed", "edge-removed"
GONE = {"removed": True}


def columns(table, *names, **types):
    return table, "schemaMetadata", schema_of(*map(column, names), *(column(*it) for it in types.items()))


def reads(table, source, edge=upstreams, **pairs):
    """Each keyword is a column of the table, with the source's column that it reads."""
    entries = [column_entry([(source, old)], [(table, new)]) for new, old in pairs.items()]
    return table, "upstreamLineage", edge(source) | {"fineGrainedLineages": entries}


def dashboard(table):
    urn = f"urn:li:dashboard:(looker,{unique()})"
    stamps = {"created": STAMP, "lastModified": STAMP}
    info = {"title": "Sales", "description": "", "lastModified": stamps, "datasets": [table]}
    return urn, (urn, "dashboardInfo", info)


@pytest.fixture
def chain(backend):
    """a.x -> b.x -> c.x; d reads only a.id; e reads a, and nobody says which columns."""
    a, b, c, d, e = urns = tables("abcde")
    index(
        backend,
        *(columns(it, "id", "x") for it in (a, b, c)),
        reads(b, a, id="id", x="x"),
        reads(c, b, id="id", x="x"),
        reads(d, a, id="id"),
        reads(e, a),
        (c, "ownership", owners("ada")),
    )
    return urns


def test_a_dropped_column_breaks_its_readers_certainly_or_possibly(backend, chain):
    a, b, c, _, e = chain
    plan = planned(backend, columns(a, "id"), (b, "ownership", owners("bo")))

    assert broken(plan) == {(DROPPED, a, "x"): {b: "certain", c: "certain", e: "possible"}}
    assert [(it.columns, [owner.name for owner in it.asset.owners]) for it in plan.findings[0].affected] == [
        (["x"], ["bo"]),
        (["x"], ["ada"]),
        ([], []),
    ]
    assert (plan.breaking, plan.partial) == (True, False)


def test_a_wider_type_or_a_new_letter_case_breaks_only_possibly(backend, chain):
    a, b, c, _, e = chain
    possibly = dict.fromkeys((b, c, e), "possible")

    assert broken(planned(backend, columns(a, "id", x="BIGINT"))) == {(RETYPED, a, "x"): possibly}
    assert broken(planned(backend, columns(a, "id", "X"))) == {(DROPPED, a, "x"): possibly}
    assert broken(planned(backend, columns(a, "id", X="TEXT")))[DROPPED, a, "x"][b] == "certain"
    assert broken(planned(backend, columns(a, "id", x="integer"))) == {}


def test_the_empty_list_of_a_failed_recipe_does_not_pass(backend):
    with pytest.raises(BadRequest, match="no record to plan"):
        GuardedServices(backend, ANYONE).plan([SentFile("dbt.json", b"[\n]")])


def test_a_reader_that_follows_a_rename_is_mended(backend, chain):
    a, b, _, _, e = chain
    plan = planned(backend, columns(a, "id", "y"), reads(b, a, id="id", x="y"), reads(e, a, z="y"))

    assert (broken(plan), plan.breaking) == ({(DROPPED, a, "x"): {}}, False)
    assert (plan.edges_added, plan.edges_removed) == (2, 1)


def test_a_reader_that_drops_the_column_too_passes_the_break_on(backend, chain):
    a, b, c, _, e = chain
    expected = {(DROPPED, a, "x"): {e: "possible"}, (DROPPED, b, "x"): {c: "certain"}}

    assert broken(planned(backend, columns(a, "id"), columns(b, "id"), reads(b, a, id="id"))) == expected
    assert broken(planned(backend, columns(a, "id"), columns(b, "id"))) == expected


def test_a_reader_that_only_loses_its_edge_is_not_mended(backend, chain):
    a, b, c, _, e = chain
    plan = planned(backend, columns(a, "id"), reads(b, a, id="id"))

    assert broken(plan) == {(DROPPED, a, "x"): dict.fromkeys((b, c, e), "possible")}


def test_a_reader_that_gives_up_its_only_column_is_mended(backend, chain):
    a, _, _, d, _ = chain
    assert d in broken(planned(backend, columns(a, "x")))[DROPPED, a, "id"]
    assert d not in broken(planned(backend, columns(a, "x"), reads(d, a)))[DROPPED, a, "id"]


def test_a_reader_that_leaves_the_table_with_its_dropped_column_is_mended(backend, chain):
    a, b, c, d, e = chain
    plan = planned(backend, columns(a, "x"), (d, "upstreamLineage", upstreams()))
    assert broken(plan) == {(DROPPED, a, "id"): {b: "certain", c: "certain", e: "possible"}}

    # It keeps two columns that now have no source.
    plan = planned(backend, columns(b, "y"), (c, "upstreamLineage", upstreams()))
    assert broken(plan) == {(DROPPED, b, name): {c: "possible"} for name in ("id", "x")}


def test_a_jobs_column_edges_go_with_its_output(backend):
    (a, b), task = tables("ab"), job("copy")
    entries = [column_entry([(a, "x")], [(b, "x")])]
    index(backend, (task, "dataJobInputOutput", job_io([a], [b], fineGrainedLineages=entries)))
    [found] = planned(backend, (task, "dataJobInputOutput", job_io([a], []))).findings

    assert (found.kind, found.upstream.urn, [it.asset.urn for it in found.affected]) == (CUT, task, [b])


def test_a_removed_tag_is_only_a_change(backend):
    index(backend, (tag := f"urn:li:tag:{unique()}", "status", {"removed": False}))
    plan = planned(backend, (tag, "status", GONE))
    assert ([it.kind for it in plan.changes], plan.findings) == (["soft-deleted"], [])


def test_a_new_reader_of_a_dropped_column_breaks(backend, chain):
    a, (new,) = chain[0], tables("n")
    assert broken(planned(backend, reads(new, a, x="x"), columns(a, "id")))[DROPPED, a, "x"][new] == "certain"


def test_a_retyped_column_breaks_those_that_keep_the_old_type(backend, chain):
    a, b, c, _, e = chain
    plan = planned(backend, columns(a, "id", x="TEXT"), columns(b, "id", x="TEXT"))

    assert broken(plan) == {(RETYPED, a, "x"): {e: "possible"}, (RETYPED, b, "x"): {c: "certain"}}
    assert [(it.asset.urn, it.previous_type, it.type) for it in plan.findings] == [
        (b, "INT", "TEXT"),
        (a, "INT", "TEXT"),
    ]


@pytest.mark.parametrize("removal", [lambda urn: (urn, "status", GONE), erase], ids=["soft", "hard"])
def test_a_removed_table_breaks_those_that_neither_move_nor_go(backend, chain, removal):
    a, b, c, d, e = chain
    (new,) = tables("n")
    assert broken(planned(backend, removal(a))) == {(REMOVED, a): dict.fromkeys((b, c, d, e), "certain")}

    plan = planned(backend, removal(a), reads(b, new, id="id", x="x"), removal(d))
    assert broken(plan) == {(REMOVED, a): {e: "certain"}, (REMOVED, d): {}}


def test_a_table_that_is_removed_and_sent_again_breaks_nothing(backend, chain):
    a = chain[0]
    assert planned(backend, (a, "status", GONE), (a, "status", {"removed": False})).findings == []
    assert planned(backend, erase(a), columns(a, "id", "x")).changes == []
    assert list(broken(planned(backend, erase(a), columns(a, "id")))) == [(DROPPED, a, "x")]


def test_a_deleted_reader_breaks_only_if_it_is_restored(backend, chain):
    a, _, _, _, e = chain
    index(backend, (e, "status", GONE))

    assert e not in broken(planned(backend, columns(a, "id")))[DROPPED, a, "x"]
    assert e in broken(planned(backend, columns(a, "id"), (e, "status", {"removed": False})))[DROPPED, a, "x"]


def test_a_removed_edge_breaks_unless_another_takes_its_place(backend, chain):
    a, b, c, *_ = chain
    (new,) = tables("n")
    maybe = dict.fromkeys((b, c), "possible")
    plan = planned(backend, (b, "upstreamLineage", upstreams()))

    assert (broken(plan), plan.findings[0].upstream.urn) == ({(CUT, b): maybe}, a)
    assert broken(planned(backend, reads(b, a, id="id"))) == {(CUT, b, "x"): maybe}
    assert broken(planned(backend, reads(b, new, id="id", x="x"))) == {(CUT, b): {}}


def test_an_edge_that_another_pipeline_asserts_is_not_removed(backend):
    a, b = tables("ab")

    def by(pipeline, *sources):
        return propose(b, "upstreamLineage", upstreams(*sources), system_metadata={"pipelineName": pipeline})

    index(backend, by("one", a), by("two", a))
    assert planned(backend, by("one")).findings == []
    assert broken(planned(backend, by("one"), by("two"))) == {(CUT, b): {b: "possible"}}


def test_a_removed_job_breaks_its_outputs_unless_another_takes_over(backend):
    (a, b), old, new = tables("ab"), job("old"), job("new")
    index(backend, (old, "dataJobInputOutput", job_io([a], [b])))

    assert broken(planned(backend, (old, "status", GONE))) == {(REMOVED, old): {b: "certain"}}
    assert not planned(backend, (old, "status", GONE), (new, "dataJobInputOutput", job_io([a], [b]))).breaking


def test_a_dbt_node_and_its_table_are_one(backend):
    (model, table), (next_model, next_table) = (
        (dataset(name, "dbt"), dataset(name, "snowflake")) for name in (unique(), unique())
    )
    board, shown = dashboard(next_table)
    index(
        backend,
        columns(model, "x"),
        columns(table, "X"),
        reads(table, model, copies, X="x"),
        reads(next_model, table, x="X"),
        reads(next_table, next_model, copies, x="x"),
        (next_model, "ownership", owners("ada")),
        (next_table, "ownership", owners("bo")),
        shown,
    )
    rename = columns(model, "y"), reads(table, model, copies, Y="y")

    for plan in (planned(backend, *rename), planned(backend, *rename, columns(table, "Y"))):
        [found] = plan.findings
        assert (found.asset.urn, found.asset.siblings) == (model, [table])
        assert [
            (it.asset.urn, it.asset.siblings, it.certainty, [owner.name for owner in it.asset.owners])
            for it in found.affected
        ] == [(next_model, [next_table], "certain", ["ada", "bo"]), (board, [], "possible", [])]
    both = planned(backend, (model, "status", GONE), erase(table))
    assert broken(both) == {(REMOVED, model): {next_model: "certain", board: "certain"}}


def test_a_patch_that_removes_a_column_sees_the_records_before_it(backend, chain):
    b, c = chain[1:3]
    patch = [{"op": "remove", "path": "/fineGrainedLineages"}]
    plan = planned(
        backend, columns(b, "id"), columns(b, "id", "x"), (c, "upstreamLineage", patch, ChangeType.PATCH)
    )

    assert (plan.refused, broken(plan)) == ([], {(CUT, c, "id", "x"): {c: "possible"}})


def test_a_long_list_is_cut_and_still_counted(backend, chain, monkeypatch):
    monkeypatch.setattr(findings, "_LISTED", 0)
    [found] = planned(backend, erase(chain[0])).findings
    assert (len(found.affected), found.total, found.cut_off) == (3, 4, False)

    monkeypatch.setattr(findings, "_NODES", 1)
    monkeypatch.setattr(findings, "_FEW_NODES", 2)
    [found] = planned(backend, erase(chain[0])).findings
    assert (found.total, found.cut_off, found.is_breaking) == (2, True, True)


def test_a_limited_token_learns_nothing_of_other_entities(backend):
    a, b, c = tables("abc")
    secret, twin = dataset(unique("secret")), dataset(unique("secret"), "dbt")
    team = Caller("urn:li:corpuser:team", {Privilege.READ: (a, b, c)})
    index(
        backend,
        columns(a, "x"),
        columns(secret, "x"),
        reads(secret, a, x="x"),
        reads(c, secret, x="x"),
        (
            b,
            "upstreamLineage",
            copies(twin) | {"fineGrainedLineages": [column_entry([(a, "x")], [(b, "x")])]},
        ),
        (twin, "ownership", owners("secret")),
        (column_urn(secret, "x"), "status", {"removed": False}),
    )
    changes = (
        columns(a, "y"),
        (secret, "status", {}, ChangeType.CREATE_ENTITY),
        (b, "subTypes", {"typeNames": []}),
    )
    whole, limited = planned(backend, *changes), planned(backend, *changes, caller=team)

    assert (set(broken(whole)[DROPPED, a, "x"]), whole.refusals) == ({secret, twin, c}, 1)
    assert (broken(limited), limited.refusals) == ({(DROPPED, a, "x"): {b: "certain"}}, 0)
    assert (limited.partial, limited.skipped) == (True, 1)
    for plan in (limited, planned(backend, erase(b), reads(c, a), caller=team)):
        assert b"secret" not in msgspec.json.encode(plan)
