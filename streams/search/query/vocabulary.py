"""Resolves the names in a request: entity types, and the fields to filter, sort and count by."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from streams.errors import BadRequest
from streams.model.metamodel.registry import Model
from streams.model.queries.search import Criterion
from streams.model.text import quoted
from streams.projections.search.documents import RUN_IDS
from streams.projections.search.field_extractors import CREATED
from streams.projections.search.fields import (
    PROPERTIES,
    PROPERTY_PREFIX,
    Kind,
    SearchField,
    Shape,
    search_fields,
)

ENTITY_TYPE = "_entityType"
# Joins two fields in one facet, and their values.
NESTING = "␞"

# DataHub's own records, and entities that people reach through another. Any other type, a custom one
# included, is searched by default.
_UNLISTED = re.compile(
    r"dataHub[A-Z].*|assertion|dataContract|dataPlatform|dataPlatformInstance|dataProcess|dataProcessInstance"
    r"|dataType|entityType|form|globalSettings|incident|inviteToken|lifecycleStageType|ownershipType"
    r"|platformResource|post|query|searchTemplate|structuredProperty|telemetry|test|versionSet"
)
# A filter on one of these names also looks at the other fields, and its facet counts them.
WIDENED = {
    "tags": ("fieldTags", "editedFieldTags"),
    "glossaryTerms": ("fieldGlossaryTerms", "editedFieldGlossaryTerms"),
    "description": ("editedDescription",),
    "fieldTags": ("editedFieldTags",),
    "fieldGlossaryTerms": ("editedFieldGlossaryTerms",),
    "fieldDescriptions": ("editedFieldDescriptions",),
    "origin": ("env",),
    "env": ("origin",),
}


@dataclass(frozen=True)
class Target:
    """One field of the index that a name stands for."""

    field: str
    kind: Kind
    shape: Shape
    map_key: str | None = None
    property: str | None = None


class Vocabulary:
    """The search fields of some entity types, by the names that requests use."""

    def __init__(self, model: Model, types: tuple[str, ...]) -> None:
        self.model = model
        self.types = types
        self.facet_labels: dict[str, str] = {}
        # A flag such as `hasOwners` is not indexed: it asks whether any of these has a value.
        self.flags: dict[str, list[Target]] = {}
        self.queried_urn_fields: dict[str, None] = {}
        self._targets: dict[str, list[Target]] = defaultdict(list)
        self._add("urn", Target("urn", Kind.KEYWORD, Shape.STRING))
        self._add("runId", Target(RUN_IDS, Kind.BULKY, Shape.STRING))
        self._add("systemCreated", Target(CREATED, Kind.NUMBER, Shape.NUMBER))
        for aspect in dict.fromkeys(each for name in types for each in model.entities[name].aspects.values()):
            for field in search_fields(aspect):
                self._declare(field)

    def targets(self, name: str) -> list[Target]:
        """The index's fields that a name stands for. An unknown name has none."""
        if name in self._targets:
            return list(self._targets[name])
        head, dot, key = name.partition(".")
        if dot and head == PROPERTIES:
            key = key.removeprefix(PROPERTY_PREFIX)
            return [
                Target("properties.number", Kind.NUMBER, Shape.NUMBER, property=key),
                Target("properties.text", Kind.KEYWORD, Shape.STRING, property=key),
            ]
        return [replace(each, map_key=key) for each in self._targets.get(head, ()) if each.shape is Shape.MAP]

    def widened(self, name: str) -> list[Target]:
        return [target for each in (name, *WIDENED.get(name, ())) for target in self.targets(each)]

    def doc_value_targets(self, name: str, purpose: str) -> list[Target]:
        """The name's targets, for sorting or counting. Raises `BadRequest` if one has no doc values."""
        if not self.has_doc_values(name):
            raise BadRequest(f"{quoted(name)} holds prose or a long list, which cannot be {purpose}")
        return self.targets(name)

    def counted(self, name: str) -> list[Target]:
        """The targets that a facet counts. The mapping gathers a widened name's values in one field."""
        if name not in WIDENED or not self.has_doc_values(name):
            return self.doc_value_targets(name, "a facet")
        return [Target(Kind.KEYWORD.of(name), Kind.KEYWORD, Shape.STRING)]

    def has_doc_values(self, name: str) -> bool:
        return not any(each.kind is Kind.BULKY or each.map_key is not None for each in self.targets(name))

    def _declare(self, field: SearchField) -> None:
        target = Target(field.indexed_as, field.kind, field.shape)
        for name in (field.name, *field.aliases):
            self._add(name, target)
        for name in filter(None, (field.count_name, field.modified_name)):
            self._add(name, Target(Kind.NUMBER.of(name), Kind.NUMBER, Shape.NUMBER))
        if field.facet_label:
            self.facet_labels.setdefault(field.name, field.facet_label)
        if field.has_name and target not in self.flags.setdefault(field.has_name, []):
            self.flags[field.has_name].append(target)
        if field.has_name and field.has_facet_label:
            self.facet_labels.setdefault(field.has_name, field.has_facet_label)
        if field.shape is Shape.URN and field.tier:
            self.queried_urn_fields[field.indexed_as] = None

    def _add(self, name: str, target: Target) -> None:
        # The shape of a string differs between schemas, and one clause for the field is enough.
        if not any(known.field == target.field for known in self._targets[name]):
            self._targets[name].append(target)


vocabulary_of = lru_cache(maxsize=128)(Vocabulary)


def plain_name(field: str) -> str:
    name = field.removesuffix(".keyword")
    return ENTITY_TYPE if name == "entity" else name


def filtered_name(criterion: Criterion) -> str:
    """The name that a criterion filters by. With URNs, `entity` is what an assertion is about."""
    is_subject = criterion.field.removesuffix(".keyword") == "entity" and any(
        value.startswith("urn:") for value in criterion.values
    )
    return "entity" if is_subject else plain_name(criterion.field)


def find_type(model: Model, name: str) -> str | None:
    """The entity type that a name means, spelled as `dataJob`, `datajob` or GraphQL's `DATA_JOB`."""
    bare = name.replace("_", "")
    entity = model.find_entity(name) or model.find_entity(bare) or model.find_entity(f"dataHub{bare}")
    return entity.name if entity else None


def types_named(model: Model, names: Sequence[str]) -> tuple[str, ...]:
    found = {name: find_type(model, name) for name in names}
    if unknown := [name for name, entity_type in found.items() if entity_type is None]:
        raise BadRequest(f"{quoted(unknown[0])} is not an entity type")
    return tuple(sorted(set(filter(None, found.values()))))


@lru_cache(maxsize=4)
def default_types(model: Model) -> tuple[str, ...]:
    return tuple(sorted(name for name in model.entities if not _UNLISTED.fullmatch(name)))


def constant_of(entity_type: str) -> str:
    """The type as GraphQL spells it."""
    spelt = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", entity_type).upper()
    return re.sub(r"^(ML|DATA(?=_HUB))_", r"\1", spelt).replace("CORPUSER", "CORP_USER")
