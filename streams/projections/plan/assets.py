"""Entities as they would be after an ingestion: their siblings, names, owners and columns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeAlias

import orjson

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type
from streams.model.pipeline.records import Entity
from streams.model.queries.plan import Asset, NamedOwner
from streams.model.urns.columns import by_column
from streams.model.urns.urn import entity_type_of
from streams.projections.plan.differences import Difference
from streams.projections.search.display_names import display_name
from streams.projections.views.siblings import GROUP_ASPECTS, GROUP_STEPS, group_of, listed_by
from streams.projections.views.summary import summary_aspects

_SCHEMA = "schemaMetadata"
_SCHEMAS_A_READ = 50

# Reads some aspects of stored entities, hard-deleted ones too, leaving out those that may not be read.
ReadEntities: TypeAlias = Callable[[Collection[str], Collection[str]], Iterable[Entity]]


class Assets:
    """Reads entities in batches. One that the ingestion removes is described as it was."""

    def __init__(self, model: Model, read: ReadEntities, differences: Mapping[str, Difference]) -> None:
        self._model, self._read, self._differences = model, read, differences
        self._known: dict[str, dict[str, Json]] = {}
        self._asked: set[str] = set()
        self._groups: dict[str, list[str]] = {}
        self._erased: set[str] = set()

    def load(self, urns: Iterable[str]) -> None:
        """Reads what `group` and `is_deleted` need."""
        wanted = set(urns)
        for _ in range(GROUP_STEPS + 1):
            if unread := wanted - self._asked:
                self._known |= self._values(unread, GROUP_ASPECTS)
            self._asked |= wanted
            wanted = listed_by(wanted, self._known)

    def group(self, urn: str) -> list[str]:
        """The entity and its siblings, in the same order for each of them."""
        if urn not in self._groups:
            group = group_of(urn, self._known)
            self._groups[urn] = sorted(group, key=lambda it: (not self._is_primary(it), it))
        return self._groups[urn]

    def is_deleted(self, urn: str) -> bool:
        """Whether it ends up deleted. An entity that edges only mention is not."""
        if (difference := self._differences.get(urn)) and difference.is_deleted is not None:
            return difference.is_deleted
        return urn in self._erased or bool(self._known.get(urn, {}).get("status", {}).get("removed"))

    def columns(self, urns: Iterable[str]) -> Iterator[tuple[str, set[str]]]:
        """Gives the ids of the columns of those that have a schema, holding a few schemas at a time."""
        wanted = list(urns)
        for start in range(0, len(wanted), _SCHEMAS_A_READ):
            for urn, values in self._values(wanted[start : start + _SCHEMAS_A_READ], [_SCHEMA]).items():
                if values:
                    yield urn, set(by_column(values[_SCHEMA]["fields"]))

    def describe(self, urns: Collection[str]) -> dict[str, Asset]:
        naming = summary_aspects(self._model)
        values = self._values({it for urn in urns for it in self.group(urn)}, {*naming, "ownership"})
        owners = {urn: it.get("ownership", {}).get("owners", ()) for urn, it in values.items()}
        values |= self._values({it["owner"] for each in owners.values() for it in each} - set(values), naming)

        def name_of(urn: str) -> str:
            return display_name(self._model, urn, values.get(urn, {}).get)

        def asset(first: str, *siblings: str) -> Asset:
            named = (
                NamedOwner(it["owner"], name_of(it["owner"]), ownership_type(it))
                for member in (first, *siblings)
                for it in owners.get(member, ())
            )
            return Asset(first, entity_type_of(first), name_of(first), [*siblings], [*dict.fromkeys(named)])

        return {urn: asset(*self.group(urn)) for urn in urns}

    def _is_primary(self, urn: str) -> bool:
        return bool(self._known.get(urn, {}).get("siblings", {}).get("primary"))

    def _values(self, urns: Collection[str], aspects: Collection[str]) -> dict[str, dict[str, Json]]:
        found: dict[str, dict[str, Json]] = {}
        specs = map(self._model.find_entity, set(map(entity_type_of, urns)))
        keys = {spec.key.name for spec in specs if spec}  # only a hard-deleted entity has no key
        for entity in self._read(urns, {*aspects, *keys}):
            if entity.aspects:
                found[entity.urn] = {
                    name: it.value() for name, it in entity.aspects.items() if name in aspects
                }
            else:
                self._erased.add(entity.urn)
        for urn in urns:
            if (difference := self._differences.get(urn)) and difference.exists and not difference.is_removal:
                values = found.setdefault(urn, {})
                for name, (_, json) in difference.aspects.items():
                    if json is None:
                        values.pop(name, None)
                    elif name in aspects:
                        values[name] = orjson.loads(json)
        return found
