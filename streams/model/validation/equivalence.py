"""Compares two valid values of an aspect by what they mean."""

from typing import Any

from streams.model.metamodel.schema import Array, Field, Map, Record, Type, Union


def equivalent(schema: Type, left: Any, right: Any) -> bool:
    """Whether the values are equal once defaults are filled in: clients differ in which they write."""
    if left == right:
        return True
    if isinstance(schema, Array) and isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equivalent, [schema.items] * len(left), left, right))
    if not (isinstance(left, dict) and isinstance(right, dict)):
        return False
    if isinstance(schema, Record):
        return all(
            _same_field(schema.fields.get(name), left.get(name), right.get(name)) for name in left | right
        )
    if left.keys() != right.keys():
        return False
    if isinstance(schema, Map):
        return all(equivalent(schema.values, left[key], right[key]) for key in left)
    return isinstance(schema, Union) and all(
        key in schema.members and equivalent(schema.members[key], left[key], right[key]) for key in left
    )


def _same_field(field: Field | None, left: Any, right: Any) -> bool:
    if field is None:
        return bool(left == right)
    default = field.props.get("default")
    return equivalent(field.type, default if left is None else left, default if right is None else right)
