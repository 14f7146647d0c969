"""Lineage queries and their results."""

from enum import StrEnum

from msgspec import Struct

from streams.model.queries.graph import Relationship

MAX_DEPTH = 1000
MAX_REACHED = 100_000


class Direction(StrEnum):
    UPSTREAM = "UPSTREAM"
    DOWNSTREAM = "DOWNSTREAM"


class View(Struct, frozen=True, kw_only=True):
    """The time and the filters under which lineage is read. Times are in ms."""

    as_of: int | None = None
    # DataHub's time filter: edges that were created or updated between the two.
    start: int | None = None
    end: int | None = None
    include_soft_deleted: bool = False
    # A caller's URN patterns. Nodes outside them are neither shown nor walked through. None allows all.
    patterns: tuple[str, ...] | None = None


class First(Struct, frozen=True):
    """Selects a node's first neighbours by URN, of those after a URN."""

    count: int
    after: str = ""


class Only(Struct, frozen=True):
    """Selects those of a node's neighbours that are listed."""

    urns: tuple[str, ...]


Selection = First | Only


class LineageQuery(Struct, frozen=True):
    urn: str  # an entity or a column
    direction: Direction
    depth: int = MAX_DEPTH
    view: View = View()
    limit: int = MAX_REACHED
    per_node_limit: int | None = None
    # Entity types that add no degree, each with the platform URNs to which that applies (none: all).
    ignore_as_hops: dict[str, tuple[str, ...]] = {}
    # More nodes to start from. Paths from them begin with `urn` too.
    also: tuple[str, ...] = ()
    # Reach a dataset's siblings with it, at its degree.
    merge_siblings: bool = False


class Certainty(StrEnum):
    CERTAIN = "certain"
    POSSIBLE = "possible"


class Reached(Struct, frozen=True, gc=False):
    urn: str
    degree: int
    # One shortest path, from the start to this node, with the via nodes on the way.
    path: tuple[str, ...]
    # A query or a job that only stands on an edge. The walk does not go on from it.
    is_via: bool = False
    soft_deleted: bool = False
    ignored_as_hop: bool = False
    # In a column's impact: no path of column edges leads here.
    possible: bool = False

    @property
    def certainty(self) -> Certainty:
        return Certainty.POSSIBLE if self.possible else Certainty.CERTAIN

    @property
    def is_query(self) -> bool:
        """Whether it is a query, which DataHub shows in paths, and as a result only if asked for by type."""
        return self.urn.startswith("urn:li:query:")


class CutOff(StrEnum):
    DEPTH = "depth"
    LIMIT = "limit"


class Walk(Struct, frozen=True):
    start: str
    direction: Direction
    results: list[Reached]  # by degree, then by URN
    cut_off: CutOff | None = None
    # Nodes that had more neighbours than `per_node_limit`.
    truncated_children: frozenset[str] = frozenset()
    # The caller's URN patterns hid a node, and whatever lies beyond it.
    narrowed: bool = False
    # With `merge_siblings`: the group of each result that is in one, primary siblings first.
    groups: dict[str, list[str]] = {}


class ReachedEntity(Struct, frozen=True):
    """The columns that a walk reached in one dataset or chart, or else one reached entity."""

    urn: str
    degree: int
    paths: list[tuple[str, ...]]
    certainty: Certainty


class LineageGraph(Struct, frozen=True):
    walk: Walk
    edges: list[Relationship]


class LineageDiff(Struct, frozen=True):
    before: LineageGraph
    after: LineageGraph
    added: list[Relationship]
    removed: list[Relationship]

    @property
    def cut_off(self) -> CutOff | None:
        return self.after.walk.cut_off or self.before.walk.cut_off

    @property
    def narrowed(self) -> bool:
        return self.after.walk.narrowed or self.before.walk.narrowed


class Neighbour(Struct, frozen=True):
    urn: str
    relationship: Relationship
    soft_deleted: bool
    exists: bool  # False for a URN that edges mention and nobody has ingested


class NeighbourPage(Struct, frozen=True):
    total: int | None  # None if it was not asked for
    neighbours: list[Neighbour]


class Link(Struct, frozen=True, order=True):
    """An edge that a person adds or removes."""

    upstream: str
    downstream: str


class Owner(Struct, frozen=True):
    urn: str
    type: str


class Affected(Struct, frozen=True):
    urn: str
    degree: int
    owners: list[Owner]
    columns: list[str]  # their identities, where the question was about a column
    certainty: Certainty


class Impact(Struct, frozen=True):
    start: str
    affected: list[Affected]
    cut_off: CutOff | None
    narrowed: bool


class Dangling(Struct, frozen=True):
    """A lineage edge with an end that is no stored entity or column."""

    relationship: Relationship
    missing: str
    reason: str
    likely_match: str | None
