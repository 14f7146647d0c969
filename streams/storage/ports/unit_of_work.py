"""The database as services see it: units of work, each one transaction over the repositories."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from streams.errors import Unavailable
from streams.storage.ports.activity import Activity
from streams.storage.ports.entities import Aspects, Entities, Export
from streams.storage.ports.expiry import Expiry
from streams.storage.ports.failures import Failures
from streams.storage.ports.graph import Edges, Lineage, Relationships
from streams.storage.ports.history import Points, Runs, Versions
from streams.storage.ports.integrations import Dataflows, OpenLineageStates
from streams.storage.ports.journal import Journal
from streams.storage.ports.large_values import LargeValues
from streams.storage.ports.losses import Losses
from streams.storage.ports.offsets import Offsets
from streams.storage.ports.people import People, Sessions
from streams.storage.ports.pipeline import Outbox, Receipts, Schemas, Workers
from streams.storage.ports.processes import Processes
from streams.storage.ports.queues import BrowsePathQueue, HookQueue, Upgrades
from streams.storage.ports.recent import Recent
from streams.storage.ports.retention import Retention, Tombstones
from streams.storage.ports.search import BuildLock, DocumentSources, SearchIndexes
from streams.storage.ports.tokens import Tokens
from streams.storage.ports.verification import Verification

T = TypeVar("T")


class Contended(Unavailable):
    """The unit of work lost a deadlock or waited too long for a lock, and was rolled back."""


class UnitOfWork(Protocol):
    """One transaction. Locks are held until it ends, and no part of it can be undone alone."""

    entities: Entities
    aspects: Aspects
    versions: Versions
    points: Points
    runs: Runs
    activity: Activity
    export: Export
    browse_paths: BrowsePathQueue
    hooks: HookQueue
    upgrades: Upgrades
    offsets: Offsets
    losses: Losses
    outbox: Outbox
    large_values: LargeValues
    journal: Journal
    failures: Failures
    receipts: Receipts
    workers: Workers
    processes: Processes
    verification: Verification
    expiry: Expiry
    retention: Retention
    tombstones: Tombstones
    schemas: Schemas
    tokens: Tokens
    people: People
    sessions: Sessions
    edges: Edges
    lineage: Lineage
    relationships: Relationships
    recent: Recent
    documents: DocumentSources
    search_indexes: SearchIndexes
    openlineage: OpenLineageStates
    alation: Dataflows

    def clock(self) -> int:
        """Reads the database's time in µs, which all writers share."""


class Storage(Protocol):
    """A database, safe to share between threads. An outage raises `Unavailable` at once, with its cause."""

    def unit_of_work(self, discard: bool = False) -> AbstractContextManager[UnitOfWork]:
        """Commits unless the block raises or `discard` is set. Each read sees what is committed by then.

        After `Unavailable`, the commit may or may not have happened.
        """

    def run(self, work: Callable[[UnitOfWork], T], discard: bool = False) -> T:
        """Calls `work` in a unit of work, and again if that is `Contended`.

        It raises that once it has tried three times, and for as long as a lock is waited for.
        """

    def snapshot(self) -> AbstractContextManager[UnitOfWork]:
        """Opens a read-only unit of work in which every read sees the same moment."""

    def read(self, work: Callable[[UnitOfWork], T]) -> T:
        """Calls `work`, which only reads, at the least cost. Each read sees what is committed by then."""

    def graph_snapshot(self) -> AbstractContextManager[UnitOfWork]:
        """Opens a snapshot for reading the graph, which takes many small look-ups by key."""

    def index_build_lock(self, wait: bool) -> AbstractContextManager[BuildLock | None]:
        """Lets one process at a time build a search index, and yields None if this one may not.

        The lock keeps no snapshot, and ends with its process. Whoever wants it takes it from a process
        that has been frozen for the group timeout.
        """

    def end_frozen_sessions(self) -> None:
        """Frees the locks of our own workers that have been silent for the group timeout."""

    def migrate(self) -> list[str]:
        """Applies the missing migrations and returns their names. Concurrent processes take turns.

        It raises `Fatal`, and changes nothing, if one of them would break a running process.
        """

    def refuse_newer(self) -> None:
        """Raises `Fatal` if a later release has migrated the database beyond what this one can run on."""

    def refuse_older(self) -> None:
        """Raises `Fatal` as `refuse_newer` does, and also if the database lacks one of our migrations."""

    def check(self) -> str:
        """Describes the server, or raises `Fatal` if we cannot work with it."""

    def address(self) -> str:
        """Gives the database's URL, without credentials."""

    def close(self) -> None: ...
