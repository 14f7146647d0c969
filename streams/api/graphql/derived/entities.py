"""Derives an object type from each entity type, with a field for each part of its key and each aspect."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from streams.api.graphql.derived import names
from streams.api.graphql.derived.points import ARGUMENTS, points
from streams.api.graphql.derived.records import Records, apply_rows, then
from streams.api.graphql.engine.fields import EVERY_ENTITY, Field, Row, having
from streams.api.graphql.engine.nodes import Node
from streams.model.metamodel import schema as avro
from streams.model.metamodel.annotations import children
from streams.model.metamodel.registry import EntitySpec, Model
from streams.projections.views.descriptions import properties_aspect


def entity_names(model: Model, taken: Collection[str]) -> dict[str, str]:
    """Gives each entity type's object type a name. A custom one leaves DataHub's records theirs."""
    taken = {*taken, *(names.type_name(it) for it in _type_names(model) if names.is_of_datahub(it))}
    found: dict[str, str] = {}
    for entity_type in model.entities:
        name = names.entity_name(entity_type)
        found[entity_type] = names.first_free({*taken, *found.values()}, name, f"{name}Entity")
    return found


class Entities:
    """Derives the fields of entities. `records` gets the types that those need."""

    def __init__(self, model: Model, records: Records, rows: Mapping[str, Sequence[Row]]) -> None:
        self._model = model
        self._records = records
        self._rows = rows
        # In the model's order, so that DataHub's records get their names before custom ones.
        self._aspects = {
            name: self._field_at([name]) for name, aspect in model.aspects.items() if not aspect.is_key
        }
        self.shared: dict[str, Field] = {}
        apply_rows(self.shared, rows[EVERY_ENTITY], self._field_at)

    def fields_of(self, entity: EntitySpec, type_name: str) -> dict[str, Field]:
        aspects = {name: field for name in entity.aspects if (field := self._aspects.get(name))}
        fields = self._key_parts(entity)
        fields |= {alias: aspects[name] for alias, name in _aliases(entity).items() if name in aspects}
        fields |= {names.legal(name): field for name, field in aspects.items()} | self.shared
        for target in (*map(having, entity.aspects), type_name):
            apply_rows(fields, self._rows.get(target, ()), self._field_at)
        # Where the aspect's name has another meaning, as `container` has, the aspect needs another name.
        for name, field in aspects.items():
            if fields[names.legal(name)].named_type != field.named_type:
                fields[names.first_free(fields, names.legal(f"{name}Aspect"))] = field
        return fields

    def _key_parts(self, entity: EntitySpec) -> dict[str, Field]:
        fields = {}
        for name, part in entity.key.record.fields.items():
            is_typed = isinstance(part.type, avro.Enum) or "Urn" in part.props
            of_type = self._records.shape(part.type, field=part).type if is_typed else "String"
            read = key_part(name)
            if isinstance(part.type, avro.Enum):
                read = then(read, partial(_symbol, part.type))
            fields[names.legal(name)] = Field(of_type, read, doc=part.props.get("doc"))
        return fields

    def _field_at(self, path: list[str], row: Row | None = None) -> Field | None:
        if (aspect := self._model.aspects.get(name := path[0])) is None:
            return None

        def read(node: Node) -> Any:
            return node.aspect(name)

        if len(path) > 1:
            inner = self._records.field_at(aspect.record, path[1:], row)
            return inner and inner._replace(resolver=then(read, inner.resolver))
        shape = self._records.shape(aspect.record, wanted=row and row.type)
        doc = (row and row.doc) or aspect.schema.get("doc")
        if aspect.is_timeseries:
            return Field(f"[{shape.type}]", partial(points, name), ARGUMENTS, doc)
        return Field(shape.type, then(read, shape.convert), doc=doc)


def key_part(name: str) -> Callable[[Node], str | None]:
    return lambda node: node.key.get(name)


def _symbol(enum: avro.Enum, text: str) -> str | None:
    """A URN that is only mentioned can have any text for an enum, such as `prod` for a dataset's `PROD`."""
    return next((each for each in (text, text.upper()) if each in enum.symbols), None)


def _type_names(model: Model) -> set[str]:
    """The full names of the model's records and enums."""
    found: set[str] = set()
    pending: list[avro.Type] = [aspect.record for aspect in model.aspects.values()]
    while pending:
        if isinstance(each := pending.pop(), avro.Record | avro.Enum):
            if each.name in found:
                continue
            found.add(each.name)
        pending += children(each).values()
    return found


def _aliases(entity: EntitySpec) -> dict[str, str]:
    """DataHub's short names for a type's own aspects: `properties`, `info` and `editableProperties`."""
    aliases = {}
    if main := properties_aspect(entity):
        aliases["info" if main.lower().endswith("info") else "properties"] = main
    for name in entity.aspects:
        if name.lower() == f"editable{entity.name}Properties".lower():
            aliases["editableProperties"] = name
    return aliases
