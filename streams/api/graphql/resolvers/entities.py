"""The fields of entities: those that all share, and each type's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node
from streams.api.graphql.engine.wiring import Resolvers
from streams.api.graphql.resolvers import columns
from streams.errors import BadRequest
from streams.model.curation import description_location
from streams.model.metamodel.schema import Json
from streams.model.queries.timeseries import Selection
from streams.model.urns.columns import split_column
from streams.model.urns.platforms import platform_of
from streams.projections.search.display_names import display_name
from streams.projections.views.descriptions import description_of, properties_aspect

_MAX_ANCESTORS = 100


@dataclass(frozen=True)
class Kind:
    """An entity type with a GraphQL type of its own."""

    entity_type: str
    fields: Resolvers = field(default_factory=dict)

    @property
    def query(self) -> str:
        return "corpUser" if self.entity_type == "corpuser" else self.entity_type


def _aspect(name: str) -> Callable[[Node], Json | None]:
    return lambda node: node.aspect(name)


def _field(aspect: str, name: str) -> Callable[[Node], Any]:
    return lambda node: node.field(aspect, name)


def _key(name: str) -> Callable[[Node], str | None]:
    return lambda node: node.key.get(name)


def _properties(node: Node) -> Json | None:
    # A column's `schemafieldInfo` is not shown as its properties.
    name = properties_aspect(node.spec) if node.spec and node.type != "schemaField" else None
    value = node.aspect(name) if name else None
    if value is None:
        return None
    described: Json = {"description": value.get("definition"), "customProperties": {}}
    return described | {"name": value.get("title") or display_name(node.services.model, node.urn)} | value


def _editable_properties(node: Node) -> Json | None:
    location = description_location(node.spec) if node.spec else None
    return node.aspect(location[0]) if location else None


def _name(node: Node) -> str:
    return display_name(node.services.model, node.urn, node.aspect)


def _exists(node: Node) -> bool | None:
    return node.entity() is not None if node.services.authorizer.can_read(node.urn) else None


def _platform(node: Node) -> str | None:
    return platform_of(node.urn, node.field("dataPlatformInstance", "platform"))


def _labels(aspect: str, array: str, node: Node) -> Json | None:
    value = node.aspect(aspect)
    return value and value | {array: [each | {"associatedUrn": node.urn} for each in value[array]]}


def _domain(node: Node) -> Json | None:
    domains = node.field("domains", "domains")
    return {"domain": domains[0], "associatedUrn": node.urn} if domains else None


def _raw_aspects(node: Node, given: Json) -> list[Json]:
    names = tuple(given.get("aspectNames", ())) or None
    entity = node.read(("raw", names), lambda urns: node.services.get_entities(urns, names))
    stored = sorted(entity.aspects.items()) if entity else []
    return [{"aspectName": name, "payload": each.json.decode()} for name, each in stored]


def _points(aspect: str, node: Node, given: Json) -> list[Json]:
    start, end = given.get("startTimeMillis"), given.get("endTimeMillis")
    limit = page_of(given, 100, "limit")[1]
    if not limit:
        raise BadRequest("limit must be at least 1")

    def load(urns: list[str]) -> Mapping[str, list[Any]]:
        selection = Selection(aspect=aspect, entity_type=node.type, urns=urns, start=start, end=end)
        return node.services.read_points(selection, limit)

    return [point.value() for point in node.read((aspect, start, end, limit), load) or ()]


def _ancestors(held_in: tuple[str, ...], name: str, listed_as: str, node: Node) -> Json:
    """Lists the entity's ancestors, nearest first. One query reads a level for all its peers."""

    def parent_of(child: Node) -> str | None:
        return next(filter(None, (child.field(aspect, name) for aspect in held_in)), None)

    def load(urns: list[str]) -> dict[str, list[str]]:
        chains = {urn: [urn] for urn in urns}
        climbing = list(chains.values())
        while climbing and len(climbing[0]) <= _MAX_ANCESTORS:
            peers: list[Any] = []
            tops = [Node(node.request, chain[-1], peers) for chain in climbing]
            steps = zip(climbing, map(parent_of, tops), strict=True)
            going_on = [(chain, parent) for chain, parent in steps if parent and parent not in chain]
            for chain, parent in going_on:
                chain.append(parent)
            climbing = [chain for chain, _ in going_on]
        return {urn: chain[1:] for urn, chain in chains.items()}

    found = node.read(("ancestors", name), load) or []
    return {"count": len(found), listed_as: found}


def _siblings(node: Node) -> Json | None:
    value = node.aspect("siblings")
    return value and value | {"isPrimary": value["primary"]}


_tags = partial(_labels, "globalTags", "tags")
_parent_nodes = partial(_ancestors, ("glossaryTermInfo", "glossaryNodeInfo"), "parentNode", "nodes")

SHARED_FIELDS: Resolvers = {
    "urn": lambda node: node.urn,
    "type": lambda node: node.type,
    "exists": _exists,
    "name": _name,
    "description": lambda node: node.spec and description_of(node.spec, node.aspect),
    "properties": _properties,
    "editableProperties": _editable_properties,
    "platform": _platform,
    "dataPlatformInstance": _field("dataPlatformInstance", "instance"),
    "ownership": partial(_labels, "ownership", "owners"),
    "tags": _tags,
    "globalTags": _tags,
    "glossaryTerms": partial(_labels, "glossaryTerms", "terms"),
    "domain": _domain,
    "container": _field("container", "container"),
    "parentContainers": partial(_ancestors, ("container",), "container", "containers"),
    "browsePathV2": _aspect("browsePathsV2"),
    "aspects": _raw_aspects,
    **{
        name: _aspect(name)
        for name in ("status", "deprecation", "subTypes", "institutionalMemory", "structuredProperties")
    },
}

KINDS = {
    "Dataset": Kind(
        "dataset",
        {
            "schemaMetadata": columns.schema,
            "editableSchemaMetadata": columns.edited_schema,
            "viewProperties": _aspect("viewProperties"),
            "siblings": _siblings,
            "fineGrainedLineages": _field("upstreamLineage", "fineGrainedLineages"),
            "datasetProfiles": partial(_points, "datasetProfile"),
            "operations": partial(_points, "operation"),
        },
    ),
    "DataJob": Kind("dataJob", {"dataFlow": _key("flow"), "inputOutput": _aspect("dataJobInputOutput")}),
    "DataFlow": Kind("dataFlow"),
    "Chart": Kind("chart", {"tool": _key("dashboardTool")}),
    "Dashboard": Kind("dashboard", {"tool": _key("dashboardTool")}),
    "Container": Kind("container"),
    "Tag": Kind("tag", {"name": _key("name")}),
    "GlossaryTerm": Kind("glossaryTerm", {"hierarchicalName": _key("name"), "parentNodes": _parent_nodes}),
    "GlossaryNode": Kind("glossaryNode", {"parentNodes": _parent_nodes}),
    "Domain": Kind(
        "domain", {"parentDomains": partial(_ancestors, ("domainProperties",), "parentDomain", "domains")}
    ),
    "CorpUser": Kind("corpuser", {"info": _properties}),
    "CorpGroup": Kind("corpGroup", {"name": _key("name"), "info": _properties}),
    "SchemaFieldEntity": Kind(
        "schemaField", {"fieldPath": lambda node: (split_column(node.urn) or (None, None))[1]}
    ),
    "MLModel": Kind("mlModel"),
    "MLModelGroup": Kind("mlModelGroup"),
    "MLFeature": Kind("mlFeature"),
    "MLFeatureTable": Kind("mlFeatureTable"),
    "MLPrimaryKey": Kind("mlPrimaryKey"),
    "DataPlatform": Kind("dataPlatform", {"name": _key("platformName")}),
    "DataPlatformInstance": Kind("dataPlatformInstance", {"instanceId": _key("instance")}),
    "DataProduct": Kind("dataProduct"),
    "Document": Kind(
        "document",
        {"info": _properties, "subType": lambda node: (node.field("subTypes", "typeNames") or [None])[0]},
    ),
    "OwnershipTypeEntity": Kind("ownershipType", {"info": _properties}),
}
