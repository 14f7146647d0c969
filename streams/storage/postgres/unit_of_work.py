"""`Storage` and `UnitOfWork` on PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager

from streams.config import Settings
from streams.storage.ports.unit_of_work import UnitOfWork
from streams.storage.postgres import server
from streams.storage.postgres.alation import PostgresDataflows
from streams.storage.postgres.database import PostgresDatabase
from streams.storage.postgres.documents import PostgresDocumentSources
from streams.storage.postgres.entities.activity import PostgresActivity
from streams.storage.postgres.entities.entities import PostgresEntities
from streams.storage.postgres.entities.export import PostgresExport
from streams.storage.postgres.entities.lookups import PostgresLookups
from streams.storage.postgres.entities.points import PostgresPoints
from streams.storage.postgres.entities.runs import PostgresRuns
from streams.storage.postgres.graph.edges import PostgresEdges
from streams.storage.postgres.graph.lineage import PostgresLineage
from streams.storage.postgres.graph.relationships import PostgresRelationships
from streams.storage.postgres.graph.sql import TERMS, plan_for_probes
from streams.storage.postgres.migrate import PostgresMigrator
from streams.storage.postgres.recent import PostgresRecent
from streams.storage.postgres.retention import PostgresRetention
from streams.storage.postgres.transaction import PostgresTx
from streams.storage.sql.pipeline.journal import SqlJournal
from streams.storage.sql.pipeline.outbox import SqlOutbox
from streams.storage.sql.pipeline.processes import SqlProcesses
from streams.storage.sql.tombstones import SqlTombstones
from streams.storage.sql.unit_of_work import SqlStorage, SqlUnitOfWork


class PostgresUnitOfWork(SqlUnitOfWork):
    def __init__(self, database: PostgresDatabase, tx: PostgresTx) -> None:
        super().__init__(tx, lookups := PostgresLookups(tx))
        self.entities = PostgresEntities(tx, lookups)
        self.points = PostgresPoints(tx)
        self.runs = PostgresRuns(tx)
        self.activity = PostgresActivity(tx)
        self.export = PostgresExport(tx)
        self.outbox = SqlOutbox(tx)
        self.journal = SqlJournal(tx, server.IDENTITY)
        self.processes = SqlProcesses(tx, PostgresMigrator.package)
        self.retention = PostgresRetention(tx)
        self.documents = PostgresDocumentSources(tx)
        self.alation = PostgresDataflows(tx)
        self.tombstones = SqlTombstones(tx, TERMS)
        self.edges = PostgresEdges(tx)
        self.lineage = PostgresLineage(database, tx)
        self.relationships = PostgresRelationships(tx)
        self.recent = PostgresRecent(tx)


class PostgresStorage(SqlStorage[PostgresTx]):
    database: PostgresDatabase

    def __init__(self, url: str, settings: Settings) -> None:
        self.database = PostgresDatabase(url, settings)
        self._migrator = PostgresMigrator(self.database)

    @contextmanager
    def graph_snapshot(self) -> Iterator[UnitOfWork]:
        with self.database.transaction(snapshot=True) as tx:
            plan_for_probes(tx)
            yield self._work_in(tx)

    def check(self) -> str:
        return server.judge(self.database.run(server.describe_server))

    def address(self) -> str:
        return self.database.run(lambda tx: f"postgresql://{tx.info.host}:{tx.info.port}/{tx.info.dbname}")

    def _work_in(self, tx: PostgresTx) -> UnitOfWork:
        return PostgresUnitOfWork(self.database, tx)
