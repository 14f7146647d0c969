"""Our schema beside DataHub's. `pytest -s` prints the shares that we serve."""

import pytest
from graphql import (
    GraphQLEnumType,
    GraphQLInputObjectType,
    GraphQLInterfaceType,
    GraphQLList,
    GraphQLNonNull,
    GraphQLUnionType,
    build_schema,
    get_named_type,
    is_required_argument,
)

from streams.api.graphql.schema import schema_of
from tests.support.corpus import corpus_folder

FEWEST = {"Query": 70, "Mutation": 90}


@pytest.fixture(scope="module")
def datahub():
    return build_schema((corpus_folder("datahub-graphql") / "schema.graphql").read_text(), assume_valid=True)


def is_no_stricter(ours, theirs):
    """Whether the types are the same, but that ours may allow null where DataHub's does not."""
    if isinstance(theirs, GraphQLNonNull):
        return is_no_stricter(ours.of_type if isinstance(ours, GraphQLNonNull) else ours, theirs.of_type)
    if isinstance(ours, GraphQLList) and isinstance(theirs, GraphQLList):
        return is_no_stricter(ours.of_type, theirs.of_type)
    return str(ours) == str(theirs)


def among_inputs(where, ours, theirs):
    """All that DataHub takes here, we must take."""
    for name in ours.keys() | theirs.keys():
        if name not in theirs:
            if is_required_argument(ours[name]):
                yield f"{where}.{name} is required, and DataHub lacks it"
        elif name not in ours:
            yield f"{where}.{name} is missing"
        elif not is_no_stricter(ours[name].type, theirs[name].type):
            yield f"{where}.{name} is {ours[name].type}, not {theirs[name].type}"


def contradictions(ours, theirs):
    taken = {
        get_named_type(each.type).name
        for named in theirs.type_map.values()
        for field in getattr(named, "fields", {}).values()
        for each in ([field] if isinstance(named, GraphQLInputObjectType) else field.args.values())
    }
    for name in ours.type_map.keys() & theirs.type_map.keys():
        own, other = ours.type_map[name], theirs.type_map[name]
        # An interface takes every query that a union of its members does.
        widened = isinstance(own, GraphQLInterfaceType) and isinstance(other, GraphQLUnionType)
        if type(own) is not type(other) and not widened:
            yield f"{name} is a {type(own).__name__}, not a {type(other).__name__}"
        elif isinstance(other, GraphQLEnumType):
            missing = other.values.keys() - own.values.keys()
            if missing and (name in taken or missing == other.values.keys()):
                yield f"{name} lacks {', '.join(sorted(missing))}"
        elif isinstance(other, GraphQLInputObjectType):
            yield from among_inputs(name, own.fields, other.fields)
        elif not isinstance(other, GraphQLUnionType):
            yield from among_fields(name, getattr(own, "fields", {}), getattr(other, "fields", {}))
        if isinstance(other, GraphQLUnionType | GraphQLInterfaceType) and (
            widened or type(own) is type(other)
        ):
            members = {each.name for each in theirs.get_possible_types(other)} & ours.type_map.keys()
            for member in members - {each.name for each in ours.get_possible_types(own)}:
                yield f"{member} is not a {name}"


def among_fields(where, ours, theirs):
    for name in ours.keys() & theirs.keys():
        if not is_no_stricter(ours[name].type, theirs[name].type):
            yield f"{where}.{name} is {ours[name].type}, not {theirs[name].type}"
        yield from among_inputs(f"{where}.{name}", ours[name].args, theirs[name].args)


def test_nothing_of_ours_contradicts_datahub(model, datahub):
    assert sorted(contradictions(schema_of(model), datahub)) == []


@pytest.mark.parametrize("root", FEWEST)
def test_most_of_datahubs_root_fields_are_served(model, datahub, root):
    theirs = datahub.type_map[root].fields.keys()
    served = theirs & schema_of(model).type_map[root].fields.keys()
    print(f"\n{root}: {len(served)} of {len(theirs)}. Not served: {', '.join(sorted(theirs - served))}")
    assert len(served) >= FEWEST[root]


def test_the_comparison_finds_each_kind_of_contradiction():
    theirs = """type Query { a(x: Int, e: E): [A]  b: String  c: Int!  u: U  k: K }  type A { n: Int }
      type B { n: Int }  union U = A | B  enum E { X Y }  type K { n: Int }"""
    ours = """type Query { a(y: Int!, e: E): A  b: String!  c: Int  u: U  k: K }  type A { n: String }
      type B { n: Int }  union U = A  enum E { X }  enum K { N }"""
    assert sorted(contradictions(build_schema(ours), build_schema(theirs))) == [
        "A.n is String, not Int",
        "B is not a U",
        "E lacks Y",
        "K is a GraphQLEnumType, not a GraphQLObjectType",
        "Query.a is A, not [A]",
        "Query.a.x is missing",
        "Query.a.y is required, and DataHub lacks it",
        "Query.b is String!, not String",
    ]
