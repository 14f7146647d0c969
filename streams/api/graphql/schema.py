"""Builds the schema from the files in `sdl`, the model's entity types and the resolvers."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any

from graphql import (
    GraphQLEnumType,
    GraphQLError,
    GraphQLInterfaceType,
    GraphQLObjectType,
    GraphQLScalarType,
    GraphQLSchema,
    ValueNode,
    build_schema,
    value_from_ast_untyped,
)

from streams.api.graphql.engine.nodes import Node, Request
from streams.api.graphql.engine.wiring import Resolvers, wire
from streams.api.graphql.resolvers import aspects, entities, lineage, lookups, mutations, search
from streams.errors import BadRequest
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.model.queries.search import Condition
from streams.model.queries.times import parse_time
from streams.model.text import quoted
from streams.projections.events.records import Category
from streams.service.search.type_names import type_constants

_SDL = files(__package__) / "sdl"
_GENERIC = "GenericEntity"
_MAX_LONG = 2**63 // 1000 - 1  # as a time in ms, it still fits a bigint in µs
_ENTITY_TYPES = {_GENERIC: "", **{name: kind.entity_type for name, kind in entities.KINDS.items()}}
_OBJECT_TYPES = {entity_type: name for name, entity_type in _ENTITY_TYPES.items()}


@lru_cache(maxsize=4)
def schema_of(model: Model) -> GraphQLSchema:
    constants = type_constants(model) | {"OTHER": "other"}
    schema = build_schema("\n".join(_definitions(constants)), assume_valid_sdl=True, no_location=True)
    for name, named_type in schema.type_map.items():
        if isinstance(named_type, GraphQLObjectType) and not name.startswith("__"):
            wire(named_type, _resolvers(name), is_entity=name in _ENTITY_TYPES)
        elif isinstance(named_type, GraphQLInterfaceType):
            named_type.resolve_type = _object_type
        elif isinstance(named_type, GraphQLScalarType) and name in _SCALARS:
            _read_with(named_type, _SCALARS[name])
        elif isinstance(named_type, GraphQLEnumType) and name == "EntityType":
            for constant, entity_type in constants.items():
                named_type.values[constant].value = entity_type
    return schema


def _definitions(constants: dict[str, str]) -> Iterator[str]:
    parts = {file.name: file.read_text("utf-8") for file in sorted(_SDL.iterdir(), key=lambda it: it.name)}
    shared = parts.pop("shared_fields.graphql")
    yield from parts.values()
    enums: dict[str, Iterable[str]] = {
        "EntityType": constants,
        "FilterOperator": Condition,
        "ChangeCategoryType": Category,
    }
    yield from (f"enum {name} {{ {' '.join(symbols)} }}" for name, symbols in enums.items())
    # GraphQL has no inheritance of fields, so each entity type is given the interface's.
    yield shared
    for name in _ENTITY_TYPES:
        yield shared.replace(
            "interface Entity", f"extend type {name} implements Entity & EntityWithRelationships"
        )
    for name, kind in entities.KINDS.items():
        yield f"extend type Query {{ {kind.query}(urn: String!): {name} }}"


def _resolvers(type_name: str) -> Resolvers:
    if type_name == "Query":
        queries = {**lookups.QUERIES, **search.QUERIES, **lineage.QUERIES}
        return {name: partial(_as_reader, query) for name, query in queries.items()}
    if type_name == "Mutation":
        return mutations.MUTATIONS
    if type_name in _ENTITY_TYPES:
        own = entities.KINDS[type_name].fields if type_name != _GENERIC else {}
        return {**entities.SHARED_FIELDS, **lineage.ENTITY_FIELDS, **own}
    return aspects.FIELDS.get(type_name, {})


def _as_reader(query: Callable[..., Any], request: Request, *given: Json) -> Any:
    request.services.authorizer.require(Privilege.READ)
    return query(request, *given)


def _object_type(node: Node, *_: object) -> str:
    return _OBJECT_TYPES.get(node.type, _GENERIC)


def _read_with(scalar: GraphQLScalarType, read: Callable[[object], int]) -> None:
    def read_literal(node: ValueNode, *_: object) -> int:
        return read(value_from_ast_untyped(node))

    vars(scalar).update(parse_value=read, coerce_input_value=read, coerce_input_literal=read_literal)


def _long(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or abs(value) > _MAX_LONG:
        raise GraphQLError(f"{quoted(value)} is not a whole number between -{_MAX_LONG} and {_MAX_LONG}")
    return value


def _time(value: object) -> int:
    try:
        return _long(parse_time(value) if isinstance(value, str) else value)
    except BadRequest as error:
        raise GraphQLError(str(error)) from None


_SCALARS = {"Long": _long, "Time": _time}
