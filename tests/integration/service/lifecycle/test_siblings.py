"""dbt siblings through deletes, rollbacks and limited tokens."""

import pytest

from streams.errors import Forbidden
from streams.model.pipeline.records import Origin, propose
from streams.model.privileges import Caller, Privilege
from streams.service.auth.authorizer import Authorizer
from streams.service.lifecycle.delete import hard_delete
from streams.service.lifecycle.references import delete_references
from streams.service.lifecycle.rollback import rollback
from streams.service.pipeline.replay import Selection, replay
from streams.service.write import accept
from tests.support.kafka import submit
from tests.support.lineage import erase, store
from tests.support.samples import copies, dataset, unique, upstreams
from tests.support.stack import drain
from tests.support.writes import write_each

LIVE = {"removed": False}
HIVE_ONLY = Caller(
    "urn:li:corpuser:hive",
    dict.fromkeys((Privilege.WRITE, Privilege.DELETE), ("urn:li:dataset:(urn:li:dataPlatform:hive,*",)),
)


def new_pair():
    name = unique()
    return dataset(name, "dbt"), dataset(name)


@pytest.fixture
def siblings(stored):
    def siblings(*urns):
        return [(stored(urn) or {}).get("siblings", {}).get("siblings") for urn in urns]

    return siblings


@pytest.mark.parametrize("route", ["command", "topic", "rollback"])
def test_an_erased_sibling_is_no_longer_named(backend, put, stored, siblings, route):
    """Case 29."""
    (model, table), run, admirer = new_pair(), unique("run"), dataset(unique(), "trino")
    put(model, run, status=LIVE)
    put(table, upstreamLineage=copies(model))
    put(admirer, siblings={"siblings": [model, table], "primary": False})
    if route == "command":
        hard_delete(backend, [model], Origin())
    elif route == "rollback":
        rollback(backend, run, Origin())
    else:
        submit(backend, [erase(model)], Origin())
        drain(backend, "writer")
    assert (stored(model), siblings(table, admirer)) == (None, [None, [table]])

    put(model, status=LIVE)
    assert siblings(model, table) == [[table], [model]]


def test_a_pair_waits_for_an_erased_side_within_one_batch_too(backend, siblings):
    model, table = new_pair()
    lineage = (table, "upstreamLineage", copies(model))
    store(backend, lineage, erase(model))
    assert siblings(model, table) == [None, None]
    store(backend, erase(table), lineage, (model, "status", LIVE))
    assert siblings(model, table) == [[table], [model]]


def test_a_rollback_of_the_lineage_ends_its_pair_alone(backend, put, siblings):
    (model, table), other, run = new_pair(), dataset(unique()), unique("run")
    for urn in (model, table):
        put(urn, status=LIVE)
    put(table, run, upstreamLineage=copies(model))
    put(other, unique("run"), upstreamLineage=copies(model))
    rollback(backend, run, Origin())
    assert siblings(model, table, other) == [[other], None, [model]]


@pytest.mark.parametrize("send", [accept.store_now, accept.enqueue])
def test_a_limited_token_changes_no_sibling_outside_its_limit(backend, stored, siblings, send):
    (model, table), paired_model, paired_table = new_pair(), dataset(unique(), "dbt"), dataset(unique())
    store(backend, (paired_table, "upstreamLineage", copies(paired_model)))
    proposals = [
        propose(table, "upstreamLineage", copies(model)),
        propose(paired_table, "upstreamLineage", upstreams()),
    ]
    send(backend, Authorizer(backend.model, HIVE_ONLY), proposals, unique())
    drain(backend, "writer")
    assert (stored(table)["upstreamLineage"], stored(model), siblings(table)) == (copies(model), None, [None])
    assert siblings(paired_model, paired_table) == [[paired_table], [paired_model]]

    both = Caller(HIVE_ONLY.actor, {Privilege.EDIT_LINEAGE: (model, table)})
    send(backend, Authorizer(backend.model, both), proposals[:1], unique())
    drain(backend, "writer")
    assert siblings(model, table) == [[table], [model]]


def test_the_limit_holds_when_a_failure_is_replayed(backend, stored):
    (model, table), submission = new_pair(), unique()
    early = propose(table, "upstreamLineage", copies(model), headers={"If-Version-Match": "1"})
    accept.enqueue(backend, Authorizer(backend.model, HIVE_ONLY), [early], submission)
    drain(backend, "writer")
    store(backend, (table, "upstreamLineage", upstreams()))
    assert replay(backend, Selection(run=submission), force=True).replayed == 1
    drain(backend, "writer")
    assert (stored(table)["upstreamLineage"], stored(model)) == (copies(model), None)


def test_a_limited_token_cannot_erase_one_side_of_a_pair(backend, siblings):
    model, table = new_pair()
    store(backend, (table, "upstreamLineage", copies(model)))
    origin = Authorizer(backend.model, HIVE_ONLY).origin(Privilege.DELETE, [table])
    with pytest.raises(Forbidden, match="its sibling, which this token does not cover"):
        hard_delete(backend, [table], origin)
    assert write_each(backend, [erase(table)], origin)[0].refusal
    assert siblings(model, table) == [[table], [model]]


def test_reference_clean_up_takes_a_dbt_node_out_of_its_tables_siblings(backend, siblings):
    model, table = new_pair()
    store(backend, (table, "upstreamLineage", copies(model)))
    drain(backend, "graph")
    assert delete_references(backend, model, Origin()).total == 2
    assert siblings(table) == [None]
