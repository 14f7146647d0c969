"""Batching is invisible: any split of one stream gives the same store, outcomes and change log."""

import random
from collections import defaultdict

import pytest
from msgspec import structs

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.urns.urn import column_urn
from streams.service.read.entities import get_entities, get_versions
from streams.storage.sql.pipeline.journal import SqlJournal
from tests.support.kafka import read_changes
from tests.support.samples import dataset, schema, upstreams
from tests.support.stack import relay_all
from tests.support.writes import write_each

CLOCK = 1_700_000_000_000_000


def random_stream(seed, length=250):
    rng = random.Random(seed)
    tables = [dataset(f"db{seed}.t{n}") for n in range(3)] + [dataset(f"db{seed}.t0", "dbt")]
    columns = [column_urn(table, "id") for table in tables[:2]] + [column_urn(tables[0], "b")]
    instance = f"urn:li:dataPlatformInstance:(urn:li:dataPlatform:hive,db{seed})"

    def proposal():
        table, word = rng.choice(tables), rng.choice("abc")
        tag = [
            {
                "op": rng.choice(["add", "remove"]),
                "path": f"/tags/urn:li:tag:{word}",
                "value": {"tag": f"urn:li:tag:{word}"},
            }
        ]
        setting = rng.choice(
            [ChangeType.UPSERT] * 4 + [ChangeType.CREATE, ChangeType.CREATE_ENTITY, ChangeType.UPDATE]
        )
        headers = rng.choice(
            [None, None, {"If-Version-Match": str(rng.randint(1, 3))}, {"If-None-Match": "*"}]
        )
        urn, aspect, value, change_type = rng.choice(
            [
                *[(table, "datasetProperties", {"description": word}, setting)] * 5,
                (table, "browsePathsV2", {"path": [{"id": word}]}, setting),
                (table, "schemaMetadata", schema("id", word, "a"), setting),
                (table, "upstreamLineage", upstreams(rng.choice(tables)), setting),
                (tables[0], "upstreamLineage", upstreams(tables[-1]), setting),
                (table, "siblings", {"siblings": [rng.choice(tables)], "primary": True}, setting),
                (table, "status", {"removed": rng.choice([True, False, "maybe"])}, setting),
                (table, "globalTags", tag, ChangeType.PATCH),
                (
                    table,
                    "datasetProfile",
                    {"timestampMillis": rng.randint(1, 2), "rowCount": ord(word)},
                    setting,
                ),
                (
                    table,
                    rng.choice(["datasetProperties", "globalTags", "datasetKey"]),
                    None,
                    ChangeType.DELETE,
                ),
                (table, "datasetProperties", None, ChangeType.RESTATE),
                (rng.choice(columns), "status", {"removed": False}, setting),
                (instance, "dataPlatformInstanceProperties", {"name": word}, setting),
                (instance, "dataPlatformInstanceKey", None, ChangeType.DELETE),
            ]
        )
        metadata = {"runId": f"run-{word}", "lastObserved": rng.randint(0, 9)}
        return propose(urn, aspect, value, change_type, metadata, headers)

    return [*tables, *columns, instance], [proposal() for _ in range(length)]


def apply_split(backend, urns, proposals, sizes):
    outcomes, start = [], 0
    while start < len(proposals):
        size = sizes()
        outcomes += write_each(backend, proposals[start : start + size], Origin())
        start += size
    entities = get_entities(backend, urns, latest_points=True)
    return (
        [(it.status, it.refusal and it.refusal.reason) for it in outcomes],
        entities,
        [get_versions(backend, it) for it in urns],
    )


def change_log(backend):
    relay_all(backend)
    by_entity = defaultdict(list)
    for topic in (backend.topics.changes, backend.topics.timeseries):
        for change in read_changes(backend, topic=topic):
            if change.time == CLOCK // 1000:
                by_entity[change.urn].append(structs.asdict(change))
    return by_entity


@pytest.fixture
def backends(new_backend, monkeypatch):
    made = [new_backend(retained_versions=3) for _ in range(3)]
    monkeypatch.setattr(SqlJournal, "current_clock", lambda journal: CLOCK)
    return made


def test_any_split_of_a_stream_equals_its_proposals_one_by_one(backends):
    singly, whole, at_random = backends
    for seed in range(4):
        urns, proposals = random_stream(seed)
        rng = random.Random(seed)

        expected = apply_split(singly, urns, proposals, lambda: 1)

        assert {status for status, _ in expected[0]} == {"applied", "unchanged", "failed"}
        assert apply_split(whole, urns, proposals, lambda: 1000) == expected
        assert apply_split(at_random, urns, proposals, lambda rng=rng: rng.randint(1, 40)) == expected

    expected_log = change_log(singly)
    assert sum(map(len, expected_log.values())) > 500
    assert change_log(whole) == expected_log
    assert change_log(at_random) == expected_log
