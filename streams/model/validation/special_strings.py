"""Marks the strings in an aspect's schema that the validators treat specially, such as URNs."""

from dataclasses import dataclass, replace
from functools import cache

from streams.model.metamodel.annotations import EACH, Path, find_annotated
from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import Array, Field, Map, Primitive, Record, Type, Union
from streams.model.urns.identity import UrnRule, urn_rule

_TEXT_OR_WRAPPED = {
    ("mlModelQuantitativeAnalyses", name) for name in ("unitaryResults", "intersectionalResults")
}


@dataclass(frozen=True)
class UrnString(Primitive):
    rule: UrnRule


class TextOrWrapped(Primitive):
    """A string that DataHub's server wraps as a union and its client sends bare."""


@cache
def marked_schema(model: Model, aspect: AspectSpec) -> Type:
    """A copy of the aspect's record with those strings marked. A URN's rule can depend on its path."""
    relationships = {at.path: at.annotation for at in find_annotated(aspect.record, "Relationship")}
    enclosing: dict[Record, Record] = {}

    def mark_record(record: Record, path: Path) -> Record:
        marked = enclosing[record] = Record(record.name)
        for name, field in record.fields.items():
            marked.fields[name] = replace(field, type=mark(field.type, field, (*path, name)))
        return enclosing.pop(record)

    def mark(current: Type, owner: Field, path: Path) -> Type:
        match current:
            case Record():
                return enclosing.get(current) or mark_record(current, path)
            case Array():
                return Array(mark(current.items, owner, (*path, EACH)))
            case Map():
                return Map(mark(current.values, owner, (*path, EACH)))
            case Union():
                return Union({key: mark(each, owner, (*path, key)) for key, each in current.members.items()})
            case Primitive("string") if (aspect.name, *path) in _TEXT_OR_WRAPPED:
                return TextOrWrapped("string")
            case Primitive("string") if rule := urn_rule(model, owner, relationships.get(path)):
                return UrnString("string", rule)
        return current

    return mark_record(aspect.record, ())
