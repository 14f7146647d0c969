"""dbt siblings follow from the lineage, on both sides, whatever the order."""

from dataclasses import replace
from itertools import permutations

import pytest

from streams.model.pipeline.records import ChangeType, Status
from tests.support.samples import copies, dataset, unique, upstreams


def new_pair():
    name = unique()
    return dataset(name, "dbt"), dataset(name)


@pytest.fixture
def siblings(entities):
    return lambda *urns: [entities.values(urn).get("siblings", {}).get("siblings") for urn in urns]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_reading_makes_no_sibling(entities, siblings, order):
    """Case 28."""
    (model, table), raw, report = new_pair(), dataset(unique()), dataset(unique())
    edges = [(table, model), (model, raw), (report, model)]
    for downstream, upstream in (edges[index] for index in order):
        entities.write((downstream, "upstreamLineage", upstreams(upstream)))
    assert siblings(model, table, raw, report) == [[table], [model], None, None]
    assert [entities.values(urn)["siblings"]["primary"] for urn in (model, table)] == [True, False]


def test_a_copy_is_paired_under_any_name_and_beside_other_upstreams(entities, siblings):
    name = unique()
    model, read, table = dataset(f"one.{name}", "dbt"), dataset(unique(), "dbt"), dataset(f"two.{name}")
    edges = upstreams(read)["upstreams"] + copies(model)["upstreams"]
    entities.write((table, "upstreamLineage", {"upstreams": edges}))
    assert siblings(table, model, read) == [[model], [table], None]


@pytest.mark.parametrize("step", [1, -1])
def test_a_pair_outlasts_an_edge_that_the_warehouses_connector_overwrites(entities, siblings, step):
    model, table = new_pair()
    for lineage in [copies(model), upstreams(dataset(unique()))][::step]:
        entities.write((table, "upstreamLineage", lineage))
    assert siblings(model, table) == [[table], [model]]


def test_a_pair_of_two_names_ends_with_the_lineage_that_made_it(entities, siblings):
    model, table = dataset(unique(), "dbt"), dataset(unique())
    entities.write((table, "upstreamLineage", copies(model)))
    source, raw = dataset(unique(), "dbt"), dataset(unique())
    entities.write(
        (source, "upstreamLineage", upstreams(raw)), (source, "subTypes", {"typeNames": ["Source"]})
    )
    assert siblings(source, raw) == [[raw], [source]]
    entities.write((table, "upstreamLineage", None, ChangeType.DELETE))
    entities.write((source, "subTypes", {"typeNames": ["Model"]}))
    assert siblings(model, table, source, raw) == [None] * 4


@pytest.mark.parametrize("step", [1, -1])
def test_a_producers_list_keeps_its_entries_and_gets_the_pair(entities, siblings, step):
    model, table, twin = (dataset(unique(), platform) for platform in ("dbt", "hive", "trino"))
    own = (table, "siblings", {"siblings": [twin], "primary": True})
    for change in [own, (table, "upstreamLineage", copies(model))][::step]:
        entities.write(change)
    assert entities.values(table)["siblings"] == {"siblings": [twin, model], "primary": True}
    assert [it.status for it in entities.write(own)] == [Status.UNCHANGED]
    entities.write((table, "upstreamLineage", upstreams()))
    assert siblings(table, model) == [[twin], None]


def test_a_pair_that_is_refused_is_noted_for_both_sides_and_can_be_applied_later(entities, siblings):
    model, table = new_pair()
    many = [dataset(unique() * 10) for _ in range(500)]
    entities.write((model, "siblings", {"siblings": many, "primary": True}))
    roomy = entities.policy
    entities.policy = replace(roomy, **{name: 40_000 for name in vars(roomy) if name.endswith("_bytes")})
    entities.write((table, "upstreamLineage", copies(model)))
    assert siblings(model, table) == [many, None]

    entities.policy = roomy
    entities.write(*(it.proposal for it in entities.writes.refused))
    assert siblings(model, table) == [[*many, table], [model]]
    assert [entities.aspects(urn)["siblings"].is_default for urn in (model, table)] == [False, True]
