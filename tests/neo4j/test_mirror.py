"""What the role writes as it follows the change log. No fill runs here."""

from contextlib import contextmanager

import pytest

from streams.model.pipeline.records import ChangeType
from streams.model.urns.urn import column_urn
from streams.neo4j import writes
from streams.projections.neo4j.layout import can_be_node
from streams.service.indexing.neo4j import fill, role
from streams.service.indexing.neo4j import mirror as mirroring
from streams.service.indexing.neo4j.verify import verify_mirror
from tests.support.aspects import owners, typed
from tests.support.lineage import column_entry, column_lineage, erase, job, job_io, store, tables
from tests.support.neo4j import cypher, downstream_of, edges_at, mirror, node, notes_of
from tests.support.samples import unique, upstreams
from tests.support.stack import drain, next_fetch, relay_all

PRESENT = {"removed": False}


def twin(backend, start, end):
    statement = "MATCH ({urn: $a})-[r]->({urn: $b}) WHERE type(r) STARTS WITH 'r_' RETURN properties(r)"
    [(properties,)] = cypher(backend, statement, a=start, b=end)
    return properties


def asserters(backend, source):
    statement = "MATCH ({urn: $urn})-[r:DownstreamOf]->() RETURN r.streamsAssertedBy"
    return [it for (it,) in cypher(backend, statement, urn=source)]


def test_labels_names_and_the_direction_of_twins_are_datahubs(backend):
    (read, written), task, ann = tables("ab"), job("load"), unique("ann")
    mirror(backend, (task, "dataJobInputOutput", job_io([read], [written])), (read, "ownership", owners(ann)))
    user = f"urn:li:corpuser:{ann}"
    statement = """
        MATCH (a)-[r]->(b) WHERE a.urn IN $urns AND b.urn IN $urns
        RETURN labels(a), type(r), labels(b), r.startUrn, r.endUrn, r.streamsLineage ORDER BY type(r)
    """
    assert cypher(backend, statement, urns=[read, written, task, user]) == [
        (["dataJob"], "Consumes", ["dataset"], None, None, None),
        (["dataset"], "OwnedBy", ["corpuser"], None, None, None),
        (["dataJob"], "Produces", ["dataset"], None, None, None),
        (["dataset"], "r_Consumes", ["dataJob"], read, task, True),
        (["dataset"], "r_OwnedBy", ["corpuser"], read, user, False),
        (["dataJob"], "r_Produces", ["dataset"], task, written, True),
    ]


def test_a_twin_follows_its_edges_properties_and_keeps_its_creation(backend):
    a, b = tables("ab")

    def send(time, **properties):
        stamps = {
            name: {"time": time, "actor": f"urn:li:corpuser:{name}"} for name in ("created", "auditStamp")
        }
        edge = {"dataset": a, "type": "VIEW", "properties": properties, **stamps}
        mirror(backend, (b, "upstreamLineage", {"upstreams": [edge]}))

    send(100, team="x", dropped="y")
    send(200, team="z", startUrn="forged", streamsReversed="no", **{"": "nameless", "a`b c": "odd"})
    assert twin(backend, a, b) == {
        "startUrn": a,
        "endUrn": b,
        "createdOn": 100,
        "createdActor": "urn:li:corpuser:created",
        "updatedOn": 200,
        "updatedActor": "urn:li:corpuser:auditStamp",
        "team": "z",
        "a`b c": "odd",
        "streamsReversed": True,
        "streamsLineage": True,
    }


def test_an_edge_without_stamps_takes_those_of_its_change(backend):
    a, b = tables("ab")
    mirror(backend, (b, "upstreamLineage", upstreams(a)))
    stored = backend.storage.read(lambda work: work.entities.read([b]))[b].aspects["upstreamLineage"]
    found = twin(backend, a, b)
    assert (found["createdOn"], found["updatedOn"]) == (stored.changed_at, stored.changed_at)
    assert found["createdActor"] == found["updatedActor"] == stored.actor


def test_a_column_is_a_node_under_its_urn_as_sent(backend):
    a, b = tables("ab")
    mirror(backend, (b, "upstreamLineage", column_lineage(column_entry([(a, typed("int"))], [(b, "sum")]))))
    read, written = column_urn(a, typed("int")), column_urn(b, "sum")
    assert edges_at(backend, written) == downstream_of((written, read))
    statement = "MATCH (n:schemaField {urn: $urn}) RETURN n.streamsParent, n.streamsColumn"
    assert cypher(backend, statement, urn=read) == [(a, "amount")]


def test_a_dropped_edge_goes_with_the_node_that_was_only_mentioned(backend):
    a, b, c = tables("abc")
    mirror(backend, (c, "upstreamLineage", upstreams(a, b, c)))
    assert edges_at(backend, c) == downstream_of((c, a), (c, b), (c, c))
    mirror(backend, (c, "upstreamLineage", upstreams(b)))
    assert edges_at(backend, c) == downstream_of((c, b))
    assert node(backend, a) is None
    mirror(backend, (c, "upstreamLineage", None, ChangeType.DELETE))
    assert (edges_at(backend, c), node(backend, c)["streamsState"]) == ([], "active")


def test_a_soft_delete_marks_the_node_and_leaves_its_edges(backend):
    a, b = tables("ab")
    mirror(backend, (b, "upstreamLineage", upstreams(a)), (b, "status", {"removed": True}))
    assert (node(backend, b)["streamsState"], node(backend, a).get("streamsState")) == ("removed", None)
    assert edges_at(backend, b) == downstream_of((b, a))
    mirror(backend, (b, "status", PRESENT))
    assert node(backend, b)["streamsState"] == "active"


def test_a_hard_delete_hides_others_edges_until_the_entity_is_back(backend):
    a, b, c = tables("abc")
    columns = column_lineage(column_entry([(a, "x")], [(b, "x")]))
    ends = column_urn(b, "x"), column_urn(a, "x")
    mirror(
        backend, (a, "status", PRESENT), (b, "upstreamLineage", columns), (c, "upstreamLineage", upstreams(a))
    )
    mirror(backend, erase(a))
    assert edges_at(backend, a, b, c, *ends) == []
    assert (node(backend, a), node(backend, ends[1])) == (None, None)
    mirror(backend, (c, "status", PRESENT))
    assert edges_at(backend, c) == []
    mirror(backend, (a, "status", PRESENT))
    assert edges_at(backend, c, ends[0]) == downstream_of((c, a), ends)
    assert notes_of(backend, b) == notes_of(backend, c) == []


def test_an_edge_stays_while_any_entity_asserts_it(backend):
    (a, b), first, second = tables("ab"), job("first"), job("second")
    entry, ends = column_entry([(a, "x")], [(b, "x")]), (column_urn(b, "x"), column_urn(a, "x"))
    of_a_job = job_io([], [], fineGrainedLineages=[entry])
    mirror(backend, (b, "upstreamLineage", column_lineage(entry)), (first, "dataJobInputOutput", of_a_job))
    mirror(backend, (second, "dataJobInputOutput", of_a_job))
    assert asserters(backend, ends[0]) == [sorted([b, first, second])]
    mirror(backend, erase(first), (b, "upstreamLineage", upstreams()))
    assert (asserters(backend, ends[0]), edges_at(backend, ends[0])) == ([[second]], downstream_of(ends))
    mirror(backend, (second, "dataJobInputOutput", job_io([], [])))
    assert edges_at(backend, ends[0]) == notes_of(backend, first) == notes_of(backend, second) == []


def test_an_edge_keeps_its_sources_stamps_while_another_entity_comes_and_goes(backend):
    a, b, c = tables("abc")
    entry = column_entry([], []) | {"upstreams": [a], "downstreams": [c]}
    mirror(backend, (c, "upstreamLineage", upstreams(a)))
    stamped = twin(backend, a, c)
    for value, expected in ((column_lineage(entry), [b, c]), (upstreams(), [c])):
        mirror(backend, (b, "upstreamLineage", value))
        assert (asserters(backend, c), twin(backend, a, c)) == ([expected], stamped)


def test_a_replay_or_a_late_worker_brings_nothing_back(backend):
    a, b, c = tables("abc")
    store(backend, (b, "upstreamLineage", upstreams(a)), (c, "upstreamLineage", upstreams(a)))
    relay_all(backend)
    old = next_fetch(backend, "neo4j")
    role.handle(backend, old)
    mirror(backend, erase(b), (c, "upstreamLineage", upstreams(c)))
    role.handle(backend, old)
    assert (edges_at(backend, a, b, c), node(backend, b)) == (downstream_of((c, c)), None)


def test_a_teams_own_nodes_and_relationships_are_never_deleted(backend):
    a, b, theirs, marked = tables("abcd")
    cypher(backend, "CREATE (:dataset {urn: $urn})", urn=theirs)
    mirror(backend, (a, "status", PRESENT), (b, "upstreamLineage", upstreams(a, theirs, marked)))
    added = """
        MATCH (a:dataset {urn: $a}), (b:dataset {urn: $b}), (marked:dataset {urn: $marked})
        CREATE (b)-[:DownstreamOf]->(a), (a)-[:r_DownstreamOf]->(b) SET marked.rank = 1
    """
    cypher(backend, added, a=a, b=b, marked=marked)
    mirror(backend, erase(a), erase(b))
    assert list(verify_mirror(backend, repair=True, urns=[a, b, theirs, marked])) == []
    assert edges_at(backend, a, b) == downstream_of((b, a))
    assert (node(backend, theirs), node(backend, marked)["rank"]) == ({"urn": theirs}, 1)
    assert "streamsState" not in node(backend, b)


def test_a_mention_too_long_for_an_index_is_left_out(backend):
    (a,), ann = tables("a"), unique("ann")
    mirror(backend, (a, "ownership", owners(ann, "é" * 4100, "x" * 7900)))
    owned = [len(it[2]) for it in edges_at(backend, a) if it[1] == "OwnedBy"]
    assert owned == [len(f"urn:li:corpuser:{ann}"), len("urn:li:corpuser:") + 7900]


@pytest.mark.parametrize("parent", ["sales", "urn:li:StreamsMirror:x", "a:b::c"])
def test_a_column_whose_parent_is_no_entity_has_its_edges(backend, parent):
    (a, b), name = tables("ab"), unique("total")
    column, entry = column_urn(parent, name), column_entry([(a, "x")], [(parent, name)])
    mirror(backend, (b, "upstreamLineage", upstreams(a) | {"fineGrainedLineages": [entry]}))
    assert edges_at(backend, column) == downstream_of((column, column_urn(a, "x")))
    mirror(backend, erase(b))
    assert node(backend, column) is None


def test_no_mention_takes_a_label_of_the_roles_own():
    assert [can_be_node(f"urn:li:{it}:x") for it in ("tag", "StreamsMirror", "")] == [True, False, False]


@contextmanager
def steps_of(monkeypatch, edges):
    """Gives the number of relationships that each transaction creates or deletes."""
    sizes, write = [], writes.write

    def counting(run, changes):
        sizes.append(2 * len(changes.new_edges) + len(changes.old_relationships))
        write(run, changes)

    with monkeypatch.context() as patch:
        patch.setattr(mirroring, "EDGES_A_STEP", edges)
        patch.setattr(writes, "write", counting)
        yield sizes


def test_many_edges_take_bounded_transactions(backend, monkeypatch):
    (a, b), task = tables("ab"), job("wide")
    # UTF-16 and code points put the last two in different orders.
    names = ["a", "b", "c", "d", "\uff21", "\U0001f600"]
    read, written = [(a, it) for it in names], [(b, it) for it in names]
    pairs = [(column_urn(*down), column_urn(*up)) for down in written for up in read]
    sources = [column_urn(*it) for it in written]

    def lineage(count):
        return (
            task,
            "dataJobInputOutput",
            job_io([], [], fineGrainedLineages=[column_entry(read[:count], written)]),
        )

    with steps_of(monkeypatch, 7) as sizes:
        mirror(backend, (a, "status", PRESENT), lineage(6))
        assert edges_at(backend, *sources) == downstream_of(*pairs)
        mirror(backend, erase(a))
        assert edges_at(backend, *sources) == []
        mirror(backend, (a, "status", PRESENT), lineage(1))
        assert edges_at(backend, *sources) == downstream_of(*pairs[::6])
        mirror(backend, lineage(6))
        mirror(backend, erase(task))
    assert edges_at(backend, *sources) == notes_of(backend, task) == []
    assert 0 < max(sizes) <= 4 * 7 < 2 * len(pairs)  # a step may both create and delete its share


def test_a_crash_between_two_transactions_is_made_good_by_the_replay(backend, monkeypatch):
    *read, b = tables("abcdefg")
    store(backend, (b, "upstreamLineage", upstreams(*read)))
    with steps_of(monkeypatch, 2):
        next(mirroring.steps(backend, [b]))
        assert edges_at(backend, b) == downstream_of((b, read[0]), (b, read[1]))
        mirror(backend, (b, "upstreamLineage", upstreams(*read[1:])))
    assert edges_at(backend, b) == downstream_of(*((b, it) for it in read[1:]))


DAMAGE = {
    "missing": "MATCH ({urn: $b})-[r:DownstreamOf]->() DELETE r",
    "stale": "MATCH ({urn: $b})<-[r:r_DownstreamOf]-() SET r.updatedOn = 5",
    "orphaned": "MATCH (b {urn: $b}) CREATE (b)-[:Made {streamsAssertedBy: [$b]}]->(b)",
    "stale twin": "MATCH ({urn: $b})<-[r:r_DownstreamOf]-() DELETE r",
    "stale copy": "MATCH (b {urn: $b})-[r]->(a) CREATE (b)-[c:DownstreamOf]->(a) SET c = properties(r)",
    "stale state": "MATCH (b {urn: $b}) SET b.streamsState = 'removed'",
    "missing node": "MATCH (b {urn: $b}) DETACH DELETE b",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_verify_finds_damage_and_repairs_it(backend, damage):
    a, b = tables("ab")
    mirror(backend, (b, "upstreamLineage", upstreams(a)))
    before = edges_at(backend, b), twin(backend, a, b), node(backend, b)
    cypher(backend, DAMAGE[damage], a=a, b=b)
    for repair in (False, True):
        [drift] = verify_mirror(backend, repair=repair, urns=[b])
        assert (drift.index, drift.kind, drift.urn, drift.repaired) == ("neo4j", damage.split()[0], b, repair)
    assert (edges_at(backend, b), twin(backend, a, b), node(backend, b)) == before


def test_the_whole_check_finds_only_an_entity_that_the_store_never_had(backend):
    a, (b,) = f"urn:li:tag:{unique()}", tables("b")
    drain(backend, "neo4j")
    assert fill.why_unfilled(backend) is None
    stray = """
        CREATE (:dataset {urn: $b, streamsState: 'active'})-[:X {streamsAssertedBy: [$b]}]->(:tag {urn: $a})
    """
    cypher(backend, stray, a=a, b=b)
    assert list(verify_mirror(backend, like=a)) == []
    assert [(it.kind, it.urn) for it in verify_mirror(backend, repair=True)] == [("orphaned", b)]
    assert (edges_at(backend, b), node(backend, b)) == ([], {"urn": b})


def test_every_label_that_the_role_writes_has_its_constraint(backend):
    mirror(backend, (job("x"), "dataJobInputOutput", job_io(tables("a"), [])))
    shown = "SHOW UNIQUE CONSTRAINTS YIELD * WHERE properties = ['urn'] RETURN labelsOrTypes[0]"
    labels = set(cypher(backend, "MATCH (n) WHERE n.streamsCreated RETURN DISTINCT labels(n)[0]"))
    assert {("dataJob",), ("dataset",)} <= labels <= set(cypher(backend, shown))


def test_what_was_read_ahead_is_not_written_once_the_entity_has_changed(backend):
    a, b = tables("ab")
    store(backend, (b, "upstreamLineage", upstreams(a)))
    relay_all(backend)
    fetch = next_fetch(backend, "neo4j")
    ahead = role.read(backend, fetch.records())
    mirror(backend, erase(b))
    role.handle(backend, fetch, ahead)
    assert (edges_at(backend, a), node(backend, b)) == ([], None)
