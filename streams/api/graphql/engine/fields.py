"""The tables in which resolver modules list their fields.

A table maps a type to its rows. The type is a GraphQL type's name, `Entity` for every entity type, or
`having(aspect)`. The narrowest row for a field wins, and any row wins over what the model gives.

A row's key is a field's name, or its whole definition in SDL, which adds the field or replaces it.
Its value is where the field comes from:

- A dotted path in the record. On an entity the path begins with an aspect. The field takes the type that
  the model has there, unless the key gives one.
- A function. It is given the request (at the root), a `Node` (on an entity) or a dict, and then the field's
  arguments if it has any, with the members of `input` among them and without nulls.
- An `InEntity`, for a record's field that also needs the entity that holds the record.
- None, to leave out a field that the model gives.

Where an entity is due a function returns its URN, and for any other object a dict, with a `__typename` under
an interface or a union. A field of a type in `sdl` needs no row to read the dict's member of its own name.
A member that is a function is called if the field is selected.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from streams.api.graphql.engine.nodes import Node
from streams.model.metamodel.schema import Json

EVERY_ENTITY = "Entity"

_KEY = re.compile(
    r'(?:"(?P<doc>[^"]*)"\s*)?(?P<name>\w+)(?P<arguments>\(.*\))?(?:: (?P<type>\S+))?', re.DOTALL
)


@dataclass(frozen=True)
class InEntity:
    function: Callable[[Node, Json], Any]


Resolver: TypeAlias = Callable[..., Any] | InEntity
Source: TypeAlias = str | Resolver | None
Fields: TypeAlias = Mapping[str, Source]
Table: TypeAlias = Mapping[str, Fields]


class Row(NamedTuple):
    name: str
    arguments: str
    type: str | None
    doc: str | None
    source: Source


class Field(NamedTuple):
    """A field as it is served."""

    type: str
    resolver: Resolver
    arguments: str = ""
    doc: str | None = None

    @property
    def named_type(self) -> str:
        return self.type.strip("[]!")


def having(aspect: str) -> str:
    """Stands in a table for every entity type that has the aspect, custom types included."""
    return f"having {aspect}"


def parse_row(key: str, source: Source) -> Row:
    parts = _KEY.fullmatch(key)
    assert parts, f"{key} is neither a field's name nor its definition"
    return Row(parts["name"], parts["arguments"] or "", parts["type"], parts["doc"], source)
