"""Builds the schema from the model, the files in `sdl` and the resolvers' tables."""

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from importlib.resources import files
from typing import Any

import orjson
from graphql import (
    DocumentNode,
    GraphQLEnumType,
    GraphQLObjectType,
    GraphQLSchema,
    InterfaceTypeDefinitionNode,
    TypeDefinitionNode,
    build_ast_schema,
    parse,
    print_ast,
    specified_scalar_types,
)

from streams.api.graphql import resolvers
from streams.api.graphql.derived import names
from streams.api.graphql.derived.entities import Entities, entity_names
from streams.api.graphql.derived.records import Records, apply_rows
from streams.api.graphql.engine.executor import OBJECT_TYPES, RESOLVER
from streams.api.graphql.engine.fields import EVERY_ENTITY, Field, Resolver, Row, parse_row
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.engine.scalars import define_scalars, entity_type_constants
from streams.api.graphql.resolvers.lookups import look_up
from streams.model.metamodel.annotations import value_at
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.model.queries.search import Condition
from streams.projections.events.records import Category

_GENERIC = "GenericEntity"
# DataHub has a union here. As an interface it takes the same queries, and `owner { urn }` as well.
_OWNER, _OWNERS = "OwnerType", ("CorpUser", "CorpGroup")
_ENUMS: dict[str, Iterable[str]] = {"FilterOperator": Condition, "ChangeCategoryType": Category}

Types = Mapping[str, Mapping[str, Field]]


@lru_cache(maxsize=4)
def schema_of(model: Model) -> GraphQLSchema:
    written, rows, constants = _written(), table_rows(), entity_type_constants(model)
    reserved = {each.name.value for each in written.definitions if isinstance(each, TypeDefinitionNode)}
    reserved |= {
        *specified_scalar_types,
        *_ENUMS,
        "EntityType",
        EVERY_ENTITY,
        _OWNER,
        _GENERIC,
        "Subscription",
    }
    entity_types = entity_names(model, reserved)
    records = Records(model, rows, reserved, entity_types)
    entities = Entities(model, records, rows)
    objects = {name: entities.fields_of(model.entities[it], name) for it, name in entity_types.items()}
    objects |= {_GENERIC: entities.shared} | records.objects
    added = {name: _added(rows[name]) for name in rows if name in reserved and name != EVERY_ENTITY}
    added["Query"] |= _lookups(entity_types, {row.name for row in rows["Query"]})

    enums = {"EntityType": constants, **_ENUMS, **records.enums}
    text = "\n".join(
        [
            *(f"enum {name} {{ {' '.join(symbols)} }}" for name, symbols in enums.items()),
            *_objects(objects, entities.shared, {*entity_types.values(), _GENERIC}),
            *(f"extend type {name} {_body(fields)}" for name, fields in added.items() if fields),
        ]
    )
    definitions = (*written.definitions, *parse(text, no_location=True).definitions)
    schema = build_ast_schema(DocumentNode(definitions=definitions), assume_valid_sdl=True)
    _bind(schema, objects | added, rows)
    define_scalars(schema)
    entity_type = schema.type_map["EntityType"]
    assert isinstance(entity_type, GraphQLEnumType)
    for constant, name in constants.items():
        entity_type.values[constant].value = name
    by_entity_type = entity_types | {"other": _GENERIC}
    schema.extensions[OBJECT_TYPES] = {it: schema.type_map[name] for it, name in by_entity_type.items()}
    return schema


@cache
def table_rows() -> dict[str, list[Row]]:
    """The rows of every module's `FIELDS`, by the type that they are for."""
    rows: dict[str, list[Row]] = defaultdict(list)
    for module in pkgutil.walk_packages(resolvers.__path__, f"{resolvers.__name__}."):
        for target, fields in getattr(importlib.import_module(module.name), "FIELDS", {}).items():
            rows[target] += [parse_row(key, source) for key, source in fields.items()]
    return dict(rows)


@cache
def _written() -> DocumentNode:
    parts = sorted((files(__package__) / "sdl").iterdir(), key=lambda file: file.name)
    return parse("\n".join(file.read_text("utf-8") for file in parts), no_location=True)


def _added(rows: Sequence[Row]) -> dict[str, Field]:
    """The fields that rows add to a type in `sdl`."""
    fields: dict[str, Field] = {}
    apply_rows(fields, rows, lambda path, row: Field(row.type, _at(path), doc=row.doc) if row.type else None)
    return fields


def _lookups(entity_types: Mapping[str, str], taken: set[str]) -> dict[str, Field]:
    """A root field for each entity type, such as `dataset(urn:)`."""
    fields: dict[str, Field] = {}
    for entity_type, type_name in entity_types.items():
        name = names.root_field(entity_type)
        apart = ", separateSiblings: Boolean" if entity_type == "dataset" else ""
        fields[names.first_free({*taken, *fields}, name, f"{name}Entity")] = Field(
            type_name, partial(look_up, entity_type), f"(urn: String!{apart})"
        )
    return fields


def _objects(objects: Types, shared: Mapping[str, Field], of_entities: set[str]) -> Iterator[str]:
    """Defines the derived types. Each implements the interfaces in `sdl` whose fields it has."""
    interfaces = {
        each.name.value: {print_ast(field) for field in each.fields or ()}
        for each in _written().definitions
        if isinstance(each, InterfaceTypeDefinitionNode)
    }
    yield f"interface {EVERY_ENTITY} {_body(shared)}"
    yield f"interface {_OWNER} implements {EVERY_ENTITY} {_body(shared)}"
    for name, fields in objects.items():
        own = set(_definitions(fields))
        implemented = [interface for interface, needed in interfaces.items() if needed <= own]
        implemented += [EVERY_ENTITY] * (name in of_entities) + [_OWNER] * (name in _OWNERS)
        yield f"type {name} {'implements ' * bool(implemented)}{' & '.join(implemented)} {_body(fields)}"


def _definitions(fields: Mapping[str, Field]) -> Iterator[str]:
    return (f"{name}{field.arguments}: {field.type}" for name, field in fields.items())


def _body(fields: Mapping[str, Field]) -> str:
    return f"{{ {' '.join(_definitions(fields))} }}"


def _bind(schema: GraphQLSchema, derived: Types, rows: Mapping[str, Sequence[Row]]) -> None:
    """Gives each field its resolver and its description."""
    for type_name, object_type in schema.type_map.items():
        if not isinstance(object_type, GraphQLObjectType) or type_name.startswith("__"):
            continue
        sources = {row.name: row.source for row in rows.get(type_name, ()) if row.source}
        for name, field in object_type.fields.items():
            resolver: Resolver
            if served := derived.get(type_name, {}).get(name):
                resolver, field.description = served.resolver, served.doc
            else:
                source = sources.get(name, partial(_member, name))
                resolver = _at(source.split(".")) if isinstance(source, str) else source
            if root := {"Query": _as_query, "Mutation": _as_mutation}.get(type_name):
                resolver = partial(root, resolver)
            field.extensions = {RESOLVER: resolver}


def _at(path: Sequence[str]) -> Callable[[Json], Any]:
    return lambda value: value_at(value, tuple(path))


def _member(name: str, value: Json) -> Any:
    found = value.get(name)
    return found() if callable(found) else found


def _as_query(query: Any, request: Request, *given: Json) -> Any:
    request.services.authorizer.require(Privilege.READ)
    request.budget.count_read()
    return query(request, *given)


def _as_mutation(mutation: Any, request: Request, *given: Json) -> Any:
    request.budget.count_read()
    request.budget.count_input(len(orjson.dumps(given)))
    try:
        return mutation(request, *given)
    finally:
        request.known.clear()
