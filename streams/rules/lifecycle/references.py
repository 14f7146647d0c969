"""Takes a URN out of an aspect, leaving a value that its schema allows."""

from functools import cache
from typing import Any

from streams.model.metamodel.annotations import EACH, Path, find_annotated
from streams.model.metamodel.registry import AspectSpec
from streams.model.metamodel.schema import Array, Field, Json, Map, Record, Type, Union

_GONE: Any = object()
# These say who did something. That stays true, and dropping one could take its whole aspect along.
_AUDIT_RECORDS = frozenset({"com.linkedin.common.AuditStamp", "com.linkedin.common.MetadataAttribution"})


def without_reference(aspect: AspectSpec, value: Json, urn: str) -> Json | None:
    """The value without the URN. A record that requires the URN goes too; None if that is the aspect."""
    cleaned = _Remover(urn, _relationship_paths(aspect)).record(aspect.record, value, ())
    return None if cleaned is _GONE else cleaned


@cache
def _relationship_paths(aspect: AspectSpec) -> frozenset[Path]:
    return frozenset(found.path for found in find_annotated(aspect.record, "Relationship"))


class _Remover:
    def __init__(self, urn: str, relationships: frozenset[Path]) -> None:
        self._urn = urn
        self._relationships = relationships

    def record(self, record: Record, value: Json, path: Path) -> Any:
        if record.name in _AUDIT_RECORDS:
            return value
        kept = {}
        for name, held in value.items():
            field = record.fields.get(name)
            cleaned = held if field is None else self._clean(field.type, field, held, (*path, name))
            if cleaned is not _GONE:
                kept[name] = cleaned
            elif field is not None and field.required:
                return _GONE
        return kept

    def _clean(self, schema: Type, field: Field, value: Any, path: Path) -> Any:
        match schema, value:
            case _, str():
                return _GONE if value == self._urn and self._refers(field, path) else value
            case Record() as record, dict():
                return self.record(record, value, path)
            case Array(items), list():
                cleaned = (self._clean(items, field, item, (*path, EACH)) for item in value)
                return [item for item in cleaned if item is not _GONE]
            case Map(values), dict():
                entries = (
                    (key, self._clean(values, field, each, (*path, EACH))) for key, each in value.items()
                )
                return {key: each for key, each in entries if each is not _GONE}
            case Union(members), dict() if len(value) == 1 and value.keys() <= members.keys():
                [(key, held)] = value.items()
                member = self._clean(members[key], field, held, (*path, key))
                return _GONE if member is _GONE else {key: member}
        return value

    def _refers(self, field: Field, path: Path) -> bool:
        return path in self._relationships or ("Urn" in field.props and field.name != "actor")
