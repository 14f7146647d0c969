"""`Storage` and `UnitOfWork` on MySQL."""

from streams.config import Settings
from streams.storage.mysql import server
from streams.storage.mysql.alation import MysqlDataflows
from streams.storage.mysql.database import MysqlDatabase
from streams.storage.mysql.documents import MysqlDocumentSources
from streams.storage.mysql.entities.activity import MysqlActivity
from streams.storage.mysql.entities.entities import MysqlEntities
from streams.storage.mysql.entities.export import MysqlExport
from streams.storage.mysql.entities.lookups import MysqlLookups
from streams.storage.mysql.entities.points import MysqlPoints
from streams.storage.mysql.entities.runs import MysqlRuns
from streams.storage.mysql.graph.edges import MysqlEdges
from streams.storage.mysql.graph.lineage import MysqlLineage
from streams.storage.mysql.graph.relationships import MysqlRelationships
from streams.storage.mysql.graph.terms import TERMS
from streams.storage.mysql.migrate import MysqlMigrator
from streams.storage.mysql.outbox import MysqlOutbox
from streams.storage.mysql.recent import MysqlRecent
from streams.storage.mysql.retention import MysqlRetention
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.ports.unit_of_work import UnitOfWork
from streams.storage.sql.pipeline.journal import SqlJournal
from streams.storage.sql.pipeline.processes import SqlProcesses
from streams.storage.sql.tombstones import SqlTombstones
from streams.storage.sql.unit_of_work import SqlStorage, SqlUnitOfWork


class MysqlUnitOfWork(SqlUnitOfWork):
    def __init__(self, tx: MysqlTx) -> None:
        super().__init__(tx, lookups := MysqlLookups(tx))
        self.entities = MysqlEntities(tx, lookups)
        self.points = MysqlPoints(tx)
        self.runs = MysqlRuns(tx)
        self.activity = MysqlActivity(tx)
        self.export = MysqlExport(tx)
        self.outbox = MysqlOutbox(tx)
        self.journal = SqlJournal(tx, server.IDENTITY)
        self.processes = SqlProcesses(tx, MysqlMigrator.package)
        self.retention = MysqlRetention(tx)
        self.documents = MysqlDocumentSources(tx)
        self.alation = MysqlDataflows(tx)
        self.tombstones = SqlTombstones(tx, TERMS)
        self.edges = MysqlEdges(tx)
        self.lineage = MysqlLineage(tx)
        self.relationships = MysqlRelationships(tx)
        self.recent = MysqlRecent(tx)


class MysqlStorage(SqlStorage[MysqlTx]):
    database: MysqlDatabase

    def __init__(self, url: str, settings: Settings) -> None:
        self.database = MysqlDatabase(url, settings)
        self._migrator = MysqlMigrator(self.database)

    def check(self) -> str:
        return self.database.run(server.check, discard=True)

    def address(self) -> str:
        return str(self.database.address)

    def _work_in(self, tx: MysqlTx) -> UnitOfWork:
        return MysqlUnitOfWork(tx)
