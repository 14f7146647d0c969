"""Makes the engine's resolvers out of plain functions.

A function is given the request (at the root), a `Node` (on an entity) or a dict, and then the field's
arguments if it has any. Where an object is due it returns a dict, or a URN for an entity.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from graphql import (
    GraphQLField,
    GraphQLFieldResolver,
    GraphQLObjectType,
    GraphQLResolveInfo,
    get_named_type,
    is_leaf_type,
)

from streams.api.graphql.engine.nodes import Abort, Item, Node, Request
from streams.errors import BadRequest, StreamsError, Unavailable
from streams.model.metamodel.schema import Json

Resolvers: TypeAlias = Mapping[str, Callable[..., Any]]


def wire(object_type: GraphQLObjectType, resolvers: Resolvers, is_entity: bool = False) -> None:
    """Gives each field its resolver. One with no function reads its name from the dict or the URN's key."""
    for name, field in object_type.fields.items():
        function = resolvers.get(name) or partial(_key_part if is_entity else _member, name)
        if is_leaf_type(get_named_type(field.type)):
            field.resolve = _leaf(function, field)
        else:
            field.resolve = _branch(function, field)


def _member(name: str, value: Json) -> Any:
    found = value.get(name)
    return found() if callable(found) else found  # what is costly is worked out only if it is selected


def _key_part(name: str, node: Node) -> str | None:
    return node.key.get(name)


def _leaf(function: Callable[..., Any], field: GraphQLField) -> GraphQLFieldResolver:
    takes_arguments = bool(field.args)

    def resolve(item: Item, info: GraphQLResolveInfo[Request], /, **arguments: Any) -> Any:
        info.context.count_values(1)
        return _call(function, item.value, _given(arguments) if takes_arguments else None)

    return resolve


def _branch(function: Callable[..., Any], field: GraphQLField) -> GraphQLFieldResolver:
    """Makes the resolver of a field that holds objects. It answers all peers at once, to batch reads."""
    holds_map = get_named_type(field.type).name == "CustomPropertiesEntry"

    def answer_peers(item: Item, info: GraphQLResolveInfo[Request], given: Json | None) -> None:
        children: list[Item] = []
        # Under another entity type, the same name in the reply may stand for another field.
        for peer in (each for each in item.peers if each.type == item.type):
            try:
                value = _call(function, peer.value, given)
            except StreamsError as error:
                peer.answers[info.path.key] = error
                continue
            if holds_map and value is not None:
                value = [{"key": key, "value": text} for key, text in value.items()]
            peer.answers[info.path.key] = _items(info.context, value, children)

    def resolve(item: Item, info: GraphQLResolveInfo[Request], /, **arguments: Any) -> Any:
        if info.path.key not in item.answers:
            answer_peers(item, info, _given(arguments) if field.args else None)
        answer = item.answers[info.path.key]
        if isinstance(answer, StreamsError):
            raise answer.with_traceback(None)
        return answer

    return resolve


def _items(request: Request, value: Any, peers: list[Item]) -> Any:
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return [_items(request, each, peers) for each in value]
    request.count_values(1)
    return Node(request, value, peers) if isinstance(value, str) else Item(value, peers)


def _call(function: Callable[..., Any], source: Any, given: Json | None) -> Any:
    try:
        return function(source) if given is None else function(source, given)
    except Unavailable as outage:
        raise Abort(outage) from None


def _given(arguments: Json) -> Json:
    """Flattens the members of `input` into the other arguments, and drops nulls."""
    given: Json = _without_nulls(arguments)
    given.update(given.pop("input", {}))
    return given


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value if each is not None]
    if isinstance(value, str) and "\0" in value:
        raise BadRequest("an argument holds the character U+0000")
    return value
