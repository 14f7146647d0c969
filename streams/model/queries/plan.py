"""A plan: what ingesting some files would change, and what that would break."""

from enum import StrEnum

from msgspec import Struct

from streams.errors import Cause, Refusal
from streams.model.queries.lineage import Certainty

_MIB = 1024 * 1024


class PlanLimits(Struct, frozen=True):
    """Bounds one plan's time and memory."""

    # Of the files, once unpacked.
    text_bytes: int = 256 * _MIB
    proposals: int = 100_000
    # Of the aspects that are sent, as compact JSON. Twice as much may be held of old and new values.
    value_bytes: int = 128 * _MIB
    # Of the rest of the proposals, in memory.
    envelope_bytes: int = 192 * _MIB
    # Lineage edges that are added or removed.
    edges: int = 500_000
    findings: int = 50_000


# For a request that runs beside others of its kind.
SMALL_PLAN = PlanLimits(32 * _MIB, 10_000, 16 * _MIB, 24 * _MIB, 50_000, 5_000)


def over_limit(what: str, limit: int) -> Refusal:
    return Refusal(Cause.OVER_LIMIT, f"a plan takes at most {limit:,} {what}; plan fewer files at once")


class SentFile(Struct, frozen=True):
    """A file as `streams ingest` takes it. In JSON, `content` is in Base64."""

    name: str
    content: bytes


class ChangeKind(StrEnum):
    CREATED = "created"
    CHANGED = "changed"
    RESTORED = "restored"
    SOFT_DELETED = "soft-deleted"
    HARD_DELETED = "hard-deleted"


class EntityChange(Struct, frozen=True, gc=False):
    urn: str
    kind: ChangeKind
    # Those that would be added, changed or removed, and the timeseries that would get a point.
    aspects: list[str]


class NamedOwner(Struct, frozen=True):
    urn: str
    name: str
    type: str


class Asset(Struct, frozen=True):
    """An entity together with its siblings, whose owners count as its own."""

    urn: str
    type: str
    name: str
    siblings: list[str]
    owners: list[NamedOwner]


class Dependant(Struct, frozen=True):
    asset: Asset
    certainty: Certainty
    # Empty where it is reached as a whole.
    columns: list[str]


class FindingKind(StrEnum):
    COLUMN_DROPPED = "column-dropped"
    COLUMN_RETYPED = "column-retyped"
    ENTITY_REMOVED = "entity-removed"
    EDGE_REMOVED = "edge-removed"


class Finding(Struct, frozen=True, kw_only=True):
    """A change of a kind that can break what is downstream."""

    kind: FindingKind
    # For an edge, its downstream end.
    asset: Asset
    # The dropped or retyped column, or those that lose an edge.
    columns: list[str] = []
    previous_type: str | None = None
    type: str | None = None
    upstream: Asset | None = None
    # The certain ones first, and the nearest first among each. `total` also counts those not listed.
    affected: list[Dependant] = []
    total: int = 0
    # The walk stopped before the lineage ended.
    cut_off: bool = False

    @property
    def is_breaking(self) -> bool:
        return self.total > 0 or self.cut_off

    @property
    def is_certain(self) -> bool:
        return any(each.certainty is Certainty.CERTAIN for each in self.affected)


class RefusedRecord(Struct, frozen=True):
    position: str
    cause: Cause
    reason: str


class Plan(Struct, frozen=True, kw_only=True):
    records: int
    breaking: bool
    # The caller may read only some entities. Nothing is said of the others.
    partial: bool
    # Proposals for entities that the caller may not read.
    skipped: int
    # The certainly breaking ones first, then the possibly breaking.
    findings: list[Finding]
    refusals: int
    # The first of them.
    refused: list[RefusedRecord]
    edges_added: int
    edges_removed: int
    changes: list[EntityChange]
