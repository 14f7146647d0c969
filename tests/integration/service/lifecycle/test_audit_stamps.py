"""`aspectCreated` and `aspectModified`, in the store, on the change log and through an export."""

import json

import httpx

from streams.model.pipeline.records import Origin, propose
from streams.model.urns.urn import SYSTEM_ACTOR
from streams.service.files.export import export
from streams.service.lifecycle.rollback import rollback
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from tests.support.aspects import tags
from tests.support.kafka import read_changes
from tests.support.lineage import moment, store
from tests.support.samples import dataset, unique
from tests.support.stack import relay_all

ANN, BOB = "urn:li:corpuser:ann", "urn:li:corpuser:bob"


def tag(backend, urn, name, actor=SYSTEM_ACTOR, **metadata):
    """Writes the tag in a later millisecond, and returns the aspect as it is then stored."""
    moment(backend)
    write(backend, [propose(urn, "globalTags", tags(name), system_metadata=metadata)], Origin(actor))
    return aspects(backend, urn)["globalTags"]


def aspects(backend, urn):
    return get_entities(backend, [urn])[urn].aspects


def stamps(metadata):
    return metadata["aspectCreated"], metadata["aspectModified"]


def test_a_change_moves_the_second_stamp_and_a_rollback_takes_it_back(backend, urn):
    run = unique("run")
    first, repeated = tag(backend, urn, "a", ANN), tag(backend, urn, "a", BOB)
    second = tag(backend, urn, "b", BOB, runId=run)
    rollback(backend, run, Origin())
    restored = aspects(backend, urn)["globalTags"]

    created, changed = {"time": first.changed_at, "actor": ANN}, {"time": second.changed_at, "actor": BOB}
    expected = [(created, created), (created, changed), (created, created)]
    assert [stamps(it.system_metadata) for it in (repeated, second, restored)] == expected
    relay_all(backend)
    logged = [it for it in read_changes(backend, urn) if it.aspect == "globalTags"]
    assert [stamps(it.system_metadata) for it in logged] == expected
    assert stamps(logged[1].previous_system_metadata) == expected[0]


def test_a_first_version_stores_no_stamp(backend, urn):
    tag(backend, urn, "a", ANN)
    with backend.storage.database.transaction() as tx:
        query = "select system_metadata from aspect join entity on id = entity_id where urn = %s"
        assert ["aspect" in text for (text,) in tx.execute(query, [urn])] == [False] * 4


def test_an_export_carries_the_stamps_and_what_is_derived(backend, new_backend, tmp_path):
    platform, (outer, inner) = unique(), (f"urn:li:container:{unique()}" for _ in range(2))
    urn, copy = dataset("db.t", platform), new_backend()
    tag(backend, urn, "a", ANN)
    tag(backend, urn, "b", BOB)
    store(backend, (urn, "container", {"container": inner}))
    relay_all(backend)
    export(backend, tmp_path / "all.json", platforms=[platform])
    for it in json.loads((tmp_path / "all.json").read_bytes()):
        store(
            copy, propose(urn, it["aspectName"], it["aspect"]["json"], system_metadata=it["systemMetadata"])
        )

    def summary(backend):
        held = aspects(backend, urn).items()
        return {name: (it.json, it.is_default, stamps(it.system_metadata)) for name, it in held}

    assert summary(copy) == summary(backend)
    store(copy, (inner, "container", {"container": outer}))
    relay_all(copy)
    assert [it["id"] for it in aspects(copy, urn)["browsePathsV2"].value()["path"]] == [outer, inner]


def test_restli_and_openapi_give_the_stamps(stack, urn):
    first, second = tag(stack.backend, urn, "a", ANN), tag(stack.backend, urn, "b", BOB)
    expected = {"time": first.changed_at, "actor": ANN}, {"time": second.changed_at, "actor": BOB}
    restli = httpx.get(f"{stack.url}/entitiesV2/{urn}", timeout=60).json()["aspects"]
    openapi = httpx.get(f"{stack.url}/openapi/v3/entity/dataset/{urn}?systemMetadata=true", timeout=60).json()
    assert [stamps(it["globalTags"]["systemMetadata"]) for it in (restli, openapi)] == [expected] * 2
