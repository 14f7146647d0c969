"""Random changes in small transactions, against the edge tables, which find their edges in another way."""

import random

import pytest

from streams.model.urns.urn import column_urn
from streams.service.indexing.neo4j import mirror as mirroring
from streams.service.indexing.neo4j.verify import verify_mirror
from tests.support.lineage import column_entry, erase, job, job_io, store, tables
from tests.support.neo4j import cypher, mirrored_edges, stored_edges
from tests.support.samples import upstreams
from tests.support.stack import drain

TAG = "urn:li:tag:pii"
LEFT_OVER = (
    "MATCH (n) WHERE n.urn IS NOT NULL AND n.streamsState IS NULL AND NOT EXISTS { (n)--() } RETURN n.urn"
)


@pytest.mark.slow
@pytest.mark.parametrize("edges_a_step", [3, 1000])
def test_the_mirror_has_the_edges_of_the_tables_after_every_batch(new_backend, monkeypatch, edges_a_step):
    monkeypatch.setattr(mirroring, "EDGES_A_STEP", edges_a_step)
    backend, chance = new_backend(), random.Random(edges_a_step)
    datasets, jobs = tables("ab\uff21\U0001f600"), [job("x"), job("y")]
    columns = [(dataset, name) for dataset in datasets for name in "pq"]

    def some(items):
        return chance.sample(items, chance.randrange(3))

    def change():
        entries = {"fineGrainedLineages": [column_entry(some(columns), some(columns)) for _ in range(3)]}
        return chance.choice(
            [
                (chance.choice(datasets), "upstreamLineage", upstreams(*some(datasets)) | entries),
                (
                    chance.choice(jobs),
                    "dataJobInputOutput",
                    job_io(some(datasets), some(datasets), **entries),
                ),
                (chance.choice(datasets), "status", {"removed": chance.random() < 0.5}),
                erase(chance.choice(datasets + jobs)),
                (column := column_urn(*chance.choice(columns)), "globalTags", {"tags": [{"tag": TAG}]}),
                erase(chance.choice([column, TAG])),
            ]
        )

    for _ in range(80):
        for _ in range(chance.randrange(1, 4)):
            store(backend, change())
        drain(backend, "graph", "neo4j")
        assert mirrored_edges(backend) == stored_edges(backend)
    assert list(verify_mirror(backend)) == cypher(backend, LEFT_OVER) == []
