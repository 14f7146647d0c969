"""Documents, queries, views, posts and structured properties."""

import pytest

from streams.model.urns.urn import column_urn
from tests.support.graphql import ORDERS, RAW, urns
from tests.support.samples import unique

TEXT = {"text": "How orders are counted"}
STRING, NUMBER = (f"urn:li:dataType:datahub.{name}" for name in ("string", "number"))
DATASETS, COLUMNS = (f"urn:li:entityType:datahub.{name}" for name in ("dataset", "schemaField"))
VALUES = "properties { associatedUrn structuredProperty { urn } values { stringValue numberValue } }"


def test_a_document_is_written_and_revised(curator):
    table, other = curator.new_table(), curator.createDocument(contents=TEXT)
    urn = curator.createDocument(title="Orders", contents=TEXT, subType="FAQ", relatedAssets=[table])
    first = curator.stored(urn, "documentInfo")
    assert (first["status"], first["relatedAssets"]) == ({"state": "UNPUBLISHED"}, [{"asset": table}])
    assert curator.stored(urn, "documentSettings")["showInGlobalContext"] is True

    curator.updateDocumentContents(urn=urn, contents={"text": "Anew"}, subType="Guide")
    curator.updateDocumentRelatedEntities(urn=urn, relatedDocuments=[other])
    curator.updateDocumentStatus(urn=urn, state="PUBLISHED")
    curator.updateDocumentSettings(urn=urn, showInGlobalContext=False)
    info = curator.stored(urn, "documentInfo")
    assert info["lastModified"]["time"] > first["lastModified"]["time"]
    assert info == first | {
        "contents": {"text": "Anew"},
        "relatedDocuments": [{"document": other}],
        "status": {"state": "PUBLISHED"},
        "lastModified": info["lastModified"],
    }
    assert curator.stored(urn, "documentSettings")["showInGlobalContext"] is False
    assert curator.stored(urn, "subTypes") == {"typeNames": ["Guide"]}
    curator.updateDocumentSubType(urn=urn)
    curator.updateDocumentRelatedEntities(urn=urn, relatedAssets=[])
    assert (
        curator.stored(urn, "subTypes")["typeNames"],
        curator.stored(urn, "documentInfo")["relatedAssets"],
    ) == ([], [])


def test_a_document_is_deleted_with_those_below_it(curator):
    top = curator.createDocument(contents=TEXT)
    middle, moved = (curator.createDocument(contents=TEXT, parentDocument=top) for _ in range(2))
    low = curator.createDocument(contents={"text": "NUL is written \\u0000"})
    curator.moveDocument(urn=low, parentDocument=middle)
    curator.moveDocument(urn=moved)
    assert "cannot be moved under" in curator.refusal("moveDocument", urn=top, parentDocument=low)[1]
    curator.deleteDocument(urn=top)
    assert [curator.stored(it, "status") for it in (top, middle, low, moved)] == [
        *[{"removed": True}] * 3,
        None,
    ]
    assert "is deleted" in curator.refusal("moveDocument", urn=moved, parentDocument=top)[1]


def test_a_query_is_saved_changed_and_deleted(curator):
    first, second = curator.new_table(), curator.new_table()
    statement = {"value": "select 1", "language": "SQL"}
    urn = curator.createQuery(
        properties={"name": "One", "statement": statement}, subjects=[{"datasetUrn": first}]
    )
    selection = (
        "properties { name description source statement { value language } } subjects { dataset { urn } }"
    )
    properties = {"name": "One", "description": "Counts", "source": "MANUAL", "statement": statement}
    updated = curator.updateQuery(selection, urn=urn, properties={"description": "Counts"})
    assert updated == {"properties": properties, "subjects": [{"dataset": {"urn": first}}]}
    updated = curator.updateQuery(selection, urn=urn, subjects=[{"datasetUrn": second}])
    assert updated == {"properties": properties, "subjects": [{"dataset": {"urn": second}}]}
    curator.deleteQuery(urn=urn)
    assert not curator.exists(urn)


def test_a_view_filters_searches_until_it_is_deleted(curator):
    def definition(operator):
        filters = [{"field": "urn", "values": [ORDERS]}, {"field": "urn", "value": RAW}]
        return {"entityTypes": ["DATASET"], "filter": {"operator": operator, "filters": filters}}

    def shown():
        selection = "searchResults { entity { urn } }"
        return sorted(urns(curator.ask.with_input("searchAcrossEntities", selection, viewUrn=view)))

    view = curator.createView(viewType="GLOBAL", name="Shop", definition=definition("OR"))
    assert shown() == [ORDERS, RAW]
    updated = curator.updateView(
        "name viewType definition { entityTypes }", urn=view, definition=definition("AND")
    )
    assert updated == {"name": "Shop", "viewType": "GLOBAL", "definition": {"entityTypes": ["DATASET"]}}
    assert shown() == []
    curator.deleteView(urn=view)
    assert not curator.exists(view)


def test_a_post_about_a_column_is_created_changed_and_deleted(curator):
    table, kind = curator.new_table(), {"postType": "ENTITY_ANNOUNCEMENT"}
    content = {"contentType": "TEXT", "title": "Moving", "description": "Soon"}
    assert curator.createPost(content=content, resourceUrn=table, subResource="id", **kind) is True
    edges = "relationships(input: {direction: INCOMING}) { relationships { entity { urn } } }"
    (edge,) = curator.ask.entity(column_urn(table, "id"), edges)["relationships"]["relationships"]
    post = edge["entity"]["urn"]
    curator.updatePost(
        urn=post, content={"contentType": "LINK", "title": "Moved", "link": "https://a.example"}, **kind
    )
    info = curator.stored(post, "postInfo")
    assert info["content"] == {"type": "LINK", "title": "Moved", "link": "https://a.example"}
    assert info["created"] < info["lastModified"] == info["auditStamp"]["time"]
    curator.deletePost(urn=post)
    assert not curator.exists(post)


def new_property(curator, value_type=STRING, **more):
    return curator.createStructuredProperty(
        qualifiedName=unique(), valueType=value_type, entityTypes=[DATASETS], **more
    )


def assigning(urn, *values):
    wrapped = [{"stringValue" if isinstance(it, str) else "numberValue": it} for it in values]
    return {"structuredPropertyUrn": urn, "values": wrapped}


def test_a_definition_is_widened_in_one_version(curator):
    urn = new_property(curator, allowedValues=[{"stringValue": "a"}], settings={"showInAssetSummary": True})
    curator.updateStructuredProperty(
        urn=urn,
        displayName="Tier",
        newAllowedValues=[{"stringValue": "a", "description": "Best"}, {"stringValue": "b"}],
        newEntityTypes=[DATASETS, COLUMNS],
        setCardinalityAsMultiple=True,
        settings={"showAsAssetBadge": True},
    )
    stored = curator.stored_aspect(urn, "propertyDefinition")
    expected = {
        "qualifiedName": urn.removeprefix("urn:li:structuredProperty:"),
        "displayName": "Tier",
        "allowedValues": [{"value": {"string": "a"}, "description": "Best"}, {"value": {"string": "b"}}],
        "entityTypes": [DATASETS, COLUMNS],
        "cardinality": "MULTIPLE",
    }
    assert (stored.version, {name: stored.value()[name] for name in expected}) == (2, expected)
    settings = curator.stored(urn, "structuredPropertySettings")
    assert settings["showInAssetSummary"] and settings["showAsAssetBadge"]
    assert "isHidden" in curator.refusal("updateStructuredProperty", urn=urn, settings={"isHidden": True})[1]
    curator.deleteStructuredProperty(urn=urn)
    assert not curator.exists(urn)


@pytest.mark.parametrize("column", [None, "id"])
def test_values_are_set_beside_the_others_and_removed(curator, column):
    tier, days, table = new_property(curator), new_property(curator, NUMBER), curator.new_table()
    asset = column_urn(table, column) if column else table

    def entry(urn, text=None, number=None):
        values = [{"stringValue": text, "numberValue": number}]
        return {"associatedUrn": asset, "structuredProperty": {"urn": urn}, "values": values}

    def upsert(*params):
        return curator.upsertStructuredProperties(
            VALUES, assetUrn=asset, structuredPropertyInputParams=params
        )

    upsert(assigning(tier, "gold"), assigning(days, 30))
    for _ in range(2):
        assert upsert(assigning(tier, "silver")) == {
            "properties": [entry(tier, "silver"), entry(days, number=30)]
        }
    assert curator.stored_aspect(asset, "structuredProperties").version == 2
    left = curator.removeStructuredProperties(VALUES, assetUrn=asset, structuredPropertyUrns=[tier])
    assert left == {"properties": [entry(days, number=30)]}


def test_a_value_must_fit_a_definition(curator):
    days, table = new_property(curator, NUMBER), curator.new_table()
    faults = {
        "takes a number": assigning(days, "many"),
        "does not exist": assigning("urn:li:structuredProperty:no", 1),
        "one key out of string, double": {"structuredPropertyUrn": days, "values": [{}]},
    }
    for cause, param in faults.items():
        code, message = curator.refusal(
            "upsertStructuredProperties", assetUrn=table, structuredPropertyInputParams=[param]
        )
        assert (code, cause in message) == (400, True), message
    assert curator.stored(table, "structuredProperties") is None


def test_a_persons_value_replaces_those_that_tools_gave(curator):
    tier, stamp = new_property(curator), {"time": 1, "actor": "urn:li:corpuser:tool"}
    given = [
        {
            "propertyUrn": tier,
            "values": [{"string": name}],
            "attribution": stamp | {"source": f"urn:li:tag:{name}"},
        }
        for name in "ab"
    ]
    table = curator.new_table(structuredProperties={"properties": given})
    curator.upsertStructuredProperties(assetUrn=table, structuredPropertyInputParams=[assigning(tier, "c")])
    (entry,) = curator.stored(table, "structuredProperties")["properties"]
    assert (entry["values"], "attribution" in entry) == ([{"string": "c"}], False)
