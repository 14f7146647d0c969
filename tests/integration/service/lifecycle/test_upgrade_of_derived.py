"""What release 7b24121 derived wrongly is right after set-up.

The rows come from these writes to that release:
- `orders` copies the dbt model `orders`, which `report` reads. Both are in `inner`, which is in `outer`.
- `report` sends its own path. Ann soft-deletes `orders`, and Bob brings it back.
- `gone` copies the dbt model `gone`, which is then erased.
- A producer pairs `chosen` with the dbt model `own`. Then `chosen` and `reader` read that model.
"""

from pathlib import Path

import pytest

from streams.errors import Unavailable
from streams.model.pipeline.records import ChangeType, propose
from streams.service.admin.setup import set_up
from streams.service.read.entities import get_entities, get_versions
from streams.service.write import bulk_edits
from streams.storage.sql import migrate
from tests.support.lineage import store
from tests.support.samples import dataset

ROWS = Path(__file__).with_name("derived_7b24121.sql")
TABLES = {name: dataset(name) for name in ("orders", "report", "gone", "chosen", "reader")}
MODELS = {name: dataset(name, "dbt") for name in ("orders", "gone", "own")}


@pytest.fixture
def released(new_backend, monkeypatch):
    backend, known = new_backend(create=False), migrate.read_migrations("streams.storage.postgres")
    with monkeypatch.context() as patch:
        released = [it for it in known if "store/" < it.name < "store/011"]
        patch.setattr(migrate, "read_migrations", lambda _: released)
        backend.storage.migrate()
    backend.storage.database.run(lambda tx: tx.execute(ROWS.read_bytes()))
    return backend


@pytest.mark.postgres
def test_an_interrupted_upgrade_mends_paths_siblings_and_stamps_once(released, monkeypatch):
    monkeypatch.setattr(bulk_edits, "BATCH_ENTITIES", 2)
    edited = []

    def fail_the_fourth(write, work, changed, outgoing):
        if changed:
            edited.append(sorted(write._urns))
            if len(edited) == 4:
                raise Unavailable("PostgreSQL", "the connection was lost")

    monkeypatch.setattr(bulk_edits.NextBatch, "save", fail_the_fourth)
    with pytest.raises(Unavailable):
        set_up(released, search=False)
    set_up(released, search=False)
    count = len(edited)
    set_up(released, search=False)
    assert (edited[4], len(edited)) == (edited[3], count)

    def values(aspect, field):
        found = get_entities(released, [*TABLES.values(), *MODELS.values()], [aspect])
        return {urn: it.values()[aspect][field] for urn, it in found.items() if it.aspects}

    assert values("siblings", "siblings") == {
        TABLES["orders"]: [MODELS["orders"]],
        MODELS["orders"]: [TABLES["orders"]],
        TABLES["chosen"]: [MODELS["own"]],
        MODELS["own"]: [TABLES["chosen"]],
    }
    paths = values("browsePathsV2", "path")
    assert [it["urn"] for it in paths[TABLES["orders"]]] == [
        "urn:li:container:outer",
        "urn:li:container:inner",
    ]
    assert paths[TABLES["report"]] == [{"id": "own"}]

    removed, revived = get_versions(released, TABLES["orders"])["status"]
    created = {"time": removed.changed_at, "actor": "urn:li:corpuser:ann"}
    assert [it.system_metadata["aspectCreated"] for it in (removed, revived)] == [created] * 2
    assert revived.system_metadata["aspectModified"] == {
        "time": revived.changed_at,
        "actor": "urn:li:corpuser:bob",
    }

    store(released, (MODELS["gone"], "status", {"removed": False}))
    assert values("siblings", "siblings")[TABLES["gone"]] == [MODELS["gone"]]


def upgrade_again(backend):
    backend.storage.database.run(lambda tx: tx.execute("delete from upgrade"))
    set_up(backend, search=False)


def test_the_upgrade_pairs_a_table_that_has_a_second_dbt_upstream(backend):
    """The release paired only tables with exactly one."""
    table, model, read = dataset("wide"), dataset("wide_model", "dbt"), dataset("lookup", "dbt")
    other = "urn:li:semanticModel:(urn:li:dataPlatform:hive,sales,wide)"
    edges = {"upstreams": [{"dataset": model, "type": "COPY"}, {"dataset": read, "type": "TRANSFORMED"}]}
    store(backend, (table, "upstreamLineage", edges), (other, "upstreamLineage", edges))
    store(backend, *(propose(urn, "siblings", None, ChangeType.DELETE) for urn in (table, model)))
    upgrade_again(backend)
    found = get_entities(backend, [table, model, read, other], ["siblings"])
    named = {urn: it.values()["siblings"]["siblings"] for urn, it in found.items() if it.aspects}
    assert named == {table: [model], model: [table]}


def test_the_upgrade_corrects_a_platform_derived_from_a_tool_that_is_a_urn(backend):
    derived, sent = (f"urn:li:chart:(urn:li:dataPlatform:looker,{name})" for name in ("derived", "sent"))
    own = {"platform": "urn:li:dataPlatform:mode"}
    store(backend, (derived, "status", {"removed": False}), (sent, "dataPlatformInstance", own))
    as_released = """
        update aspect set value = '{"platform":"urn:li:dataPlatform:urn:li:dataplatform:looker"}'
        where name = 'dataPlatformInstance' and entity_id = (select id from entity where urn = %s)
    """
    backend.storage.database.run(lambda tx: tx.execute(as_released, [derived]))
    upgrade_again(backend)
    found = get_entities(backend, [derived, sent])
    assert found[derived].values()["dataPlatformInstance"] == {"platform": "urn:li:dataPlatform:looker"}
    assert found[sent].values()["dataPlatformInstance"] == own
