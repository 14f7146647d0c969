"""Where in DataHub's aspects an edge between two URNs is written."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.queries.graph import MANUAL_PROPERTIES
from streams.model.queries.lineage import Link
from streams.model.urns.columns import entity_of, node_id
from streams.model.urns.urn import entity_type_of
from streams.rules.lineage.items import COLUMN_FIELDS, COLUMN_LINEAGE, Edge

# By the types of the downstream and the upstream: the aspect, the list that takes a new edge, and an older
# list of bare URNs that can hold one too.
_LISTS: dict[tuple[str, str], tuple[str, str, str | None]] = {
    ("dataset", "dataset"): ("upstreamLineage", "upstreams", None),
    ("dataset", "dataJob"): ("dataJobInputOutput", "outputDatasetEdges", "outputDatasets"),
    ("dataJob", "dataset"): ("dataJobInputOutput", "inputDatasetEdges", "inputDatasets"),
    ("dataJob", "dataJob"): ("dataJobInputOutput", "inputDatajobEdges", "inputDatajobs"),
    ("chart", "dataset"): ("chartInfo", "inputEdges", "inputs"),
    ("chart", "chart"): ("chartInfo", "inputEdges", "inputs"),
    ("dashboard", "chart"): ("dashboardInfo", "chartEdges", "charts"),
    ("dashboard", "dataset"): ("dashboardInfo", "datasetEdges", "datasets"),
}
_NEWER_FIELDS = {older: field for _, field, older in _LISTS.values() if older} | {"outputs": "outputEdges"}
# As pairs of an upstream and a downstream type.
JOINABLE_TYPES = [(upstream, downstream) for downstream, upstream in _LISTS]
# What an aspect starts from. A chart's or a dashboard's needs a title, so it must be there already.
EMPTY: dict[str, Json] = {
    "upstreamLineage": {"upstreams": []},
    "dataJobInputOutput": {"inputDatasets": [], "outputDatasets": []},
}
# The aspects whose column edges are in another.
COLUMN_ASPECTS = {"chartInfo": "inputFields", "dashboardInfo": "inputFields"}

# An entry pairs each of its columns with many others.
_entity_of = lru_cache(maxsize=4096)(entity_of)


@dataclass(frozen=True)
class EntityEdge:
    """Where an edge between two entities is written: in which entity, aspect and list."""

    owner: str
    aspect: str
    other: str
    field: str
    older_field: str | None

    @property
    def edges(self) -> frozenset[Edge]:
        """The forms that the edge can have in the aspect, leaving its query out."""
        return frozenset(Edge(field, self.other) for field in (self.field, self.older_field) if field)

    @property
    def table(self) -> tuple[bool, str]:
        """The other end in the form that `tables_of` gives: whether it is a job's output, and its URN."""
        return self.field == "outputDatasetEdges", self.other

    def item(self, stamp: Json) -> Json:
        if self.field == "upstreams":
            item = {"auditStamp": stamp, "created": stamp, "dataset": self.other, "type": "TRANSFORMED"}
        else:
            item = {
                "sourceUrn": self.owner,
                "destinationUrn": self.other,
                "created": stamp,
                "lastModified": stamp,
            }
        return item | {"properties": MANUAL_PROPERTIES}


@dataclass(frozen=True)
class ColumnEdge:
    """Where an edge between two columns is written: in the downstream dataset's lineage."""

    owner: str
    link: Link
    aspect = "upstreamLineage"
    field = COLUMN_LINEAGE

    @property
    def edges(self) -> frozenset[Edge]:
        return frozenset([Edge(COLUMN_LINEAGE, node_id(self.link.upstream), node_id(self.link.downstream))])

    def item(self, stamp: Json) -> Json:
        return {
            "upstreamType": "FIELD_SET",
            "upstreams": [self.link.upstream],
            "downstreamType": "FIELD",
            "downstreams": [self.link.downstream],
        }


def locate_edge(link: Link) -> EntityEdge | ColumnEdge:
    """Finds where an edge between valid URNs is written. Raises `Refusal` if people cannot edit its kind."""
    downstream, upstream = types = entity_type_of(link.downstream), entity_type_of(link.upstream)
    is_column_edge = types == ("schemaField", "schemaField")
    if is_column_edge and entity_type_of(owner := entity_of(link.downstream)) == "dataset":
        return ColumnEdge(owner, link)
    if types not in _LISTS:
        raise Refusal(
            Cause.BROKEN_RULE,
            f"lineage from a {upstream} to a {downstream} cannot be edited by hand; these can: "
            + ", ".join(f"{up} to {down}" for down, up in _LISTS)
            + ", and a column to a dataset's column",
        )
    aspect, field, older_field = _LISTS[types]
    if types == ("dataset", "dataJob"):  # a job lists its outputs too
        return EntityEdge(link.upstream, aspect, link.downstream, field, older_field)
    return EntityEdge(link.downstream, aspect, link.upstream, field, older_field)


def tables_of(edge: Edge) -> list[tuple[bool, str]]:
    """The tables whose edges a column edge depends on, each with whether it is a job's output."""
    if edge.field not in COLUMN_FIELDS:
        return []
    ends = [(edge.field == "outputDatasetFields", edge.other)]
    if edge.field == COLUMN_LINEAGE:
        ends.append((True, edge.column))
    return [(is_output, _entity_of(urn)) for is_output, urn in ends if urn]


def distinct(edges: Iterable[Edge]) -> set[Edge]:
    """The edges with each pair of ends once, whichever lists and queries state it."""
    return {Edge(_NEWER_FIELDS.get(edge.field, edge.field), edge.other, edge.column) for edge in edges}
