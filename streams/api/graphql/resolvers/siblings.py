"""The facts that a dataset shares with its siblings, and the search among those."""

from functools import partial

from streams.api.graphql.derived.points import ARGUMENTS, points
from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node
from streams.api.graphql.resolvers.entities import domain_in
from streams.api.graphql.resolvers.members import Members
from streams.api.graphql.resolvers.search import narrowed, search_request
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Criterion
from streams.model.queries.timeseries import DEFAULT_POINTS
from streams.projections.views.descriptions import description_of
from streams.projections.views.siblings import SIBLINGS, merged_aspect, merged_points

# Each field that gives an aspect of the group, with that aspect.
_SHARED = {
    "tags": "globalTags",
    "properties": "datasetProperties",
    "editableProperties": "editableDatasetProperties",
    **{it: it for it in ("globalTags", "glossaryTerms", "ownership", "institutionalMemory", "deprecation")},
}
_SEARCH = Members(
    lambda node, asked: narrowed(asked, Criterion(SIBLINGS, [node.urn])), search_request, scrolls=True
)


def _shared(aspect: str, node: Node) -> Json | None:
    if len(members := node.group()) == 1:
        return node.aspect(aspect)
    return merged_aspect(node.urn, {it.urn: entity for it in members if (entity := it.entity())}, aspect)


def _description(node: Node) -> str | None:
    return description_of(node.spec, lambda aspect: _shared(aspect, node)) if node.spec else None


def _profiles(node: Node, given: Json) -> list[Json]:
    series = [points("datasetProfile", member, given) for member in node.group()]
    return merged_points(series, page_of(given, DEFAULT_POINTS, "limit")[1])


# These two list the members of a group, so each shows its own facts.


def _siblings(node: Node) -> Json | None:
    node.request.separate_siblings = True
    return node.aspect(SIBLINGS)


def _siblings_search(node: Node, given: Json) -> Json | None:
    node.request.separate_siblings = True
    return _SEARCH(node, given)


FIELDS: Table = {
    "Dataset": {
        **{name: partial(_shared, aspect) for name, aspect in _SHARED.items()},
        "description": _description,
        "domain": lambda node: domain_in(_shared("domains", node)),
        f"datasetProfiles{ARGUMENTS}: [DatasetProfile]": _profiles,
        "siblings": _siblings,
        '"A search among the datasets that list this one as a sibling." '
        "siblingsSearch(input: ScrollAcrossEntitiesInput!): ScrollResults": _siblings_search,
    }
}
