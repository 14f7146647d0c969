"""Where an entity is, what refers to it, and which of the URNs on its page have pages of their own."""

from collections.abc import Iterator, Mapping
from functools import cache

from streams.errors import Refusal
from streams.model.curation import PARENT_IN
from streams.model.metamodel.annotations import value_at, values_at
from streams.model.metamodel.registry import EntitySpec, Model
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Condition, Criterion, Filter
from streams.model.urns.columns import split_column
from streams.model.urns.identity import identify
from streams.model.urns.urn import entity_type_of, key_parts_of
from streams.projections.graph.relationships import lineage_flows, relations_of
from streams.projections.views.readable import in_words

# Producers name these without sending them, so any URN of such a type has a page.
NAMED_ONLY = frozenset({
    "corpuser", "corpGroup", "tag", "glossaryTerm", "glossaryNode", "domain", "ownershipType",
    "dataPlatform", "dataPlatformInstance",
})  # fmt: skip

_PARENT_FIELDS = (
    *((each.aspect, each.path) for each in PARENT_IN.values()),
    ("dataProcessInstanceRelationships", ("parentTemplate",)),
    ("container", ("container",)),
)
PARENT_ASPECTS = frozenset(aspect for aspect, _ in _PARENT_FIELDS)

# The heading for the entities that have a relationship to this one. `name type` is for one type of page.
_HEADINGS = {
    "IsPartOf corpuser": "Member of",
    "IsPartOf corpGroup": "Part of",
    "IsPartOf dataFlow": "Jobs",
    "IsPartOf": "Contents",
    "IsChildOf": "Contents",
    "OwnedBy": "Owns",
    "TaggedWith": "Tagged",
    "SchemaFieldTaggedWith": "Tagged on a column",
    "EditableSchemaFieldTaggedWith": "Tagged on a column",
    "TermedWith": "Has this term",
    "SchemaFieldWithGlossaryTerm": "Has this term on a column",
    "EditableSchemaFieldWithGlossaryTerm": "Has this term on a column",
    "AssociatedWith": "Assets",
    "IsMemberOfGroup": "Users in this group",
    "IsMemberOfNativeGroup": "Users in this group",
    "ReportsTo": "Manages",
    "IsA": "Inherited by",
    "HasA": "Contained by",
    "HasValue": "A value of",
    "IsRelatedTo": "Related from",
    "Contains": "Part of",
    "DashboardContainsDashboard": "Part of",
    "KeyedBy": "Key of",
    "DataProductContains": "In data products",
    "ForeignKeyToDataset": "Foreign keys from",
    "RelatedAsset": "Documents",
    "ContractFor": "Contracts",
    "MemberOf": "Models",
    "DeployedTo": "Models",
    "TrainedBy": "Trained",
    "VersionOf": "Versions",
    "ChildOf": "Child runs",
    "UpstreamOf": "Runs before",
    "InstanceOf": "Runs",
    "DownstreamOf": "Downstream",
    "DerivedFrom": "Downstream",
    "UsedBy": "Uses",
    "Consumes": "Read by",
    "DataProcessInstanceConsumes": "Read by",
    "Produces": "Written by",
    "DataProcessInstanceProduces": "Written by",
    "Asserts": "Tests",
    "SiblingOf": "Siblings",
    "ownershipType": "Has an owner of this type",
}
# A stored entity's other tabs show these.
_ON_OTHER_TABS = frozenset({
    "DownstreamOf", "Consumes", "Produces", "DataProcessInstanceConsumes", "DataProcessInstanceProduces",
    "DerivedFrom", "InstanceOf", "Asserts", "IncidentOn", "SiblingOf",
})  # fmt: skip


def parent_of(urn: str, values: Mapping[str, Json]) -> str | None:
    """The container, flow, job, term group, domain or table that holds it, from its `PARENT_ASPECTS`."""
    if column := split_column(urn):
        return column[0]
    if urn.startswith("urn:li:dataJob:("):
        return key_parts_of(urn)[0]
    found = (value_at(values.get(aspect), path) for aspect, path in _PARENT_FIELDS)
    return next(filter(None, found), None)


def heading_of(relationship: str, entity_type: str) -> str:
    known = _HEADINGS.get(f"{relationship} {entity_type}") or _HEADINGS.get(relationship)
    return known or f"Refers to it by “{in_words(relationship)}”"


def members_filter(urn: str) -> Filter:
    """The search that finds an entity's members, where they have no edges to it."""
    match entity_type_of(urn):
        case "dataPlatform":
            return [[Criterion("platform", [urn])]]
        case "dataPlatformInstance":  # some connectors name it only in a browse path
            return [
                [Criterion("platformInstance", [urn])],
                [Criterion("browsePathV2", [urn], Condition.CONTAIN)],
            ]
        case "structuredProperty":
            return [[Criterion(f"structuredProperties.{key_parts_of(urn)[0]}", (), Condition.EXISTS)]]
    return ()


@cache
def listed_relationships(model: Model, is_stored: bool) -> tuple[str, ...]:
    """The incoming relationships that a page lists. They are all that is known of an entity not stored."""
    names = {each.name for aspect in model.aspects.values() for each in relations_of(aspect)}
    return tuple(sorted(names - _ON_OTHER_TABS if is_stored else names))


@cache
def lineage_types(model: Model) -> frozenset[str]:
    """The types that can be a node of the lineage graph."""
    flows = {name: lineage_flows(model, name) for name in model.entities}
    ends = {end for source, each in flows.items() for _, target in each for end in (source, target)}
    return frozenset(ends - {"schemaField"})


def related_urns(spec: EntitySpec, values: Mapping[str, Json]) -> Iterator[str]:
    """The URNs to which the aspects make edges. Each has a page, which lists at least this entity."""
    for name in values.keys() & spec.aspects.keys():
        for each in relations_of(spec.aspects[name]):
            yield from values_at(values[name], (*each.to_holders, *each.to_destinations))


def can_name_entity(model: Model, urn: str) -> bool:
    """A URN in a payload is checked less strictly than an entity's own."""
    try:
        identify(model, urn)
    except Refusal:
        return False
    return True


def is_named_only(urn: str) -> bool:
    return entity_type_of(urn) in NAMED_ONLY
