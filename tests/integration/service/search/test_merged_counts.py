"""Pages and counts of merged siblings, however the index is divided and whichever way groups are counted."""

import random
from collections import defaultdict
from dataclasses import replace

import pytest

from streams.model.queries.search import Criterion, SearchRequest, Sort
from streams.search.query import group_counts
from streams.service.search.queries import search
from tests.support.aspects import tags
from tests.support.samples import dataset
from tests.support.search import put
from tests.support.stack import drain, namespace

pytestmark = pytest.mark.search_engine

GROUPS = 60
MERGED = SearchRequest(merge_siblings=True, max_facet_values=100)


def catalogue():
    """A third are tables alone, a third have a model, and a third a source too."""
    chance, entities = random.Random(1), {}
    for n in range(GROUPS):
        table, nodes = dataset(f"g{n}.table"), [dataset(f"g{n}.{it}", "dbt") for it in ("a", "b")[: n % 3]]
        for urn, listed in ((table, nodes), *((node, [table]) for node in nodes)):
            entities[urn] = {
                "globalTags": tags(*(f"t{it}" for it in chance.sample(range(25), 6))),
                "subTypes": {"typeNames": [chance.choice(["View", "Seed"])]},
                "siblings": {"siblings": listed, "primary": urn != table},
            }
    return entities


def group(urn):
    return urn.split(",")[1].partition(".")[0]


@pytest.fixture(scope="module", params=[1, 3], ids="{} shards".format)
def backend(services, request):
    """A group's members are in different segments, which the engine is told to search side by side."""
    with namespace(services, search_shards=request.param) as backend:
        for ending in (".table,", ".a,", ".b,"):
            put(backend, {urn: aspects for urn, aspects in catalogue().items() if ending in urn})
            drain(backend, "search")
        slices = {"search.concurrent_segment_search.mode": "all", "search.concurrent.max_slice_count": 3}
        backend.search.request("PUT", f"/{backend.search.alias}/_settings", slices, accept=[400])
        yield backend


@pytest.mark.parametrize("exact_up_to", [None, 20])
def test_each_count_is_of_the_groups_that_have_the_value(backend, monkeypatch, exact_up_to):
    for limit in ("MAX_SAMPLED", "MAX_BUCKETED") if exact_up_to else ():
        monkeypatch.setattr(group_counts, limit, exact_up_to)
    groups = defaultdict(set)
    for urn, aspects in catalogue().items():
        chosen = [("tags", it["tag"]) for it in aspects["globalTags"]["tags"]]
        chosen += [
            ("_entityType␞typeNames", f"DATASET{it}")
            for it in ("", "␞" + aspects["subTypes"]["typeNames"][0])
        ]
        for each in (*chosen, ("hasTags", "true")):
            groups[each].add(group(urn))
    found = search(backend, replace(MERGED, facets=["tags", "_entityType␞typeNames", "hasTags"]))
    counts = {(facet.field, it.value): it.count for facet in found.facets for it in facet.values}
    assert (found.total, counts) == (GROUPS, {chosen: len(each) for chosen, each in groups.items()})
    for (field, value), count in counts.items():
        assert search(backend, replace(MERGED, filter=[[Criterion(field, [value])]], count=0)).total == count


@pytest.mark.parametrize("sort", [[], [Sort("tags", descending=True)]])
def test_pages_give_the_first_match_of_each_group_once(backend, sort):
    firsts = {}
    for hit in search(backend, SearchRequest(sort=sort, count=1_000)).hits:
        firsts.setdefault(group(hit.urn), hit.urn)
    pages = (search(backend, replace(MERGED, sort=sort, start=at, count=7)) for at in range(0, GROUPS + 7, 7))
    assert [hit.urn for page in pages for hit in page.hits] == list(firsts.values())
