import json

import pytest

from streams.errors import BadRequest, Forbidden, Refusal
from streams.model.pipeline.records import Origin
from streams.model.queries.graph import Side
from streams.model.queries.search import SearchRequest
from streams.model.urns.urn import SYSTEM_ACTOR, column_urn
from streams.service.lifecycle import delete
from streams.service.lifecycle.references import delete_references
from streams.service.lineage.relationships import relationships
from streams.service.read.entities import get_versions
from streams.service.search.queries import search
from tests.support.aspects import column, owners, schema, tags
from tests.support.events import read_events
from tests.support.kafka import read_changes
from tests.support.samples import STAMP, dataset, unique, upstreams
from tests.support.stack import drain

ORIGIN = Origin(synchronous=True)


def found(backend, *urns):
    drain(backend, "search", "graph")
    return {hit.urn for hit in search(backend, SearchRequest(urns=urns, all_types=True)).hits}


def test_a_soft_delete_keeps_the_rest_of_the_status_and_can_be_undone(backend, cli, put, stored, urn):
    put(urn, status={"removed": False, "lifecycleLastUpdated": STAMP})
    assert f"Would soft-delete {urn}" in cli("delete", urn, "--dry-run").stdout
    assert stored(urn)["status"]["removed"] is False
    assert f"Soft-deleted {urn}" in cli("delete", urn).stdout
    assert stored(urn)["status"] == {"removed": True, "lifecycleLastUpdated": STAMP}
    assert "Nothing to change" in cli("delete", urn).stdout
    cli("delete", urn, "--undo")
    cli("delete", urn, "--hard")
    operations = [
        event.payload["operation"] for event in read_events(backend, urn) if "category" in event.payload
    ]
    assert operations == ["CREATE", "SOFT_DELETE", "REINSTATE", "HARD_DELETE"]


def test_a_missing_entity_is_reported_and_not_created(cli, put, stored, urn):
    missing = dataset(unique())
    put(urn, globalTags=tags("a"))
    done = cli("delete", missing, urn, "--json")
    assert done.exit_code == 1
    assert (json.loads(done.stdout)["missing"], json.loads(done.stdout)["entities"]) == ([missing], [urn])
    assert stored(missing) is None


def test_one_bad_urn_deletes_nothing(backend, put, stored, urn):
    put(urn, globalTags=tags("a"))
    with pytest.raises(Refusal, match="not a valid URN"):
        delete.hard_delete(backend, [urn, "orders"], ORIGIN)
    assert stored(urn)


def test_a_hard_delete_erases_everything_with_one_change(backend, put, stored, urn):
    put(urn, globalTags=tags("a"), datasetProfile={"timestampMillis": 1})
    put(urn, globalTags=tags("b"))
    foretold = delete.hard_delete(backend, [urn], ORIGIN, dry_run=True)
    assert delete.hard_delete(backend, [urn], ORIGIN) == foretold == delete.Deletion([urn], [], 4, 1)
    assert (stored(urn), get_versions(backend, urn)) == (None, {})
    drain(backend, "graph")
    assert [it.aspect for it in read_changes(backend, urn) if it.change_type == "DELETE"] == ["datasetKey"]


def test_the_system_user_cannot_be_erased(backend, put, stored):
    put(SYSTEM_ACTOR, corpUserInfo={"active": True})
    with pytest.raises(Forbidden, match="system user"):
        delete.hard_delete(backend, [SYSTEM_ACTOR], ORIGIN)
    assert stored(SYSTEM_ACTOR)


def test_a_deleted_aspect_is_numbered_afresh(backend, cli, put, urn):
    put(urn, globalTags=tags("a"))
    put(urn, globalTags=tags("b"))
    assert f"Erased globalTags of {urn}" in cli("delete", urn, "--aspect", "globalTags").stdout
    put(urn, globalTags=tags("c"))
    assert [(it.version, it.value()) for it in get_versions(backend, urn)["globalTags"]] == [(1, tags("c"))]


def test_points_are_deleted_by_aspect_and_inclusive_time_range(backend, put, stored, urn, monkeypatch):
    monkeypatch.setattr(delete, "_BATCH_POINTS", 2)
    for time in range(1, 6):
        put(urn, datasetProfile={"timestampMillis": time}, datasetUsageStatistics={"timestampMillis": time})
    done = delete.delete_aspect(backend, [urn], "datasetProfile", ORIGIN, start=3, end=253402300800000)
    assert done.timeseries_rows == 3
    assert stored(urn)["datasetProfile"]["timestampMillis"] == 2
    assert delete.delete_aspect(backend, [urn], None, ORIGIN, end=4, dry_run=True).timeseries_rows == 6
    assert stored(urn)["datasetUsageStatistics"]["timestampMillis"] == 5
    with pytest.raises(BadRequest, match="takes no time range"):
        delete.delete_aspect(backend, [urn], "globalTags", ORIGIN, end=4)


def test_erasing_a_label_takes_it_off_every_entity(backend, cli, put, stored, urn):
    name, hidden = unique(), dataset(unique())
    tag, user = f"urn:li:tag:{name}", f"urn:li:corpuser:{name}"
    put(tag, tagProperties={"name": name})
    put(user, corpUserInfo={"active": True})
    put(urn, ownership=owners(name, "ops"), schemaMetadata=schema(column("id", globalTags=tags(name))))
    put(hidden, globalTags=tags(name, "kept"), status={"removed": True})
    drain(backend, "graph")
    assert (
        json.loads(cli("delete", tag, "--hard", "--dry-run", "--json").stdout)["references"][tag]["total"]
        == 2
    )
    assert stored(hidden)["globalTags"] == tags(name, "kept")

    cli("delete", tag, user, "--hard", "--keep-references")
    drain(backend, "graph")
    assert cli("delete", tag, user, "--hard").exit_code == 0
    assert name not in json.dumps([stored(urn), stored(hidden)])
    assert stored(hidden)["globalTags"] == tags("kept")
    assert stored(urn)["ownership"]["owners"] == owners("ops")["owners"]


def test_clean_up_removes_an_aspect_that_requires_the_urn_but_never_a_key(backend, put, stored, urn):
    container, flow = f"urn:li:container:{unique()}", f"urn:li:dataFlow:(airflow,{unique()},PROD)"
    job = f"urn:li:dataJob:({flow},load)"
    put(urn, container={"container": container})
    put(job, globalTags=tags("a"))
    drain(backend, "graph")
    assert delete_references(backend, container, ORIGIN).total == 1
    assert delete_references(backend, flow, ORIGIN).total == 0
    assert "container" not in stored(urn)
    assert stored(job)


def test_clean_up_reaches_forms_and_lineage_that_a_person_added(backend, put, stored, urn):
    form, source = f"urn:li:form:{unique()}", dataset(unique())
    by_hand = {"upstreams": [{"dataset": source, "type": "TRANSFORMED", "properties": {"source": "UI"}}]}
    put(urn, forms={"incompleteForms": [{"urn": form}], "completedForms": []}, upstreamLineage=by_hand)
    drain(backend, "graph")
    assert [delete_references(backend, it, ORIGIN).total for it in (form, source)] == [1, 1]
    assert (stored(urn)["forms"]["incompleteForms"], stored(urn)["upstreamLineage"]["upstreams"]) == ([], [])


def test_a_late_reference_does_not_bring_an_erased_entity_back(backend, put, stored, urn):
    reader = dataset(unique())
    put(urn, datasetProperties={"name": "orders"})
    assert found(backend, urn) == {urn}
    delete.hard_delete(backend, [urn], ORIGIN)
    put(reader, upstreamLineage=upstreams(urn))
    assert found(backend, urn, reader) == {reader}
    assert stored(urn) is None
    assert stored(reader)["upstreamLineage"]["upstreams"][0]["dataset"] == urn


def test_the_columns_of_an_erased_dataset_leave_search_and_the_graph(backend, put, stored, urn):
    field, attribute = column_urn(urn, "id"), f"urn:li:businessAttribute:{unique()}"
    put(urn, schemaMetadata=schema(column("id")))
    put(field, businessAttributes={"businessAttribute": {"businessAttributeUrn": attribute}})
    assert found(backend, urn, field) == {urn, field}
    assert relationships(backend, [attribute], Side.INCOMING)[attribute].total == 1
    delete.hard_delete(backend, [urn], ORIGIN)
    assert found(backend, urn, field) == set()
    assert relationships(backend, [attribute], Side.INCOMING)[attribute].total == 0
    assert stored(field) is None
