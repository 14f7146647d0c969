"""Our executor, with graphql-core's as its oracle."""

import pytest
from graphql import (
    build_schema,
    execute_sync,
    get_introspection_query,
    get_operation_ast,
    get_variable_values,
    parse,
    validate,
)

from streams.api.graphql.engine.executor import OBJECT_TYPES, RESOLVER, Executor
from streams.api.graphql.engine.limits import TooCostly
from streams.api.graphql.engine.nodes import Request

SDL = """
  interface Named { name: String }
  union Pet = Cat | Dog
  enum Size { SMALL LARGE }
  type Cat implements Named { name: String  lives: Int!  friends: [Pet]  self: Cat }
  type Dog implements Named { name: String  size: Size  pack: [Dog!] }
  type Query { pets: [Pet]  strict: [Pet!]  named: [Named]  grid: [[Int]!]
    cat: Cat  sure: Cat!  broken: Int }
"""
REX = {"__typename": "Dog", "name": "Rex", "size": "LARGE"}
ODD = {"__typename": "Dog", "name": ValueError("no name"), "size": "HUGE", "pack": [REX, None]}
TOM = {"__typename": "Cat", "name": "Tom", "lives": 9, "friends": [REX, None, ODD]}
TOM["self"] = TOM
GONE = {"__typename": "Cat", "name": "Gone", "friends": []}
PETS = [TOM, REX, None, GONE, ODD]
ROOT = {"pets": PETS, "strict": [REX, GONE], "named": PETS, "grid": [[1, None, "x"], []], "cat": TOM}
ROOT |= {"sure": GONE, "broken": ValueError("broken")}


def member(source, name):
    value = (ROOT if isinstance(source, Request) else source).get(name)
    if isinstance(value, Exception):
        raise value
    return value


@pytest.fixture(scope="module")
def schema():
    schema = build_schema(SDL)
    schema.extensions[OBJECT_TYPES] = {}
    for type_name in ("Query", "Cat", "Dog"):
        for name, field in schema.type_map[type_name].fields.items():
            field.extensions = {RESOLVER: lambda source, name=name: member(source, name)}
            field.resolve = lambda source, _, name=name: member(source, name)
    return schema


def run(schema, document, variables):
    operation = get_operation_ast(document)
    values = get_variable_values(schema, operation.variable_definitions or (), variables)
    executor = Executor(schema, document, values, Request(None, frozenset()))
    return executor.run(operation), executor.errors


@pytest.mark.parametrize(
    "query",
    [
        "{ pets { __typename ... on Cat { name } ... on Dog { size } } }",
        "{ pets { ... on Cat { name lives } } }",
        "{ strict { ... on Cat { lives } } cat { name } }",
        "{ cat { name } sure { lives } }",
        "{ broken grid }",
        "{ named { name ... on Dog { pack { name } } } }",
        "{ pets { ... on Named { called: name } ... on Cat { friends { ... on Dog { name size } } } } }",
        "{ b: cat { lives } a: cat { name } b: cat { name ...f } } fragment f on Cat { lives self { name } }",
        "{ cat { ...f ...f self { ...f } } } fragment f on Named { name }",
        "query ($no: Boolean = false, $yes: Boolean!) { cat { name @skip(if: $yes) lives @include(if: $yes)"
        " ... @include(if: $no) { self { name } } ...f @skip(if: $no) } } fragment f on Cat { again: name }",
        '{ __type(name: "Pet") { kind possibleTypes { name } fields { name } } }',
        get_introspection_query(),
    ],
    ids=range(12),
)
def test_it_answers_as_the_reference_does(schema, query):
    document = parse(query)
    assert validate(schema, document) == []
    expected = execute_sync(schema, document, ROOT, variable_values={"yes": True})
    data, errors = run(schema, document, {"yes": True})
    assert repr(data) == repr(expected.data), "the same members, in the same order"
    assert sorted(str(it.path) for it in errors) == sorted(str(it.path) for it in expected.errors or ())


def test_a_short_query_that_doubles_its_work_at_each_level_is_stopped(schema):
    doubling = (
        f"fragment f{at} on Cat {{ a: self {{ ...f{at + 1} }} b: self {{ ...f{at + 1} }} }}"
        for at in range(40)
    )
    document = parse(f"{{ cat {{ ...f0 }} }} fragment f40 on Cat {{ name }} {' '.join(doubling)}")
    with pytest.raises(TooCostly, match="selections"):
        run(schema, document, {})
