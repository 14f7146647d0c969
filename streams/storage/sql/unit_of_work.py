"""`Storage` and `UnitOfWork`, as far as they are the same on both databases."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Generic, TypeVar

from streams.storage.ports.search import BuildLock
from streams.storage.ports.unit_of_work import Storage, UnitOfWork
from streams.storage.sql.build_lock import build_lock
from streams.storage.sql.database import AnyTx, Database
from streams.storage.sql.entities.aspects import SqlAspects
from streams.storage.sql.entities.browse_paths import SqlBrowsePathQueue
from streams.storage.sql.entities.hooks import SqlHookQueue
from streams.storage.sql.entities.lookups import Lookups
from streams.storage.sql.entities.upgrades import SqlUpgrades
from streams.storage.sql.entities.versions import SqlVersions
from streams.storage.sql.expiry import SqlExpiry
from streams.storage.sql.integrations.openlineage import SqlOpenLineageStates
from streams.storage.sql.migrate import Migrator
from streams.storage.sql.people import SqlPeople, SqlSessions
from streams.storage.sql.pipeline.failures import SqlFailures
from streams.storage.sql.pipeline.large_values import SqlLargeValues
from streams.storage.sql.pipeline.losses import SqlLosses
from streams.storage.sql.pipeline.offsets import SqlOffsets
from streams.storage.sql.pipeline.receipts import SqlReceipts
from streams.storage.sql.pipeline.schemas import SqlSchemas
from streams.storage.sql.pipeline.verification import SqlVerification
from streams.storage.sql.pipeline.workers import SqlWorkers
from streams.storage.sql.search.indexes import SqlSearchIndexes
from streams.storage.sql.tokens import SqlTokens
from streams.storage.sql.transaction import Repository, Tx

T = TypeVar("T")


class SqlUnitOfWork(Repository, UnitOfWork):
    """Has the repositories that both databases share whole. Each adds its others."""

    def __init__(self, tx: Tx, lookups: Lookups) -> None:
        super().__init__(tx)
        self.aspects = SqlAspects(tx, lookups)
        self.versions = SqlVersions(tx, lookups)
        self.browse_paths = SqlBrowsePathQueue(tx, lookups)
        self.hooks = SqlHookQueue(tx)
        self.upgrades = SqlUpgrades(tx)
        self.offsets = SqlOffsets(tx)
        self.losses = SqlLosses(tx)
        self.large_values = SqlLargeValues(tx)
        self.failures = SqlFailures(tx)
        self.receipts = SqlReceipts(tx)
        self.workers = SqlWorkers(tx)
        self.verification = SqlVerification(tx)
        self.expiry = SqlExpiry(tx)
        self.schemas = SqlSchemas(tx)
        self.tokens = SqlTokens(tx)
        self.people = SqlPeople(tx)
        self.sessions = SqlSessions(tx)
        self.search_indexes = SqlSearchIndexes(tx)
        self.openlineage = SqlOpenLineageStates(tx)


class SqlStorage(Storage, Generic[AnyTx]):
    database: Database[AnyTx]
    _migrator: Migrator[AnyTx]

    @abstractmethod
    def _work_in(self, tx: AnyTx) -> UnitOfWork: ...

    @contextmanager
    def unit_of_work(self, discard: bool = False) -> Iterator[UnitOfWork]:
        with self.database.transaction(discard) as tx:
            yield self._work_in(tx)

    def run(self, work: Callable[[UnitOfWork], T], discard: bool = False) -> T:
        return self.database.run(lambda tx: work(self._work_in(tx)), discard)

    @contextmanager
    def snapshot(self) -> Iterator[UnitOfWork]:
        with self.database.transaction(snapshot=True) as tx:
            yield self._work_in(tx)

    def read(self, work: Callable[[UnitOfWork], T]) -> T:
        with self.database.transaction(autocommit=True) as tx:
            return work(self._work_in(tx))

    def graph_snapshot(self) -> AbstractContextManager[UnitOfWork]:
        return self.snapshot()

    def index_build_lock(self, wait: bool) -> AbstractContextManager[BuildLock | None]:
        return build_lock(self.database, wait)

    def end_frozen_sessions(self) -> None:
        self.database.end_frozen_sessions()

    def migrate(self) -> list[str]:
        return self._migrator.migrate()

    def refuse_newer(self) -> None:
        self._migrator.refuse_newer()

    def refuse_older(self) -> None:
        self._migrator.refuse_older()

    def close(self) -> None:
        self.database.close()
