"""Finds where an annotation, such as `Searchable` or `Relationship`, applies inside an aspect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from streams.model.metamodel.schema import Array, Json, Map, Record, Type, Union

# Field names and union member keys; `*` is each item of an array or each value of a map.
Path: TypeAlias = tuple[str, ...]
EACH = "*"
EACH_KEY = "$key"


@dataclass(frozen=True)
class Annotated:
    path: Path
    type: Type
    annotation: Json


def find_annotated(record: Record, name: str) -> list[Annotated]:
    """Lists an annotation's uses, in schema order. An outer field's path overrides an inner annotation."""
    found: dict[Path, Annotated] = {}
    for annotated in _walk(record, name, (), frozenset()):
        found.setdefault(annotated.path, annotated)
    return list(found.values())


def children(parent: Type) -> dict[str, Type]:
    match parent:
        case Record():
            return {name: field.type for name, field in parent.fields.items()}
        case Union():
            return dict(parent.members)
        case Array():
            return {EACH: parent.items}
        case Map():
            return {EACH: parent.values}
    return {}


def values_at(start: Any, path: Path) -> Sequence[Any]:
    """Every value that the path leads to in an aspect's JSON."""
    values = [start]
    for step in path:
        if len(values) == 1 and step != EACH_KEY:  # the usual case, and twice as quick
            only = values[0]
            if step == EACH:
                values = list(only.values() if type(only) is dict else only)
            else:
                values = [] if (only := only.get(step)) is None else [only]
        elif step == EACH:
            values = [item for each in values for item in (each.values() if type(each) is dict else each)]
        elif step == EACH_KEY:
            values = [key for each in values for key in each]
        else:
            values = [found for each in values if (found := each.get(step)) is not None]
    return values


def value_at(value: Any, path: Path) -> Any:
    """The value at a path of field names, or None."""
    for step in path:
        if type(value) is not dict:
            return None
        value = value.get(step)
    return value


def _walk(current: Type, name: str, path: Path, enclosing: frozenset[Record]) -> Iterator[Annotated]:
    if isinstance(current, Record):
        if current in enclosing:
            return
        enclosing |= {current}
    for step, child in children(current).items():
        if isinstance(current, Record):
            yield from _on_field(current.fields[step].props.get(name), child, (*path, step))
        yield from _walk(child, name, (*path, step), enclosing)


def _on_field(annotation: object, field_type: Type, path: Path) -> Iterator[Annotated]:
    if not isinstance(annotation, dict):
        return
    if not any(key.startswith("/") for key in annotation):
        yield Annotated(path, field_type, annotation)
    for below, inner in annotation.items():
        # A path with only a `v3` key speaks to another index, and must not hide the inner annotation.
        if below.startswith("/") and isinstance(inner, dict) and inner.keys() != {"v3"}:
            yield _descend(field_type, path, below[1:].split("/"), inner)


def _descend(current: Type, path: Path, steps: list[str], annotation: Json) -> Annotated:
    for step in steps:
        child = current if step == EACH_KEY and isinstance(current, Map) else children(current).get(step)
        if child is None:  # a few of DataHub's paths lead below a scalar
            break
        current, path = child, (*path, step)
    return Annotated(path, current, annotation)
