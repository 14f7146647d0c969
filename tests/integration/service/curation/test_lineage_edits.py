import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from streams.cli.main import build_app
from streams.errors import Forbidden, NotFound, Refusal
from streams.model.pipeline.records import ChangeType, Origin, Status, propose
from streams.model.queries.lineage import Link
from streams.service.backend import Backend
from streams.service.curation.lineage_edits import edit_lineage
from streams.service.lineage.neighbours import neighbours
from streams.service.read.entities import get_entities
from tests.support.aspects import owners
from tests.support.lineage import (
    UP,
    column_entry,
    column_lineage,
    degrees,
    index,
    job,
    job_io,
    moment,
    store,
    tables,
)
from tests.support.samples import unique, upstreams
from tests.support.stack import Stack, drain

STEWARD = Origin("urn:li:corpuser:steward", synchronous=True)
INFO = {"title": "t", "description": "", "lastModified": {}}


@pytest.fixture(scope="module")
def replacing(backend):
    with closing(Backend(backend.settings.model_copy(update={"pipeline_lineage": "replace"}))) as replacing:
        yield replacing


def existing(backend, *urns):
    store(backend, *[(urn, "status", {"removed": False}) for urn in urns])
    return urns


def aspects(backend, urn):
    return get_entities(backend, [urn])[urn].values()


def upstream_of(backend, urn):
    drain(backend, "graph")
    return set(degrees(backend, urn, UP))


def from_pipeline(name, urn, value, aspect="upstreamLineage", change_type=ChangeType.UPSERT):
    return propose(urn, aspect, value, change_type, {"pipelineName": name})


def test_a_manual_edge_says_who_and_when_and_survives_ingestion(backend):
    a, b, c, d = existing(backend, *tables("abcd"))
    store(backend, (c, "upstreamLineage", upstreams(a)))
    assert "lineageProvenance" not in aspects(backend, c)
    before = moment(backend)
    assert edit_lineage(backend, [Link(b, c), Link(a, c)], [], STEWARD) == 1
    store(backend, (c, "upstreamLineage", upstreams(d)))
    assert upstream_of(backend, c) == {b, d}
    manual, ingested = (each.relationship for each in neighbours(backend, [c], UP)[c].neighbours)
    assert (manual.is_manual, manual.created_actor, ingested.is_manual) == (True, STEWARD.actor, False)
    assert manual.created_on >= before
    assert degrees(backend, c, UP, start=1, end=2) == {b: 1}
    assert store(backend, (c, "upstreamLineage", upstreams(d)))[0].status is Status.UNCHANGED


def test_an_edit_shows_at_once_unless_earlier_changes_are_unread(backend):
    a, b, c, d = existing(backend, *tables("abcd"))
    edit_lineage(backend, [Link(a, d)], [], STEWARD)
    assert degrees(backend, d, UP) == {a: 1}
    store(backend, (d, "upstreamLineage", upstreams(b)))
    between = moment(backend)
    edit_lineage(backend, [Link(c, d)], [], STEWARD)
    assert upstream_of(backend, d) == {a, b, c}
    assert degrees(backend, d, UP, as_of=between) == {a: 1, b: 1}


def test_a_setting_lets_ingestion_overwrite_edits(backend):
    a, b, c = existing(backend, *tables("abc"))
    edit_lineage(backend, [Link(b, c)], [], STEWARD)
    with closing(Backend(backend.settings.model_copy(update={"manual_lineage": "overwrite"}))) as overwriting:
        store(overwriting, (c, "upstreamLineage", upstreams(a)))
    store(backend, (c, "upstreamLineage", upstreams(a)))
    assert upstream_of(backend, c) == {a}


def test_every_kind_of_edge_can_be_added_and_removed(backend):
    a, b, first, second = existing(backend, *tables("ab"), job("first"), job("second"))
    chart, inner, board = (f"urn:li:{kind}:(looker,{unique()})" for kind in ("chart", "chart", "dashboard"))
    ingestion = [(chart, "chartInfo", INFO), (inner, "chartInfo", INFO), (board, "dashboardInfo", INFO)]
    store(backend, *ingestion)
    pairs = [(a, first), (first, second), (second, b), (b, inner), (inner, chart), (chart, board), (a, board)]
    links = [Link(*pair) for pair in pairs]
    assert edit_lineage(backend, links, [], STEWARD) == len(links)
    store(backend, *ingestion, (first, "dataJobInputOutput", job_io([], [])))
    assert upstream_of(backend, board) == {a, first, second, b, inner, chart}
    assert "upstreamLineage" not in aspects(backend, b)
    assert edit_lineage(backend, links[:1], links, STEWARD) == len(links)
    assert [upstream_of(backend, board), *(degrees(backend, link.upstream) for link in links)] == [
        set(),
        *[{}] * 7,
    ]


def test_a_refused_edit_changes_nothing(backend):
    a, b, secret, chart = existing(backend, *tables("abs"), f"urn:li:chart:(looker,{unique()})")
    [absent] = tables("x")

    def authorize(urn):
        if urn == secret:
            raise Forbidden(urn)

    for add, remove, error, reason in [
        ([Link(absent, b)], [], NotFound, "does not exist"),
        ([Link(chart, b)], [], Refusal, "from a chart to a dataset"),
        ([Link(a, chart)], [], Refusal, "has no chartInfo"),
        ([Link("orders", b)], [], Refusal, "not a valid URN"),
        ([Link(secret, b)], [], Forbidden, "s,PROD"),
        ([], [Link(a, secret)], Forbidden, "s,PROD"),
    ]:
        with pytest.raises(error, match=reason):
            edit_lineage(backend, [Link(a, b), *add], remove, STEWARD, authorize)
    assert not {"upstreamLineage", "lineageProvenance"} & aspects(backend, b).keys()


def test_the_last_pipeline_wins_with_the_setting_replace(backend, replacing):
    a, b, c = tables("abc")
    store(replacing, from_pipeline("x", c, upstreams(a)), from_pipeline("y", c, upstreams(b)))
    assert upstream_of(backend, c) == {b}


def test_the_commands_draw_edit_and_compare_lineage(backend, tmp_path):
    app, env = build_app(), Stack(backend, tmp_path).env

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    a, b, c, ghost = tables("abcg")
    columns = column_lineage(column_entry([(a, "amount")], [(b, "total")], transformOperation="SUM"))
    index(backend, (b, "upstreamLineage", columns | upstreams(a, ghost)), (c, "ownership", owners("finance")))
    existing(backend, a)
    before = moment(backend)
    assert run("lineage", "add", b, c, "--actor", "steward") == "Added.\n"
    drain(backend, "graph")

    assert run("lineage", a).splitlines() == [
        a,
        f"└── {b}",
        f"    └── {c}  (added by urn:li:corpuser:steward)",
    ]
    assert "Cut off" in run("lineage", a, "--depth", 1)
    answer = run("lineage", "--direction", "up", c, "--json")
    assert (answer["total"], [(each["urn"], each["degree"]) for each in answer["results"]]) == (
        3,
        [(b, 1), (a, 2), (ghost, 2)],
    )
    assert answer["results"][1].pop("path") == [c, b, a]
    brief = run("lineage", "--direction", "up", c, "--json", "--no-paths")
    assert (brief["results"][1], brief["edges"]) == (answer["results"][1], answer["edges"])
    assert run("lineage", a, "--as-of", before, "--json")["total"] == 1
    assert run("lineage", a, "--diff", before) == f"+ {b} -> {c}\n"
    assert run("lineage", a, "--diff", before, "--json")["results"][0]["change"] == "added"
    assert 'n0 -->|"SUM"| n1' in run("lineage", a, "--column", "amount", "--format", "mermaid")
    assert "n0 -> n1;" in run("lineage", a, "--format", "dot")
    assert run("impact", a).splitlines()[-1].split() == ["2", c, "urn:li:corpuser:finance"]
    finance = [{"urn": "urn:li:corpuser:finance", "type": "TECHNICAL_OWNER"}]
    assert run("impact", a, "--column", "amount", "--json")["results"] == [
        {"urn": b, "degree": 1, "owners": [], "columns": ["total"], "certainty": "certain"},
        {"urn": c, "degree": 2, "owners": finance, "columns": [], "certainty": "possible"},
    ]
    assert run("impact", a, "--column", "amount").split()[-2:] == ["urn:li:corpuser:finance", "possible"]
    assert ghost in run("lineage", "dangling")
    assert ghost in [each["urn"] for each in run("lineage", "dangling", "--json")["results"]]
    assert run("lineage", "remove", b, c, "--json") == {"changed": 1}
    with pytest.raises(NotFound):
        run("lineage", *tables("n"))
