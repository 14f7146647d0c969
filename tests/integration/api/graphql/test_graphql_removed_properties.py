"""A soft-deleted structured property is hidden from every read and search, and comes back whole."""

import pytest

from streams.model.pipeline.records import Origin, propose
from streams.rules.lineage.claims import BY_HAND
from streams.service.lifecycle.references import delete_references
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from tests.support.clients import encoded
from tests.support.graphql import only, urns
from tests.support.samples import dataset, unique
from tests.support.search import put
from tests.support.stack import drain

VALUES = "structuredProperties"


def values(*properties):
    return {VALUES: {"properties": [{"propertyUrn": it, "values": [{"string": "x"}]} for it in properties]}}


@pytest.fixture
def scene(backend):
    """A table with the values of two properties, of which the first is soft-deleted."""
    table, names = dataset(unique()), (unique(), unique())
    gone, kept = properties = [f"urn:li:structuredProperty:{name}" for name in names]
    for urn, name in zip(properties, names, strict=True):
        definition = {"qualifiedName": name, "valueType": "urn:li:dataType:datahub.string", "entityTypes": []}
        put(backend, {urn: {"propertyDefinition": definition}})
    put(backend, {table: values(gone, kept)})
    put(backend, {gone: {"status": {"removed": True}}})
    return table, gone, kept


def test_its_values_are_hidden_until_it_returns(ask, backend, scene):
    table, gone, kept = scene
    paths = ["/entitiesV2/{}", "/openapi/v3/entity/dataset/{}", f"/aspects/{{}}?aspect={VALUES}&version=0"]

    def reads():
        selection = f"{VALUES} {{ properties {{ propertyUrn }} }} aspects {{ payload }}"
        return [
            str(ask.entity(table, selection)),
            *(ask.http.get(it.format(encoded(table))).text for it in paths),
        ]

    assert [(gone in each, kept in each) for each in reads()] == [(False, True)] * 4
    for metadata in (None, BY_HAND):  # a client writes back what it has read
        write(backend, [propose(table, VALUES, values(kept)[VALUES], system_metadata=metadata)], Origin())
    put(backend, {gone: {"status": {"removed": False}}})
    assert [(gone in each, kept in each) for each in reads()] == [(True, True)] * 4


def test_its_values_are_left_out_of_a_search_document(ask, backend, scene):
    table, _, kept = scene
    drain(backend, "search")
    document = ask.http.post("/openapi/operations/elasticSearch/entity/raw", json=[table]).json()[table]
    shown = {name: value for name, value in document.items() if name.startswith(VALUES)}
    assert shown == {f"{VALUES}.{kept.rpartition(':')[2]}": ["x"]}


def test_it_cannot_be_searched_by(ask, backend, scene):
    table, *properties = scene
    gone, kept = (f"{VALUES}.{urn.rpartition(':')[2]}" for urn in properties)
    drain(backend, "search")
    found = ask.with_input(
        "searchAcrossEntities", "searchResults { entity { urn } }", orFilters=only(kept, "x")
    )
    assert urns(found) == [table]
    for field, asked in (
        ("search", f'filters: {{field: "{gone}.keyword", value: "x"}}'),
        ("search", f'query: "/q {gone}:x"'),
        ("scroll", f'sortInput: {{sortCriterion: {{field: "{gone}"}}}}'),
        ("search", f'searchFlags: {{fetchExtraFields: "{gone}"}}'),
        ("aggregate", f'facets: ["{gone}"]'),
    ):
        code, message = ask.error(f"{{ {field}AcrossEntities(input: {{{asked}}}) {{ __typename }} }}")
        assert (code, "Cannot filter on deleted Structured Property" in message) == (400, True)


def test_reference_clean_up_removes_its_values(backend, scene):
    table, gone, kept = scene
    assert delete_references(backend, gone, Origin()).total == 1
    assert get_entities(backend, [table])[table].values()[VALUES] == values(kept)[VALUES]
