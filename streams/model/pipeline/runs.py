"""Records of what an ingestion run has written. A run is named by its run id or by a submission id."""

from msgspec import Struct, field


class Run(Struct, frozen=True):
    run_id: str
    rows: int  # the current values and timeseries points that it wrote
    timestamp: int  # of the newest of them


class RunAspect(Struct, frozen=True):
    run_id: str  # the id that was asked about
    urn: str
    aspect: str
    timestamp: int
    version: int
    is_key: bool
    json: bytes


class Mark(Struct, frozen=True, gc=False):
    """One stored version of an aspect, without its value."""

    version: int
    by_run: bool
    is_default: bool = False
    written: int = 0  # the revision at which it was first written


class Writer(Struct, frozen=True):
    """The actor, run and time of one version's write."""

    actor: str
    run_id: str
    submission: str | None
    revision: int


class Footprint(Struct):
    """The versions and points of one entity, marked by whether the run wrote them."""

    # Each aspect's kept versions, oldest first, ending with the current one.
    versions: dict[str, list[Mark]] = field(default_factory=dict)
    points: int = 0
    # Timeseries aspects, and aspects of the entity's columns, that others wrote.
    others_elsewhere: int = 0
