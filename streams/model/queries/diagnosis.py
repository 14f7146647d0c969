"""A diagnosis: what happened upstream of an entity, and what could not be seen there. Times are in ms."""

from enum import StrEnum

from msgspec import Struct

from streams.model.queries.lineage import Certainty, Owner

HOUR = 3_600_000
DAY = 24 * HOUR
MAX_UPSTREAMS = 20_000


class DiagnosisQuery(Struct, frozen=True):
    urn: str  # an entity or a column
    column: str | None = None
    since: int | None = None  # a day ago by default
    # A caller's URN patterns. Entities outside them are neither shown nor walked through. None allows all.
    patterns: tuple[str, ...] | None = None
    limit: int = MAX_UPSTREAMS


class Kind(StrEnum):
    DELETED = "DELETED"
    COLUMN_RENAMED = "COLUMN_RENAMED"
    COLUMN_DROPPED = "COLUMN_DROPPED"
    COLUMN_RETYPED = "COLUMN_RETYPED"
    EDGE_REMOVED = "EDGE_REMOVED"
    EDGE_ADDED = "EDGE_ADDED"
    DEPRECATED = "DEPRECATED"
    FAILED_RUN = "FAILED_RUN"
    MISSING_RUN = "MISSING_RUN"
    LATE_UPDATE = "LATE_UPDATE"
    UNUSUAL_ROW_COUNT = "UNUSUAL_ROW_COUNT"
    FAILING_ASSERTION = "FAILING_ASSERTION"
    OPEN_INCIDENT = "OPEN_INCIDENT"


class Finding(Struct, frozen=True, kw_only=True):
    kind: Kind
    time: int
    # A sentence about the entity, which it does not name.
    message: str
    entity: str
    # From the entity to the one that was asked about, both included.
    path: list[str]
    owners: list[Owner]
    column: str | None
    # The run, assertion or incident, or the upstream end of the edge.
    related: str | None
    # Whether a change reaches the column that was asked about. None if that was not judged.
    certainty: Certainty | None
    # It has been undone, or has passed.
    is_over: bool
    # It began before the window, and still holds.
    is_older: bool
    consequences: list["Finding"]


class GapKind(StrEnum):
    UNKNOWN = "UNKNOWN"
    NO_LINEAGE = "NO_LINEAGE"
    SHORT_HISTORY = "SHORT_HISTORY"
    LONG_HISTORY = "LONG_HISTORY"
    VERSIONS_DROPPED = "VERSIONS_DROPPED"
    EDGES_DROPPED = "EDGES_DROPPED"
    CUT_OFF = "CUT_OFF"
    NARROWED = "NARROWED"


class Gap(Struct, frozen=True):
    """Something that the diagnosis could not see."""

    kind: GapKind
    message: str
    entities: list[str]


class Diagnosis(Struct, frozen=True, kw_only=True):
    urn: str
    column: str | None
    since: int
    until: int
    upstreams: int
    findings: list[Finding]
    gaps: list[Gap]
