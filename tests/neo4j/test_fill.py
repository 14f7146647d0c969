"""The role fills Neo4j from the store whenever the change log is not enough."""

import pytest

from streams.service.admin.setup import set_up
from streams.service.indexing.neo4j import fill, role
from streams.service.indexing.neo4j import mirror as mirroring
from streams.service.indexing.verify import verify
from streams.service.journal.roll_forward import roll_forward
from streams.service.pipeline.progress import WaitTimedOut, wait_until_idle
from tests.support.lineage import erase, store, tables
from tests.support.neo4j import (
    cypher,
    downstream_of,
    edges_at,
    empty_neo4j,
    fill_all,
    mirror,
    node,
    start_role,
)
from tests.support.operations import restarted
from tests.support.restores import back_up, restored
from tests.support.samples import upstreams
from tests.support.stack import drain, namespace, next_fetch


def test_a_role_that_is_turned_on_later_fills_in_steps_that_another_process_goes_on_with(
    services, server, monkeypatch
):
    monkeypatch.setattr(fill, "PAGE", 100)
    first, *others = tables(f"{it:03}" for it in range(150))
    with namespace(services) as without:
        store(without, *((it, "upstreamLineage", upstreams(first)) for it in others))
        with restarted(without, **server.client_settings) as backend:
            empty_neo4j(backend)
            start_role(backend)
            assert next_fetch(backend, "neo4j").spans == []
            while not edges_at(backend, first):
                assert fill.fill_once(backend)
            assert len(edges_at(backend, first)) <= 2 * 100
            with pytest.raises(WaitTimedOut, match="to fill Neo4j"):
                wait_until_idle(backend, 0, ["neo4j"])
            # Were the fill to begin again, it would put this back.
            cypher(backend, "MATCH (n {urn: $urn}) DETACH DELETE n", urn=others[0])
        with restarted(without, **server.client_settings) as backend:
            fill_all(backend)
            wait_until_idle(backend, 60, ["neo4j"])
            assert edges_at(backend, first) == downstream_of(*((it, first) for it in others[1:]))


def test_an_emptied_neo4j_is_filled_again(new_backend):
    backend, (a, b, c) = new_backend(), tables("abc")
    mirror(backend, (b, "upstreamLineage", upstreams(a)))
    empty_neo4j(backend)
    mirror(backend, (c, "upstreamLineage", upstreams(b)))
    drain(backend, "search", "graph")
    assert [(it.index, it.detail, it.repaired) for it in verify(backend)] == [
        ("neo4j", "it is new, or has been emptied", False)
    ]
    assert [it.repaired for it in verify(backend, repair=True)] == [True]
    assert (edges_at(backend, b), list(verify(backend))) == (downstream_of((b, a), (c, b)), [])


def test_a_neo4j_that_went_back_in_time_or_missed_records_is_filled_again(new_backend):
    backend, (a, b, c) = new_backend(partitions=1), tables("abc")
    [(earlier,)] = cypher(backend, "MATCH (n:StreamsMirror) RETURN properties(n)")
    mirror(backend, (b, "upstreamLineage", upstreams(a)))
    cypher(
        backend,
        "MATCH (n:StreamsMirror), (b {urn: $b}) SET n = $earlier DETACH DELETE b",
        earlier=earlier,
        b=b,
    )
    mirror(backend, (c, "upstreamLineage", upstreams(a)))
    assert fill.why_unfilled(backend) == "it has lost changes"
    fill_all(backend)
    assert edges_at(backend, a) == downstream_of((b, a), (c, a))

    store(backend, erase(b))
    role.recover(backend)
    fill_all(backend)
    assert edges_at(backend, a) == downstream_of((c, a))


def test_a_restored_store_takes_back_what_only_neo4j_had_seen(new_backend, tmp_path):
    backend, (a, b, c) = new_backend(), tables("abc")
    mirror(backend, (b, "upstreamLineage", upstreams(a)))
    backup = back_up(backend, tmp_path / "dump")
    store(backend, erase(b), (c, "upstreamLineage", upstreams(a)))  # and never relayed
    role.recover(backend)
    fill_all(backend)
    assert edges_at(backend, a) == downstream_of((c, a))
    with restored(backend, backup) as backend:
        set_up(backend)
        mirroring.mirror(backend, [a])  # a write before the fill looks must not hide the loss
        fill_all(backend)
        assert (edges_at(backend, a), node(backend, c)) == (downstream_of((b, a)), None)


def restart_store(backend):
    """Does what a restart of its server does: the store is compared with the journal, in a new term."""

    def forget_server(work):
        state = work.journal.state(lock=True)
        state.is_current = False
        work.journal.save(state)

    backend.storage.run(forget_server)
    roll_forward(backend)


def test_a_restart_of_the_store_starts_a_fill_only_if_it_cannot_show_that_nothing_was_lost(new_backend):
    backend, (a, b) = new_backend(), tables("ab")
    for value in (upstreams(a), upstreams()):
        mirror(backend, (b, "upstreamLineage", value))
        restart_store(backend)
        assert fill.why_unfilled(backend) is None
    mirroring.mirror(backend, [b])
    backend.storage.run(lambda work: work.journal.expire(work.clock(), 1000))
    assert fill.why_unfilled(backend) is None
    restart_store(backend)
    assert fill.why_unfilled(backend) == "the store may have lost commits"
    fill_all(backend)
    assert fill.why_unfilled(backend) is None


def test_what_was_read_just_before_a_restart_of_the_store_is_read_again(new_backend, monkeypatch):
    backend, (a, b) = new_backend(), tables("ab")
    store(backend, (b, "upstreamLineage", upstreams(a)))
    plan = mirroring._plan

    def overtaken(*arguments):
        monkeypatch.undo()
        step = plan(*arguments)
        store(backend, erase(b))  # stands for a failover that loses it
        restart_store(backend)
        return step

    monkeypatch.setattr(mirroring, "_plan", overtaken)
    mirroring.mirror(backend, [b])
    assert (edges_at(backend, a), node(backend, b)) == ([], None)
