"""A plan says what the ingestion then does, and itself does nothing."""

import gzip

import pytest

from streams.errors import Refusal
from streams.model.pipeline.records import ChangeType, propose
from streams.model.privileges import ANYONE
from streams.model.queries.plan import PlanLimits, SentFile
from streams.model.urns.urn import column_urn
from streams.service.auth.guarded_services import GuardedServices
from streams.service.files.ingest import publish_load
from streams.service.files.load import Load
from streams.service.files.sources import find_sources
from streams.service.plan import planning
from streams.service.plan.packing import packed
from streams.service.write.submit import receipt_of
from tests.support.aspects import tags
from tests.support.corpus import corpus_folder
from tests.support.lineage import erase, index, store, tables
from tests.support.memory import allocating_at_most
from tests.support.plans import lines, planned
from tests.support.samples import STAMP, copies, dataset, schema, unique, upstreams
from tests.support.stack import drain

# The writers derive it afterwards, from the containers.
FOLLOWS_LATER = "browsePathsV2"


def stored(backend):
    with backend.storage.database.transaction() as tx:
        aspects = tx.execute("select urn, name, value from aspect join entity on id = entity_id")
        found = {(urn, name): value for urn, name, value in aspects if name != FOLLOWS_LATER}
        points = "select urn, name, value from timeseries_point join entity on id = entity_id"
        for urn, name, value in tx.execute(f"{points} order by time, point_id"):
            found[urn, name] = found.get((urn, name), "") + value
    return found


def plan_of(backend, paths):
    return GuardedServices(backend, ANYONE).plan(packed(paths))


def check_prediction(backend, paths):
    before, plan = stored(backend), plan_of(backend, paths)
    assert stored(backend) == before
    load = Load(find_sources(paths), lambda problem: None)
    submission = publish_load(backend, load)
    drain(backend, "writer")
    after = stored(backend)

    predicted = {(it.urn, name) for it in plan.changes for name in it.aspects if name != FOLLOWS_LATER}
    assert predicted == {slot for slot in before | after if before.get(slot) != after.get(slot)}
    was, now = ({urn for urn, _ in each} for each in (before, after))
    assert {it.urn for it in plan.changes if it.kind == "created"} == now - was
    assert {it.urn for it in plan.changes if it.kind == "hard-deleted"} == was - now
    assert (plan.records, plan.refusals) == (
        load.records,
        load.refusals + receipt_of(backend, submission).failed,
    )
    return plan


def test_a_plan_of_real_connectors_files_is_what_ingesting_them_does(new_backend, monkeypatch):
    monkeypatch.setattr(planning, "_BATCH", 200)
    backend, corpus = new_backend(partitions=1), corpus_folder("datahub")
    for folder in ("dbt", "looker", "kafka"):
        files = sorted((corpus / folder).rglob("*.json"))
        assert check_prediction(backend, files[:-1][:3]).changes
        check_prediction(backend, files[-1:])
        again = plan_of(backend, files[-1:])
        assert (again.changes, again.findings) == ([], [])


@pytest.mark.parametrize("batch", [1, 3, 100])
def test_each_record_sees_those_before_it(new_backend, tmp_path, monkeypatch, batch):
    monkeypatch.setattr(planning, "_BATCH", batch)
    backend, (old, new, watched) = new_backend(partitions=1), tables("onw")
    model, table, check = dataset("m", "dbt"), dataset("m"), "urn:li:assertion:a"
    about = {"type": "CUSTOM", "customAssertion": {"type": "dbt", "entity": watched}}
    run = {
        "timestampMillis": 5,
        "runId": "r",
        "assertionUrn": check,
        "asserteeUrn": watched,
        "status": "COMPLETE",
    }
    incident = {"type": "OPERATIONAL", "entities": [new], "created": STAMP}
    store(
        backend,
        (old, "schemaMetadata", schema("a", "b")),
        (column_urn(old, "a"), "globalTags", tags("pii")),
        (
            "urn:li:incident:i",
            "incidentInfo",
            incident | {"status": {"state": "ACTIVE", "lastUpdated": STAMP}},
        ),
    )
    (file := tmp_path / "changes.jsonl").write_bytes(
        lines(
            (new, "schemaMetadata", schema("a", "b")),
            (column_urn(new, "b"), "globalTags", tags("pii")),
            (new, "schemaMetadata", schema("a")),
            (
                new,
                "globalTags",
                [{"op": "add", "path": "/tags/urn:li:tag:a", "value": {"tag": "urn:li:tag:a"}}],
                ChangeType.PATCH,
            ),
            (new, "globalTags", tags("b"), ChangeType.CREATE),
            (table, "upstreamLineage", copies(model)),
            erase(model),
            (table, "status", {"removed": False}),
            (model, "status", {"removed": False}),
            (check, "assertionInfo", about),
            (check, "assertionRunEvent", run | {"result": {"type": "FAILURE"}}),
            (check, "assertionRunEvent", run | {"result": {"type": "SUCCESS"}}),
            ("urn:li:dataProduct:p", "dataProductProperties", {"assets": [{"destinationUrn": watched}]}),
            (watched, "status", {"removed": False}),
            erase(old),
            (old, "status", {"removed": False}, ChangeType.CREATE_ENTITY),
        )
    )
    plan = check_prediction(backend, [file])

    changed = {it.urn: it.aspects for it in plan.changes}
    assert "droppedColumn" in changed[column_urn(new, "b")] and "siblings" in changed[model]
    assert {"assertionHealth", "dataProducts"} < set(changed[watched]) and "incidentsSummary" in changed[new]
    assert [(it.position, it.cause) for it in plan.refused] == [
        (f"{file}, record 5 (line 5)", "already-exists")
    ]


def test_refusals_are_listed_in_the_order_of_the_files(backend):
    (a,) = tables("a")
    first = lines((a, "status", {"removed": "no"}), (a, "status", {})) + b"7\n" + lines((a, "colour", {}))
    files = [
        SentFile("first", first),
        SentFile("cut", gzip.compress(lines((a, "globalTags", tags("t"))))[:-4]),
    ]
    plan = GuardedServices(backend, ANYONE).plan(files)

    assert [(it.position, it.cause) for it in plan.refused] == [
        ("first, record 1 (line 1)", "invalid-aspect"),
        ("first, record 3 (line 3)", "invalid-proposal"),
        ("first, record 4 (line 4)", "unknown-aspect"),
        ("cut", "undecodable"),
    ]
    assert [it.urn for it in plan.changes] == [a]


def test_a_plan_neither_waits_for_a_writer_nor_leaves_a_row(backend):
    a, b = tables("ab")
    index(backend, (a, "schemaMetadata", schema("x")))
    with backend.storage.unit_of_work(discard=True) as writer:
        writer.entities.lock([a, b])
        plan = planned(backend, (a, "schemaMetadata", schema("y")), (b, "upstreamLineage", upstreams(a)))

    assert [(it.urn, it.kind) for it in plan.changes] == [(a, "changed"), (b, "created")]
    with backend.storage.database.transaction() as database:
        assert database.execute("select urn from entity where urn = %s", [b]).fetchall() == []
        assert database.execute("select 1 from outbox").fetchall() == []


def test_a_point_that_changes_and_changes_back_is_no_change(backend):
    (a,) = tables("a")
    one, two = ((a, "datasetProfile", {"timestampMillis": 5, "rowCount": rows}) for rows in (1, 2))
    store(backend, one)

    assert planned(backend, two, one).changes == []
    assert [it.aspects for it in planned(backend, one, two).changes] == [["datasetProfile"]]


def test_small_records_take_little_memory(backend):
    (a,) = tables("a")
    profiles = [(a, "datasetProfile", {"timestampMillis": time}) for time in range(5_000)]
    files = [SentFile("f", lines(*profiles))]
    planned(backend, profiles[0])

    with allocating_at_most(20):
        assert GuardedServices(backend, ANYONE).plan(files).records == 5_000


def test_values_that_are_too_large_for_one_batch_are_planned_in_several(new_backend):
    backend, urn = new_backend(batch_bytes=100_000), dataset(unique())
    long = [propose(urn, "datasetProperties", {"description": letter * 90_000}) for letter in "abcdefg"]
    store(backend, long[-1])

    assert planned(backend, *long).changes == []
    assert [it.aspects for it in planned(backend, *long[:-1]).changes] == [["datasetProperties"]]


@pytest.mark.parametrize(
    ("limit", "named"),
    [
        ({"text_bytes": 300}, "300 bytes of files, once unpacked"),
        ({"proposals": 2}, "2 proposals"),
        ({"value_bytes": 50}, "50 bytes of aspects"),
        ({"value_bytes": 400}, "800 bytes of old and new values"),
        ({"envelope_bytes": 500}, "500 bytes of URNs, headers and system metadata"),
        ({"edges": 1}, "1 lineage edges"),
        ({"findings": 0}, "0 removed entities"),
    ],
)
def test_a_plan_past_a_limit_is_refused(backend, limit, named):
    a, b, c = tables("abc")
    store(backend, (a, "datasetProperties", {"description": "long" * 200}))
    text = lines(erase(a), (b, "upstreamLineage", upstreams(a)), (c, "upstreamLineage", upstreams(a)))

    with pytest.raises(Refusal, match=f"a plan takes at most {named}"):
        GuardedServices(backend, ANYONE).plan([SentFile("f", gzip.compress(text))], PlanLimits(**limit))
