"""The fields that every entity has, and the chains of parents."""

from functools import partial

from streams.api.graphql.engine.fields import EVERY_ENTITY, Table, having
from streams.api.graphql.engine.nodes import Node
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_RUN, Entity
from streams.model.urns.platforms import platform_of
from streams.projections.search.display_names import display_name
from streams.projections.views.descriptions import description_of

_MAX_ANCESTORS = 100


def _exists(node: Node) -> bool | None:
    return node.entity() is not None if node.services.authorizer.can_read(node.urn) else None


def _platform(node: Node) -> str | None:
    return platform_of(node.urn, node.field("dataPlatformInstance", "platform"))


def domain_in(aspect: Json | None) -> Json | None:
    """The first domain of a `domains` aspect, as an association."""
    if not (aspect and (domains := aspect.get("domains"))):
        return None
    associations = aspect.get("domainAssociations") or ()
    first = next((each for each in associations if each["domain"] == domains[0]), {"domain": domains[0]})
    return first | {"associatedUrn": aspect.get("associatedUrn")}


def _stored(node: Node, names: tuple[str, ...] | None) -> Entity | None:
    return node.read(("stored", names), lambda urns: node.services.get_entities(urns, names))


def _raw_aspects(node: Node, given: Json) -> list[Json]:
    specs = node.spec.aspects if node.spec else {}
    entity = _stored(node, tuple(given.get("aspectNames", ())) or None)
    stored = sorted(entity.aspects.items()) if entity else []
    node.request.budget.count_characters(sum(len(it.json) for _, it in stored))
    annotations: dict[str, Json] = {
        name: specs[name].schema["Aspect"] if name in specs else {} for name, _ in stored
    }
    return [
        {"aspectName": name, "payload": it.json.decode(), "renderSpec": annotations[name].get("renderSpec")}
        for name, it in stored
        if annotations[name].get("autoRender") or not given.get("autoRenderOnly")
    ]


def _last_ingested(node: Node) -> int | None:
    """When an ingestion run last sent any of the entity's aspects, changed or not."""
    entity = _stored(node, None)
    stored = entity.aspects.values() if entity else ()
    return max((each.last_seen for each in stored if each.run_id != NO_RUN), default=None)


def _ancestors(held_in: tuple[str, ...], name: str, listed_as: str, node: Node) -> Json:
    """Lists the entity's ancestors, nearest first. One query reads a level for all its peers."""

    def parent_of(child: Node) -> str | None:
        parent = next(filter(None, (child.field(aspect, name) for aspect in held_in)), None)
        return parent["document"] if isinstance(parent, dict) else parent

    def load(urns: list[str]) -> dict[str, list[str]]:
        chains = {urn: [urn] for urn in urns}
        climbing = list(chains.values())
        while climbing and len(climbing[0]) <= _MAX_ANCESTORS:
            tops = node.request.nodes(chain[-1] for chain in climbing)
            steps = zip(climbing, map(parent_of, tops), strict=True)
            going_on = [(chain, parent) for chain, parent in steps if parent and parent not in chain]
            for chain, parent in going_on:
                chain.append(parent)
            climbing = [chain for chain, _ in going_on]
        return {urn: chain[1:] for urn, chain in chains.items()}

    found = node.read(("ancestors", name), load) or []
    return {"count": len(found), listed_as: found}


def _parent_metrics(node: Node) -> list[str]:
    return list(_ancestors(("metricRelationships",), "parentMetric", "metrics", node)["metrics"])


_IN_GLOSSARY = {
    "parentNodes: ParentNodesResult": partial(
        _ancestors, ("glossaryTermInfo", "glossaryNodeInfo"), "parentNode", "nodes"
    )
}

FIELDS: Table = {
    # A field whose aspect the type lacks is null.
    EVERY_ENTITY: {
        "urn: String!": lambda node: node.urn,
        "type: EntityType!": lambda node: node.type,
        '"False for a URN that nobody has ingested, and null for one that the token may not read." '
        "exists: Boolean": _exists,
        "name: String": lambda node: display_name(node.services.model, node.urn, node.aspect),
        '"A description that a person wrote, or else the ingested one." description: String': (
            lambda node: node.spec and description_of(node.spec, node.aspect)
        ),
        '"When an ingestion run last sent any aspect." lastIngested: Long': _last_ingested,
        "platform: DataPlatform": _platform,
        "dataPlatformInstance: DataPlatformInstance": "dataPlatformInstance.instance",
        "container": "container.container",
        "parentContainers: ParentContainersResult": partial(
            _ancestors, ("container",), "container", "containers"
        ),
        "browsePathV2": "browsePathsV2",
        "domain: DomainAssociation": lambda node: domain_in(node.aspect("domains")),
        "tags": "globalTags",
        **{name: name for name in ("globalTags", "glossaryTerms", "ownership", "deprecation", "subTypes")},
        **{name: name for name in ("institutionalMemory", "structuredProperties")},
        '"Versioned aspects as JSON text." aspects(input: AspectParams): [RawAspect]': _raw_aspects,
    },
    "GlossaryTerm": _IN_GLOSSARY,
    "GlossaryNode": _IN_GLOSSARY,
    "Domain": {
        "parentDomains: ParentDomainsResult": partial(
            _ancestors, ("domainProperties",), "parentDomain", "domains"
        )
    },
    "Document": {
        "parentDocuments: ParentDocumentsResult": partial(
            _ancestors, ("documentInfo",), "parentDocument", "documents"
        )
    },
    having("metricRelationships"): {"parentMetrics: [Metric]": _parent_metrics},
}
