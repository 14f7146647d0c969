"""Runs a valid operation, one field at a time for all the objects at the same place in the reply.

graphql-core's executor goes through one object after another, and pays for a field's type and arguments again
in each. That is most of the time that a page of results takes.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    GraphQLError,
    GraphQLField,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLSchema,
    OperationDefinitionNode,
    get_argument_values,
    get_nullable_type,
    is_leaf_type,
    located_error,
)
from graphql.execution.values import VariableValues
from msgspec import Struct

from streams.api.graphql.engine.fields import InEntity
from streams.api.graphql.engine.limits import TooCostly
from streams.api.graphql.engine.nodes import Node, Request
from streams.api.graphql.engine.selections import Parents, Selections
from streams.errors import BadRequest, Fatal, Unavailable
from streams.model.metamodel.schema import Json

MAX_ERRORS = 100
# The keys, in a field's and the schema's `extensions`, of its resolver and of each entity type's object type.
RESOLVER, OBJECT_TYPES = "resolver", "object_types"

# Stands for a value whose error has been noted. The nearest field or item that may be null becomes null.
_FAILED: Any = object()


class _Place(Struct, gc=False):
    """Where a value lies in the reply, and the nearest entity above it."""

    parent: "_Place | None"
    step: str | int
    entity: Node | None

    def path(self) -> list[str | int]:
        return [] if self.parent is None else [*self.parent.path(), self.step]


class Executor:
    """Runs one request. An outage or too much work raises; any other error goes into `errors`."""

    def __init__(
        self, schema: GraphQLSchema, document: DocumentNode, variables: VariableValues, request: Request
    ) -> None:
        self.errors: list[GraphQLError] = []
        self._schema = schema
        self._variables = variables
        self._request = request
        self._selections = Selections(schema, document, variables, request.budget)
        self._object_types: dict[str, GraphQLObjectType] = schema.extensions[OBJECT_TYPES]

    def run(self, operation: OperationDefinitionNode) -> Json | None:
        root = self._schema.get_root_type(operation.operation)
        assert root is not None
        (data,) = self._objects(root, [self._request], [_Place(None, "", None)], [operation])
        return None if data is _FAILED else data

    def _objects(
        self, object_type: GraphQLObjectType, sources: list[Any], places: list[_Place], parents: Parents
    ) -> list[Any]:
        entities = sources if isinstance(sources[0], Node) else [place.entity for place in places]
        objects: list[Json] = [{} for _ in sources]
        failed: set[int] = set()
        for key, nodes in self._selections.below(parents, object_type).items():
            self._request.budget.count_values(len(sources))
            below = [_Place(place, key, entity) for place, entity in zip(places, entities, strict=True)]
            values = self._field(object_type, sources, below, nodes)
            for each, value in zip(objects, values, strict=True):
                each[key] = value
            if _FAILED in values:
                failed.update(at for at, value in enumerate(values) if value is _FAILED)
                if len(failed) == len(objects):
                    break
        return [_FAILED if at in failed else each for at, each in enumerate(objects)] if failed else objects

    def _field(
        self, object_type: GraphQLObjectType, sources: list[Any], places: list[_Place], nodes: list[FieldNode]
    ) -> list[Any]:
        if (name := nodes[0].name.value) == "__typename":
            return [object_type.name] * len(sources)
        field = self._schema.get_field(object_type, name)
        assert field is not None
        separate_siblings = self._request.separate_siblings
        try:
            resolver = self._bound(field, nodes[0])
        except (GraphQLError, BadRequest) as error:
            values = [self._fail(error, place, nodes) for place in places]
        else:
            if isinstance(resolver, InEntity):
                pairs = [(place.entity, source) for place, source in zip(places, sources, strict=True)]
                values = self._each(lambda pair: resolver.function(*pair), pairs, places, nodes)
            else:
                values = self._each(resolver, sources, places, nodes)
        values = self._complete(field.type, values, places, nodes)
        self._request.separate_siblings = separate_siblings
        return values

    def _bound(self, field: GraphQLField, node: FieldNode) -> Callable[[Any], Any] | InEntity:
        """The field's resolver, with its arguments."""
        arguments = get_argument_values(field, node, self._variables) if field.args else {}
        if (resolver := field.extensions.get(RESOLVER)) is None:
            return partial(_introspect, self._schema, field, arguments)
        if not field.args:
            return resolver  # type: ignore[no-any-return]
        given = _given(arguments)
        if (apart := given.get("searchFlags", given).get("separateSiblings")) is not None:
            self._request.separate_siblings = apart
        return lambda source: resolver(source, given)

    def _each(
        self, function: Callable[[Any], Any], values: list[Any], places: list[_Place], nodes: list[FieldNode]
    ) -> list[Any]:
        results: list[Any] = []
        for value in values:
            try:
                results.append(function(value))
            except (Unavailable, TooCostly):
                raise
            except Exception as error:
                results.append(self._fail(error, places[len(results)], nodes))
        return results

    def _complete(
        self, of_type: Any, values: list[Any], places: list[_Place], nodes: list[FieldNode]
    ) -> list[Any]:
        """Turns what resolvers gave into the reply's values."""
        required = isinstance(of_type, GraphQLNonNull)
        present = [at for at, value in enumerate(values) if value is not None and value is not _FAILED]
        if present:
            inner = of_type.of_type if required else of_type
            done = self._present(inner, [values[at] for at in present], [places[at] for at in present], nodes)
            for at, value in zip(present, done, strict=True):
                values[at] = value
        if not required:
            return [None if value is _FAILED else value for value in values]
        return [
            self._fail(Fatal(f"there is no value, where a {of_type} is due"), place, nodes)
            if value is None
            else value
            for value, place in zip(values, places, strict=True)
        ]

    def _present(
        self, of_type: Any, values: list[Any], places: list[_Place], nodes: list[FieldNode]
    ) -> list[Any]:
        if isinstance(of_type, GraphQLList):
            return self._lists(of_type.of_type, self._each(_as_list, values, places, nodes), places, nodes)
        if is_leaf_type(of_type):
            return self._each(of_type.coerce_output_value, values, places, nodes)
        is_concrete = isinstance(of_type, GraphQLObjectType)
        if is_concrete and of_type not in self._object_types.values():
            return self._objects(of_type, values, places, nodes)
        peers = iter(self._request.nodes(value for value in values if isinstance(value, str)))
        sources = [next(peers) if isinstance(value, str) else value for value in values]
        if is_concrete:
            return self._objects(of_type, sources, places, nodes)
        return self._of_several_types(of_type, sources, places, nodes)

    def _lists(
        self, item_type: Any, lists: list[Any], places: list[_Place], nodes: list[FieldNode]
    ) -> list[Any]:
        whole = [(each, place) for each, place in zip(lists, places, strict=True) if each is not _FAILED]
        self._request.budget.count_values(sum(len(each) for each, _ in whole))
        items = [item for each, _ in whole for item in each]
        below = [_Place(place, at, place.entity) for each, place in whole for at in range(len(each))]
        done = iter(self._complete(item_type, items, below, nodes))
        cut = [[_FAILED] if each is _FAILED else list(islice(done, len(each))) for each in lists]
        return [_FAILED if _FAILED in each else each for each in cut]

    def _of_several_types(
        self, abstract_type: Any, sources: list[Any], places: list[_Place], nodes: list[FieldNode]
    ) -> list[Any]:
        """An entity of a type that the interface or union does not have is null."""
        by_type: dict[Any, list[int]] = defaultdict(list)
        for at, source in enumerate(sources):
            if isinstance(source, Node):
                by_type[self._object_types[source.type]].append(at)
            else:
                by_type[self._schema.type_map[source["__typename"]]].append(at)
        objects: list[Any] = [None] * len(sources)
        for object_type, chosen in by_type.items():
            if self._schema.is_sub_type(abstract_type, object_type):
                done = self._objects(
                    object_type, [sources[at] for at in chosen], [places[at] for at in chosen], nodes
                )
                for at, each in zip(chosen, done, strict=True):
                    objects[at] = each
        return objects

    def _fail(self, error: Exception, place: _Place, nodes: list[FieldNode]) -> Any:
        if len(self.errors) < MAX_ERRORS:
            self.errors.append(located_error(error, nodes, place.path()))
        return _FAILED


def _introspect(schema: GraphQLSchema, field: GraphQLField, arguments: Json, source: Any) -> Any:
    """Calls one of graphql-core's own resolvers. They need no more of their context than the schema."""
    assert field.resolve is not None
    found = field.resolve(source, SimpleNamespace(schema=schema), **arguments)
    return (
        list(found) if found is not None and isinstance(get_nullable_type(field.type), GraphQLList) else found
    )


def _as_list(value: Any) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise Fatal("the stored value is not a list, as today's schema has it")
    return value


def _given(arguments: Json) -> Json:
    """Flattens the members of `input` into the other arguments, and drops nulls."""
    given: Json = _without_nulls(arguments)
    return given.pop("input") | given if isinstance(given.get("input"), dict) else given


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value if each is not None]
    if isinstance(value, str) and "\0" in value:
        raise BadRequest("an argument holds the character U+0000")
    return value
