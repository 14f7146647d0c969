"""The values that the scalars `Long` and `Time`, and the enum `EntityType`, can have."""

from collections.abc import Callable

from graphql import GraphQLError, GraphQLNamedType, GraphQLSchema, ValueNode, value_from_ast_untyped

from streams.api.graphql.derived.names import legal
from streams.errors import BadRequest
from streams.model.metamodel.registry import Model
from streams.model.queries.times import parse_time
from streams.model.text import quoted
from streams.service.search.type_names import type_constants

_MAX_LONG = 2**63 // 1000 - 1  # as a time in ms, it still fits a bigint in µs
# Of a type's spellings, these are the ones in DataHub's replies.
_PREFERRED = ("ACCESS_TOKEN", "CUSTOM_OWNERSHIP_TYPE", "EXECUTION_REQUEST", "INGESTION_SOURCE")


def entity_type_constants(model: Model) -> dict[str, str]:
    """Maps each value of `EntityType` to its type. A type's first value is the one that replies use."""
    constants = {legal(constant): name for constant, name in type_constants(model).items()}
    preferred = {constant: constants[constant] for constant in _PREFERRED if constant in constants}
    return {"OTHER": "other", "RESTRICTED": "restricted"} | preferred | constants


def define_scalars(schema: GraphQLSchema) -> None:
    _read_with(schema.type_map["Long"], _long)
    _read_with(schema.type_map["Time"], _time)


def _read_with(scalar: GraphQLNamedType, read: Callable[[object], int]) -> None:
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
