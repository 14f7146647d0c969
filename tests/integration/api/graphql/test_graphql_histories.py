"""The past of a schema, a document and a term."""

from tests.support.aspects import column, schema, typed
from tests.support.graphql import RAW, REVENUE
from tests.support.lineage import moment
from tests.support.samples import STAMP, dataset, unique
from tests.support.search import put


def write_in_turn(backend, urn, aspect, *values):
    """Writes each in a millisecond of its own, since a timeline joins the changes of one."""
    for value in values:
        put(backend, {urn: {aspect: value}})
        moment(backend)


def test_a_schemas_versions_and_the_last_change_to_each_column(ask, backend):
    urn = dataset(unique())
    kept, added, retyped = column("id"), column("note", "TEXT"), column(typed("double"), "DOUBLE")
    write_in_turn(
        backend,
        urn,
        "schemaMetadata",
        schema(kept, column(typed("int")), column("userName", "CHAR"), column("old", "DATE")),
        schema(kept, column(typed("int")), column("userName", "CHAR"), column("old", "DATE"), added),
        schema(kept, retyped, column("user_name", "CHAR"), added),
    )

    def blame(**given):
        selection = """version { semanticVersion }
          schemaFieldBlameList { fieldPath schemaFieldChange { lastSchemaFieldChange } }"""
        found = ask.with_input("getSchemaBlame", selection, datasetUrn=urn, **given)
        changes = found["schemaFieldBlameList"]
        return {it["fieldPath"]: it["schemaFieldChange"]["lastSchemaFieldChange"] for it in changes}

    selection = "latestVersion { semanticVersion } semanticVersionList { semanticVersion }"
    versions = ask.with_input("getSchemaVersionList", selection, datasetUrn=urn)
    assert [it["semanticVersion"] for it in versions["semanticVersionList"]] == ["1.0.0", "0.1.0", "0.0.0"]
    assert versions["latestVersion"] == {"semanticVersion": "1.0.0"}
    assert ask.with_input("getSchemaVersionList", selection, datasetUrn=dataset(unique())) is None
    assert blame() == {
        "id": "Added in v0.0.0",
        "note": "Added in v0.1.0",
        typed("double"): "Modified in v1.0.0",
        "user_name": "Modified in v1.0.0",
    }
    assert blame(version="0.0.0") == dict.fromkeys(["id", typed("int"), "userName", "old"], "Added in v0.0.0")


def test_a_documents_changes_come_newest_first(ask, backend):
    urn = f"urn:li:document:{unique()}"
    first = {"title": "A", "status": {"state": "UNPUBLISHED"}, "contents": {"text": "x"}}
    values = [first | {"created": STAMP, "lastModified": STAMP}]
    for change in (
        {"title": "B"},
        {"contents": {"text": "y"}},
        {"status": {"state": "PUBLISHED"}},
        {"parentDocument": {"document": "urn:li:document:top"}},
        {"relatedAssets": [{"asset": RAW}]},
        {"relatedDocuments": [{"document": "urn:li:document:top"}]},
    ):
        values.append(values[-1] | change)
    write_in_turn(backend, urn, "documentInfo", *values)
    since = moment(backend)
    moment(backend)
    put(backend, {urn: {"status": {"removed": True}}})

    def changes(arguments=""):
        selection = f"... on Document {{ changeHistory{arguments} {{ changeType details {{ key value }} }} }}"
        return ask.entity(urn, selection)["changeHistory"]

    parts = ("RELATED_DOCUMENTS", "RELATED_ASSETS", "PARENT", "STATE", "TEXT", "TITLE")
    assert [it["changeType"] for it in changes()] == [
        "DELETED",
        *(f"{it}_CHANGED" for it in parts),
        "CREATED",
    ]
    assert changes()[-2]["details"] == [{"key": "oldTitle", "value": "A"}, {"key": "newTitle", "value": "B"}]
    assert changes("(limit: 1)") == changes(f"(startTimeMillis: {since + 1})") == changes()[:1]


def test_a_terms_timeline_has_its_related_terms(ask, backend):
    urn = f"urn:li:glossaryTerm:{unique()}"
    write_in_turn(backend, urn, "glossaryRelatedTerms", {"isRelatedTerms": [REVENUE]}, {})
    selection = "changeTransactions { changes { operation modifier } }"
    found = ask.with_input("getTimeline", selection, urn=urn, changeCategories=["GLOSSARY_TERM"])
    assert [it["changes"] for it in found["changeTransactions"]] == [
        [{"operation": operation, "modifier": REVENUE}] for operation in ("ADD", "REMOVE")
    ]
