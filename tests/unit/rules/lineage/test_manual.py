"""The edges that remain when people and pipelines both write lineage."""

import pytest

from streams.errors import Refusal
from streams.model.pipeline.records import ChangeType, Origin, Status, propose
from streams.model.queries.graph import Flow
from streams.model.queries.lineage import Link
from streams.model.urns.urn import column_urn
from streams.projections.graph.edges import edges_of
from streams.rules.entity_state import Policy
from streams.rules.lineage.manual import edit_by_hand
from tests.support.lineage import column_entry, column_lineage, job, job_io, tables
from tests.support.samples import upstreams

STEWARD = Origin("urn:li:corpuser:steward", synchronous=True)


def existing(entities, *urns):
    entities.write(*[(urn, "status", {"removed": False}) for urn in urns])
    return urns


def edit_lineage(entities, add, remove):
    return entities.run(lambda state: edit_by_hand(state, add, remove, STEWARD))


def upstream_of(entities, urn):
    """By the edges that the entities' aspects assert."""
    edges = [
        edge
        for owner in entities.writes.entities
        for name, stored in entities.aspects(owner).items()
        for edge in edges_of(entities.model, owner, name, stored.json)
    ]
    return {it.destination for it in edges if it.source == urn and it.flow is Flow.TO_SOURCE}


def from_pipeline(name, urn, value, aspect="upstreamLineage", change_type=ChangeType.UPSERT):
    return propose(urn, aspect, value, change_type, {"pipelineName": name})


def test_a_manual_removal_survives_ingestion_until_it_is_undone(entities):
    a, b, c = tables("abc")
    entities.write((c, "upstreamLineage", upstreams(a, b)))
    assert edit_lineage(entities, [], [Link(a, c)]) == 1
    add_a = [{"op": "add", "path": f"/upstreams/{a}", "value": upstreams(a)["upstreams"][0]}]
    entities.write(
        (c, "upstreamLineage", upstreams(a, b)),
        from_pipeline("x", c, add_a, change_type=ChangeType.PATCH),
    )
    assert upstream_of(entities, c) == {b}
    [edit] = entities.values(c)["lineageProvenance"]["edits"]
    assert (edit["upstream"], edit["action"], edit["actor"]) == (a, "REMOVED", STEWARD.actor)

    entities.write(
        propose(c, "upstreamLineage", add_a, ChangeType.PATCH), (c, "upstreamLineage", upstreams(a))
    )
    assert upstream_of(entities, c) == {a}


def test_an_edge_that_came_with_the_manual_mark_survives_too(entities):
    a, b, c = tables("abc")
    marked = {"upstreams": [upstreams(a)["upstreams"][0] | {"properties": {"source": "UI"}}]}
    entities.write((c, "upstreamLineage", marked), (c, "upstreamLineage", upstreams(b)))
    assert upstream_of(entities, c) == {a, b}


def test_edits_of_column_lineage_survive_ingestion(entities):
    a, b = existing(entities, *tables("ab"))
    ingested = (
        b,
        "upstreamLineage",
        column_lineage(column_entry([(a, "x"), (a, "y")], [(b, "p"), (b, "q")])),
    )
    x, y, z, p, q = (*(column_urn(a, name) for name in "xyz"), *(column_urn(b, name) for name in "pq"))
    entities.write(ingested)
    assert edit_lineage(entities, [Link(z, p)], [Link(x, p)]) == 2
    entities.write(ingested)
    assert (upstream_of(entities, p), upstream_of(entities, q)) == ({y, z}, {x, y})


def test_too_many_column_edges_are_refused(entities):
    a, b = tables("ab")
    entry = column_entry([(a, str(n)) for n in range(501)], [(b, str(n)) for n in range(500)])
    with pytest.raises(Refusal, match="250500 column edges"):
        entities.write((b, "upstreamLineage", column_lineage(entry)))


def test_each_pipeline_replaces_only_its_own_edges(entities):
    a, b, shared, c = tables("absc")

    def says(name, source):
        columns = column_lineage(column_entry([(source, "id")], [(c, "id")]))
        return from_pipeline(name, c, columns | upstreams(source, shared))

    entities.policy = Policy(merge_pipeline_lineage=False)
    entities.write(says("x", a))
    entities.policy = Policy()
    entities.write(says("y", b))
    assert upstream_of(entities, c) == {a, b, shared}
    assert upstream_of(entities, column_urn(c, "id")) == {column_urn(a, "id"), column_urn(b, "id")}
    assert {each.status for each in entities.write(says("x", a), says("y", b))} == {Status.UNCHANGED}

    entities.write(from_pipeline("x", c, upstreams()))
    assert upstream_of(entities, c) == {b, shared}
    assert upstream_of(entities, column_urn(c, "id")) == {column_urn(b, "id")}


def test_patches_and_people_keep_their_edges(entities):
    a, patched, by_hand, load = existing(entities, *tables("aph"), job("load"))
    patch = [{"op": "add", "path": f"/inputDatasetEdges/{patched}", "value": {"destinationUrn": patched}}]
    entities.write(
        from_pipeline("x", load, job_io([a], []), "dataJobInputOutput"),
        from_pipeline("y", load, patch, "dataJobInputOutput", ChangeType.PATCH),
    )
    edit_lineage(entities, [Link(by_hand, load)], [])
    entities.write(from_pipeline("x", load, job_io([], []), "dataJobInputOutput"))
    assert upstream_of(entities, load) == {patched, by_hand}
