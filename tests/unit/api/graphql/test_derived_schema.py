"""The schema that comes from the model and the resolvers' tables."""

from collections import Counter

import pytest
from graphql import get_named_type, print_type, validate_schema

from streams.api.graphql.engine.executor import OBJECT_TYPES
from streams.api.graphql.engine.fields import having
from streams.api.graphql.schema import schema_of, table_rows
from streams.model.metamodel.registry import Model


def test_the_schema_is_valid(model):
    assert validate_schema(schema_of(model)) == []


def test_every_row_of_the_tables_takes_effect_and_none_is_there_twice(model):
    schema, idle = schema_of(model), []
    types = {name: [named] for name, named in schema.type_map.items()}
    for entity in model.entities.values():
        for aspect in entity.aspects:
            types.setdefault(having(aspect), []).append(schema.extensions[OBJECT_TYPES][entity.name])
    for target, rows in table_rows().items():
        served = {name for named in types.get(target, ()) for name in named.fields}
        idle += [f"{target}.{row.name}" for row in rows if (row.name in served) == (row.source is None)]
        idle += [f"{target}.{name}" for name, times in Counter(row.name for row in rows).items() if times > 1]
    assert idle == []


def test_every_root_field_has_a_row(model):
    schema = schema_of(model)
    for root in ("Query", "Mutation"):
        lookups = {name for name, it in schema.type_map[root].fields.items() if list(it.args) == ["urn"]}
        lookups.add("dataset")  # it also takes `separateSiblings`
        assert schema.type_map[root].fields.keys() - lookups <= {row.name for row in table_rows()[root]}


def record(name, fields, **more):
    fields = [{"name": field, "type": of_type} for field, of_type in fields.items()]
    return {"type": "record", "name": f"com.acme.{name}", "fields": fields, **more}


def aspect(name, fields, record_name="Thing", entities=("dataset",)):
    return record(record_name, fields, Aspect={"name": name, "entities": list(entities)})


@pytest.fixture(scope="module")
def awkward(model):
    """Custom schemas with names that are taken or not allowed, and with each kind of Avro type."""
    enum = {"type": "enum", "name": "Flag", "symbols": ["true", "false"]}
    kinds = {
        "choice": ["string", "double", record("Inner", {"n": "int"})],
        "counts": {"type": "map", "values": {"type": "array", "items": "long"}},
        "flag": enum,
        "nothing": record("Empty", {}),
        "next": ["null", "com.acme.Kinds"],
        "__hidden": "bytes",
    }
    key = record("SearchKey", {"type": "string"}, Aspect={"name": "searchKey", "keyForEntity": "search"})
    status = record("StatusKey", {"id": "int"}, Aspect={"name": "statusKey", "keyForEntity": "status"})
    custom = [
        aspect("all-kinds", kinds, "Kinds"),
        aspect("lineage", {"a": record("Owner", {"nick": "string"})}, "Dataset"),
        aspect("first", {"a": "int"}),
        aspect("second", {"b": "int"}, entities=["dataset", "search"]),
    ]
    return schema_of(Model([*(each.schema for each in model.aspects.values()), key, status, *custom]))


def test_custom_schemas_leave_datahubs_names_alone(model, awkward):
    assert validate_schema(awkward) == []
    for name in ("Owner", "Status", "Ownership"):
        assert print_type(awkward.type_map[name]) == print_type(schema_of(model).type_map[name])
    dataset, query = awkward.type_map["Dataset"].fields, awkward.query_type.fields
    assert {name: str(dataset[name].type) for name in ("lineage", "lineageAspect", "first", "second")} == {
        "lineage": "EntityLineageResult",
        "lineageAspect": "AcmeDataset",
        "first": "Thing",
        "second": "AcmeThing",
    }
    assert str(awkward.type_map["AcmeDataset"].fields["a"].type) == "AcmeOwner"
    assert {name: str(query[name].type) for name in ("search", "searchEntity", "status")} == {
        "search": "SearchResults",
        "searchEntity": "Search",
        "status": "StatusEntity",
    }


def test_each_kind_of_avro_type_has_a_graphql_type(awkward):
    def fields(named):
        return {name: str(field.type) for name, field in get_named_type(named).fields.items()}

    assert fields(awkward.type_map["Dataset"].fields["all_kinds"].type) == {
        "choice": "KindsChoiceValue",
        "counts": "[LongListMapEntry]",
        "flag": "String",
        "nothing": "Boolean",
        "next": "Kinds",
        "x__hidden": "String",
    }
    assert fields(awkward.type_map["KindsChoiceValue"]) == {
        "stringValue": "String",
        "doubleValue": "Float",
        "inner": "Inner",
    }
    assert fields(awkward.type_map["LongListMapEntry"]) == {"key": "String", "value": "[Long]"}
