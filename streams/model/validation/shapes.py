"""An aspect's schema, with the rule for each URN put at the place where it applies."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from streams.model.metamodel import schema
from streams.model.metamodel.annotations import EACH, Path, find_annotated
from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import Enum, Field, Primitive
from streams.model.urns.identity import UrnRule, urn_rule


@dataclass(frozen=True)
class ArrayShape:
    items: Shape


@dataclass(frozen=True)
class MapShape:
    values: Shape


@dataclass(frozen=True, eq=False)
class UnionShape:
    members: dict[str, Shape]


@dataclass(frozen=True)
class TextOrWrapped:
    """A string that DataHub's server wraps as a union and its client sends bare."""


@dataclass(frozen=True, eq=False)
class RecordShape:
    required: tuple[str, ...]
    fields: dict[str, Shape] = field(default_factory=dict, repr=False)


Shape: TypeAlias = (
    Primitive | Enum | UrnRule | TextOrWrapped | ArrayShape | MapShape | UnionShape | RecordShape
)

_TEXT_OR_WRAPPED = {
    ("mlModelQuantitativeAnalyses", name) for name in ("unitaryResults", "intersectionalResults")
}


def shape_of(model: Model, aspect: AspectSpec) -> RecordShape:
    return _Builder(model, aspect).record(aspect.record, ())


class _Builder:
    def __init__(self, model: Model, aspect: AspectSpec) -> None:
        self._model = model
        self._aspect = aspect.name
        self._relationships = {at.path: at.annotation for at in find_annotated(aspect.record, "Relationship")}
        self._enclosing: dict[schema.Record, RecordShape] = {}

    def record(self, record: schema.Record, path: Path) -> RecordShape:
        if record in self._enclosing:
            return self._enclosing[record]
        shape = RecordShape(tuple(name for name, each in record.fields.items() if each.required))
        self._enclosing[record] = shape
        for name, each in record.fields.items():
            shape.fields[name] = self._shape(each.type, each, (*path, name))
        return self._enclosing.pop(record)

    def _shape(self, current: schema.Type, owner: Field, path: Path) -> Shape:
        match current:
            case schema.Record():
                return self.record(current, path)
            case schema.Array():
                return ArrayShape(self._shape(current.items, owner, (*path, EACH)))
            case schema.Map():
                return MapShape(self._shape(current.values, owner, (*path, EACH)))
            case schema.Union():
                return UnionShape(
                    {key: self._shape(each, owner, (*path, key)) for key, each in current.members.items()}
                )
            case Primitive("string") if (self._aspect, *path) in _TEXT_OR_WRAPPED:
                return TextOrWrapped()
            case Primitive("string"):
                return urn_rule(self._model, owner, self._relationships.get(path)) or current
        return current
