"""Links, deprecation, status, versions, whole aspects and patches."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.model.urns.urn import SYSTEM_ACTOR, column_urn
from tests.support.aspects import owners, tags
from tests.support.graphql import STEWARD, TEAM, only, urns
from tests.support.samples import STAMP, dataset, unique

WIKI, RUNBOOK = "https://wiki.example/a", "https://wiki.example/b"


def links(curator, urn):
    return [(it["url"], it["description"]) for it in curator.stored(urn, "institutionalMemory")["elements"]]


def is_found(curator, urn):
    selection = "searchResults { entity { urn } }"
    return urns(curator.ask.with_input("searchAcrossEntities", selection, orFilters=only("urn", urn))) == [
        urn
    ]


def test_a_link_is_known_by_its_url_and_label(curator):
    urn = curator.new_table()
    for label in ("Wiki", "Wiki", "Notes"):
        curator.addLink(resourceUrn=urn, linkUrl=WIKI, label=label)
    assert links(curator, urn) == [(WIKI, "Wiki"), (WIKI, "Notes")]
    assert curator.stored_aspect(urn, "institutionalMemory").version == 2
    created = curator.stored(urn, "institutionalMemory")["elements"][0]["createStamp"]

    current = {"resourceUrn": urn, "currentUrl": WIKI, "currentLabel": "Wiki"}
    assert "already has" in curator.refusal("updateLink", linkUrl=WIKI, label="Notes", **current)[1]
    curator.updateLink(linkUrl=RUNBOOK, label="Runbook", **current)
    assert "has no entry" in curator.refusal("updateLink", linkUrl=WIKI, label="x", **current)[1]
    curator.upsertLink(
        resourceUrn=urn, linkUrl=RUNBOOK, label="Runbook", settings={"showInAssetPreview": True}
    )
    first = curator.stored(urn, "institutionalMemory")["elements"][0]
    assert (first["createStamp"], first["settings"]) == (created, {"showInAssetPreview": True})
    assert first["updateStamp"]["time"] >= created["time"]

    curator.removeLink(resourceUrn=urn, linkUrl=WIKI, label="Other")
    assert links(curator, urn) == [(RUNBOOK, "Runbook"), (WIKI, "Notes")]
    curator.removeLink(resourceUrn=urn, linkUrl=WIKI)
    assert links(curator, urn) == [(RUNBOOK, "Runbook")]


def test_links_added_at_once_all_stay(curator):
    urn, labels = curator.new_table(), list("abcdef")
    with ThreadPoolExecutor(len(labels)) as threads:
        list(threads.map(lambda label: curator.addLink(resourceUrn=urn, linkUrl=WIKI, label=label), labels))
    assert sorted(links(curator, urn)) == [(WIKI, label) for label in labels]


def test_a_table_and_a_column_are_deprecated(curator):
    urn, newer = curator.new_table(), dataset("newer")
    curator.updateDeprecation(urn=urn, deprecated=True, note="Old", decommissionTime=5, replacement=newer)
    stated = {"deprecated": True, "note": "Old", "decommissionTime": 5, "replacement": newer}
    assert curator.stored(urn, "deprecation") == stated | {"actor": SYSTEM_ACTOR}

    column = {"resourceUrn": urn, "subResourceType": "DATASET_FIELD", "subResource": "buyer"}
    curator.batchUpdateDeprecation(deprecated=False, resources=[{"resourceUrn": urn}, column])
    curator.updateDeprecation(urn=urn, subResource="id", deprecated=True)
    plain = {"deprecated": False, "note": "", "actor": SYSTEM_ACTOR}
    assert (
        curator.stored(urn, "deprecation") == curator.stored(column_urn(urn, "buyer"), "deprecation") == plain
    )
    assert curator.stored(column_urn(urn, "id"), "deprecation")["deprecated"] is True


def test_a_soft_delete_leaves_search_at_once_and_is_undone(curator):
    urn = curator.new_table()
    assert curator.refusal("batchUpdateSoftDeleted", urns=[urn, dataset(unique())], deleted=True)[0] == 400
    assert curator.stored(urn, "status") is None
    curator.batchUpdateSoftDeleted(urns=[urn], deleted=True)
    assert not is_found(curator, urn)
    curator.batchUpdateSoftDeleted(urns=[urn], deleted=False)
    assert is_found(curator, urn)


def test_a_stage_follows_only_those_that_it_allows(curator):
    def stage(**more):
        info = {"name": "Stage", "settings": {}, "created": STAMP, "lastModified": STAMP} | more
        return curator.new("urn:li:lifecycleStageType:%s", lifecycleStageTypeInfo=info)

    urn, draft = curator.new_table(status={"removed": True}), stage()
    review = stage(transitionPolicy={"allowedPreviousStages": [draft]})
    for refused, cause in ((review, "cannot follow"), (stage(entityTypes=["chart"]), "does not apply")):
        assert cause in curator.refusal("setLifecycleStage", urn=urn, lifecycleStageUrn=refused)[1]
    for each in (draft, review):
        curator.setLifecycleStage(urn=urn, lifecycleStageUrn=each)
    assert curator.stored(urn, "status")["lifecycleStage"] == review
    curator.setLifecycleStage(urn=urn)
    assert curator.stored(urn, "status").keys() == {"removed", "lifecycleLastUpdated"}


def test_a_table_takes_a_name_an_embed_and_a_logical_parent(curator):
    urn, parent = curator.new_table(), curator.new_table()
    curator.updateName(urn=urn, name="Renamed")
    curator.updateEmbed(urn=urn, renderUrl=WIKI)
    curator.setLogicalParent(resourceUrn=urn, parentUrn=parent)
    selection = "name ... on Dataset { embed { renderUrl } logicalParent { urn } }"
    found = {"name": "Renamed", "embed": {"renderUrl": WIKI}, "logicalParent": {"urn": parent}}
    assert curator.ask.entity(urn, selection) == found
    curator.setLogicalParent(resourceUrn=urn)
    assert curator.ask.entity(urn, selection) == found | {"logicalParent": None}
    assert "itself" in curator.refusal("setLogicalParent", resourceUrn=urn, parentUrn=urn)[1]
    assert "must not be empty" in curator.refusal("updateName", urn=urn, name=" ")[1]
    assert "cannot be renamed" in curator.refusal("updateName", urn=STEWARD, name="x")[1]


def test_each_reported_operation_is_a_point(curator):
    urn = curator.new_table()
    report = {"urn": urn, "operationType": "INSERT", "sourceType": "DATA_PROCESS", "timestampMillis": 7}
    properties = [{"key": "job", "value": "load"}]
    for _ in range(2):
        curator.reportOperation(**report, numAffectedRows=3, partition="day=1", customProperties=properties)
    point = {"operationType": "INSERT", "lastUpdatedTimestamp": 7, "numAffectedRows": 3, "partition": "day=1"}
    selection = f"... on Dataset {{ operations {{ {' '.join(point)} customProperties {{ key value }} }} }}"
    assert curator.ask.entity(urn, selection) == {
        "operations": [point | {"customProperties": properties}] * 2
    }


def test_the_last_linked_version_is_the_latest_until_it_is_unlinked(curator):
    versions, old, new = f"urn:li:versionSet:({unique()},dataset)", curator.new_table(), curator.new_table()
    latest = "latestVersion { urn }"
    curator.linkAssetVersion(versionSet=versions, linkedEntity=old, version="1")
    linked = curator.linkAssetVersion(
        latest, versionSet=versions, linkedEntity=new, version="2", sourceTimestamp=5, sourceCreator="ann"
    )
    assert linked == {"latestVersion": {"urn": new}}
    stored = curator.stored(new, "versionProperties")
    assert (stored["sortId"], stored["version"]) == ("AAAAAAAB", {"versionTag": "2"})
    assert stored["sourceCreatedTimestamp"] == {"time": 5, "actor": "urn:li:corpuser:ann"}
    assert (is_found(curator, old), is_found(curator, new)) == (False, True)
    for other, cause in (
        ("(other,dataset)", "another version set"),
        ("(other,chart)", "not a version set for"),
    ):
        link = {"versionSet": f"urn:li:versionSet:{other}", "linkedEntity": new, "version": "3"}
        assert cause in curator.refusal("linkAssetVersion", **link)[1]

    unlinked = curator.unlinkAssetVersion(latest, versionSet=versions, unlinkedEntity=new)
    assert unlinked == {"latestVersion": {"urn": old}}
    assert (curator.stored(new, "versionProperties"), is_found(curator, old)) == (None, True)
    assert curator.unlinkAssetVersion(latest, versionSet=versions, unlinkedEntity=old) == {
        "latestVersion": None
    }


def tag_update(name):
    return {"tags": [{"tag": {"urn": f"urn:li:tag:{name}", "name": name}}]}


@pytest.mark.parametrize(
    ("name", "urn"),
    [
        ("updateDataset", dataset("%s")),
        ("updateChart", "urn:li:chart:(looker,%s)"),
        ("updateDashboard", "urn:li:dashboard:(looker,%s)"),
        ("updateNotebook", "urn:li:notebook:(querybook,%s)"),
        ("updateDataFlow", "urn:li:dataFlow:(airflow,%s,prod)"),
        ("updateDataJob", "urn:li:dataJob:(urn:li:dataFlow:(airflow,flow,prod),%s)"),
    ],
)
def test_an_update_replaces_tags_owners_and_description(curator, name, urn):
    urn = curator.new(urn, globalTags=tags("old"), ownership=owners("old"))
    update = {
        "tags": tag_update("new"),
        "ownership": {"owners": [{"owner": TEAM, "type": "DATAOWNER"}]},
        "editableProperties": {"description": "Edited"},
    }
    reply = getattr(curator, name)(
        "description ownership { owners { owner { urn } type } }", urn=urn, **update
    )
    assert reply == {
        "description": "Edited",
        "ownership": {"owners": [{"owner": {"urn": TEAM}, "type": "DATAOWNER"}]},
    }
    assert curator.stored(urn, "globalTags") == tags("new")
    assert "is not a URN of a" in curator.refusal(name, urn=STEWARD, tags=tag_update("new"))[1]


def test_datasets_are_updated_together_or_not_at_all(curator):
    first, second = curator.new_table(), curator.new_table()
    column = {"fieldPath": "id", "description": "Key", "globalTags": tag_update("key")}
    updates = [
        {"urn": first, "update": {"editableSchemaMetadata": {"editableSchemaFieldInfo": [column]}}},
        {"urn": second, "update": {"deprecation": {"deprecated": True, "note": "Old"}}},
        {"urn": second, "update": {"institutionalMemory": {"elements": [{"url": WIKI, "author": STEWARD}]}}},
    ]
    assert (
        curator.refusal("updateDatasets", input=[*updates, {"urn": dataset(unique()), "update": {}}])[0]
        == 400
    )
    assert curator.stored(first, "editableSchemaMetadata") is None

    assert curator.updateDatasets(input=updates) == [{"urn": each["urn"]} for each in updates]
    edited = curator.stored(first, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    assert edited == [column | {"globalTags": tags("key")}]
    assert (curator.stored(second, "deprecation")["note"], links(curator, second)) == ("Old", [(WIKI, "")])


def add(path, value):
    return {"op": "ADD", "path": path, "value": value}


def test_a_patch_takes_json_or_plain_text_and_can_create_a_term(curator):
    patch = [add("/name", "Net margin"), add("/definition", '"12"'), add("/termSource", "INTERNAL")]
    metadata = {"runId": "by-hand", "properties": [{"key": "from", "value": "test"}]}
    reply = curator.patchEntity(
        "urn name success error",
        entityType="glossaryTerm",
        aspectName="glossaryTermInfo",
        patch=patch,
        systemMetadata=metadata,
    )
    urn = reply.pop("urn")
    assert reply == {"name": "Net margin", "success": True, "error": None}
    assert curator.ask.entity(urn, "name description") == {"name": "Net margin", "description": "12"}
    assert (curator.stored_aspect(urn, "glossaryTermInfo").run_id, is_found(curator, urn)) == (
        "by-hand",
        True,
    )


def test_patches_apply_together_or_not_at_all(curator):
    urn = curator.new_table(globalTags=tags("old"))
    tagging = {
        "urn": urn,
        "aspectName": "globalTags",
        "patch": [add("/tags/urn:li:tag:new", '{"tag": "urn:li:tag:new"}')],
    }
    tagging["arrayPrimaryKeys"] = [{"arrayField": "tags", "keys": ["tag"]}]
    stale = tagging | {"headers": [{"key": "If-Version-Match", "value": "9"}]}
    refused = curator.patchEntities("success error", input=[tagging, stale])
    assert [(it["success"], "If-Version-Match" in it["error"]) for it in refused] == [(False, True)] * 2
    assert curator.stored(urn, "globalTags") == tags("old")
    assert curator.patchEntities("success", input=[tagging]) == [{"success": True}]
    assert curator.stored(urn, "globalTags") == tags("old", "new")
