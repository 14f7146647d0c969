"""Edits of a column, and its impact, whichever way it is spelled."""

from unittest import mock

import pytest

from streams.model.privileges import ANYONE
from streams.model.urns.urn import column_urn
from streams.rules.curation import columns
from streams.service.auth.authorizer import Authorizer
from streams.service.read.entities import get_entities
from streams.service.read.profile import profile
from tests.support.aspects import column, schema, tags, typed
from tests.support.graphql import EXPORT, JOB, ORDERS, PII, RAW, RAW_ID, REPORT
from tests.support.lineage import store, tables
from tests.support.mutations import Curator
from tests.support.samples import dataset, unique


@pytest.fixture
def retag(ask):
    def change(mutation, urn, name):
        query = f"mutation ($in: TagAssociationInput!) {{ {mutation}(input: $in) }}"
        given = {"tagUrn": PII, "resourceUrn": urn, "subResourceType": "DATASET_FIELD", "subResource": name}
        assert ask(query, **{"in": given})

    return change


def labels(backend, urn):
    columns = profile(backend, Authorizer(backend.model, ANYONE), urn).columns
    return {each.name: [label.urn for label in each.labels] for each in columns}


def test_a_tag_outlasts_a_retype_and_is_then_removed(backend, ask, retag):
    """Case 27."""
    [urn] = tables("a")
    store(backend, (urn, "schemaMetadata", schema(column(typed("int")))))
    retag("addTag", urn, "amount")
    store(backend, (urn, "schemaMetadata", schema(column(typed("double"), "DOUBLE"))))
    assert labels(backend, urn) == {"amount": [PII]}
    selection = (
        "editableSchemaMetadata { editableSchemaFieldInfo { fieldPath tags { tags { tag { urn } } } } }"
    )
    assert ask.entity(urn, f"... on Dataset {{ {selection} }}")["editableSchemaMetadata"] == {
        "editableSchemaFieldInfo": [{"fieldPath": typed("double"), "tags": {"tags": [{"tag": {"urn": PII}}]}}]
    }
    retag("removeTag", urn, "amount")
    assert labels(backend, urn) == {"amount": []}
    assert PII.encode() not in get_entities(backend, [urn])[urn].aspects["editableSchemaMetadata"].json


def test_edits_under_several_spellings_become_one(backend, retag):
    [urn] = tables("a")
    edits = [
        {"fieldPath": typed("int"), "globalTags": tags("pii"), "description": "old"},
        {"fieldPath": "dropped", "globalTags": tags("pii")},
        {"fieldPath": "amount", "globalTags": tags("pii", "gold"), "description": "new"},
    ]
    store(
        backend,
        (urn, "schemaMetadata", schema(column(typed("double")))),
        (urn, "editableSchemaMetadata", {"editableSchemaFieldInfo": edits}),
    )
    retag("removeTag", urn, "amount")
    assert get_entities(backend, [urn])[urn].values()["editableSchemaMetadata"][
        "editableSchemaFieldInfo"
    ] == [
        {"fieldPath": typed("double"), "globalTags": tags("gold"), "description": "new"},
        edits[1],
    ]


def test_a_keys_field_and_a_values_field_are_edited_and_shown_apart(backend, retag):
    [urn] = tables("a", "kafka")
    key, value = typed("int", "id", key=True), typed("int", "id")
    store(backend, (urn, "schemaMetadata", schema(column(key), column(value))))
    retag("addTag", urn, "id")
    assert labels(backend, urn) == {"[key=True].id": [], "id": [PII]}
    retag("addTag", urn, key)
    retag("removeTag", urn, value)
    assert labels(backend, urn) == {"[key=True].id": [PII], "id": []}


def test_a_column_that_is_an_entity_stays_that_entity_through_a_retype(backend, ask):
    [urn] = tables("a")
    old, new = column_urn(urn, typed("int")), column_urn(urn, typed("double"))
    store(backend, (old, "globalTags", tags("pii")), (urn, "schemaMetadata", schema(column(typed("double")))))
    shown = ask.entity(urn, "... on Dataset { schemaMetadata { fields { schemaFieldEntity { urn } } } }")
    assert shown["schemaMetadata"]["fields"] == [{"schemaFieldEntity": {"urn": old}}]
    query = "mutation ($in: TagAssociationInput!) { removeTag(input: $in) }"
    ask(query, **{"in": {"tagUrn": PII, "resourceUrn": new}})
    found = get_entities(backend, [old, new])
    assert (list(found), found[old].values()["globalTags"]) == ([old], tags())


def test_both_ways_to_ask_for_a_columns_impact_mark_what_is_only_possible(ask):
    selection = "entity { urn } certainty"
    searched = ask.with_input(
        "searchAcrossLineage", f"searchResults {{ {selection} }}", urn=RAW_ID, direction="DOWNSTREAM"
    )
    asked = ask.with_input("impact", f"isNarrowed results {{ {selection} columns }}", urn=RAW, column="id")
    expected = {ORDERS: "CERTAIN", JOB: "CERTAIN", REPORT: "CERTAIN", EXPORT: "POSSIBLE"}
    for results in (searched["searchResults"], asked["results"]):
        assert {each["entity"]["urn"]: each["certainty"] for each in results} == expected
    assert (asked["results"][0]["columns"], asked["isNarrowed"]) == (["buyer", "id"], False)


def test_a_batch_goes_through_a_tables_edits_once(ask, backend):
    names, curator = [f"c{at}" for at in range(50)], Curator(backend, ask)
    described = [{"fieldPath": name, "description": name} for name in names[:25]]
    urn = curator.new(
        dataset(unique()),
        schemaMetadata=schema(*map(column, names)),
        editableSchemaMetadata={"editableSchemaFieldInfo": described},
    )
    resources = [{"resourceUrn": urn, "subResource": name} for name in [*names, names[-1]]]
    with mock.patch.object(columns, "column_id_in", wraps=columns.column_id_in) as looked_up:
        curator.batchAddTags(tagUrns=[PII], resources=resources)

    entries = curator.stored(urn, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    tagged = {"globalTags": {"tags": [{"tag": PII}]}}
    assert entries == [each | tagged for each in [*described, *({"fieldPath": it} for it in names[25:])]]
    assert looked_up.call_count == len(described)
