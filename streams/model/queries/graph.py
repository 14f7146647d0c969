"""Edges between entities, as aspects state them and as they are read back."""

from enum import IntEnum, StrEnum

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.urns.columns import node_id

# The mark that DataHub's clients read as "made by a person", in an edge's properties.
MANUAL_PROPERTIES = {"source": "UI"}
# One entry of column lineage joins each of its upstreams to each downstream, so size alone is no bound.
MAX_COLUMN_EDGES = 250_000


class Flow(IntEnum):
    """Whether an edge is lineage, and which way the data moves along it."""

    NONE = 0
    TO_SOURCE = 1  # the destination is upstream
    TO_DESTINATION = 2


class Side(StrEnum):
    INCOMING = "INCOMING"
    OUTGOING = "OUTGOING"


class Edge(Struct, frozen=True, gc=False):
    """An edge as one aspect states it. Times are in ms, and None where the aspect gives none."""

    source: str
    name: str
    destination: str
    flow: Flow = Flow.NONE
    via: str | None = None
    # JSON text: the edge's `properties`, or a column edge's `transformOperation` and `confidenceScore`.
    details: str | None = None
    created_on: int | None = None
    created_actor: str | None = None
    updated_on: int | None = None
    updated_actor: str | None = None


class Relationship(Struct, frozen=True, kw_only=True):
    """An edge as it is read. Times are in ms. Column edges have no times or actors, as in DataHub."""

    source: str
    name: str
    destination: str
    flow: Flow
    via: str | None
    asserted_by: str
    aspect: str
    since: int  # when the edge appeared
    created_on: int | None
    created_actor: str | None
    updated_on: int | None
    updated_actor: str | None
    properties: Json
    transformation: str | None
    confidence: float | None

    @property
    def upstream(self) -> str:
        return self.source if self.flow is Flow.TO_DESTINATION else self.destination

    @property
    def downstream(self) -> str:
        return self.destination if self.flow is Flow.TO_DESTINATION else self.source

    @property
    def is_manual(self) -> bool:
        return MANUAL_PROPERTIES.items() <= self.properties.items()

    def other_end(self, urn: str) -> str:
        return self.source if node_id(self.destination) == node_id(urn) else self.destination


class RelationshipPage(Struct, frozen=True):
    total: int | None  # None if it was not asked for
    relationships: list[Relationship]


class EdgeFilter(Struct, frozen=True, kw_only=True):
    """A filter on edges. Each part that is not empty narrows them."""

    names: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    destinations: tuple[str, ...] = ()
    source_types: tuple[str, ...] = ()
    destination_types: tuple[str, ...] = ()
    lineage_only: bool = False
    # Lineage edges that leave these towards their upstreams, or towards their downstreams.
    upstream_of: tuple[str, ...] = ()
    downstream_of: tuple[str, ...] = ()
    include_soft_deleted: bool = True
    # A caller's URN patterns, which both ends must match. None allows every URN.
    patterns: tuple[str, ...] | None = None


class EdgeScroll(Struct, frozen=True):
    relationships: list[Relationship]
    scroll_id: str | None  # None on the last page
