"""Applies migrations on MySQL, which commits each statement that changes a table's definition.

A migration that was cut short runs again from its start, so what is already there is passed over.
"""

import hashlib
import re
from collections.abc import Sequence

import pymysql
from pymysql.constants import ER

from streams.storage.mysql.server import table_exists
from streams.storage.mysql.sessions import COLLATION
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.migrate import Migrator, record
from streams.storage.sql.migration_files import Migration

_ALREADY_DONE = {
    *(ER.TABLE_EXISTS_ERROR, ER.DUP_FIELDNAME, ER.DUP_KEYNAME, ER.MULTIPLE_PRI_KEY),
    *(ER.BAD_TABLE_ERROR, ER.CANT_DROP_FIELD_OR_KEY),
    *(1826, 3822, 3821, 3940),  # a constraint is there, or is gone
}
_MIGRATIONS = f"""
    create table if not exists migration (
        name varchar(255) primary key, compatible_with text, at datetime(6) default current_timestamp(6)
    ) collate {COLLATION}
"""


class MysqlMigrator(Migrator[MysqlTx]):
    package = "streams.storage.mysql"
    lock_waits = (1, 1, 2)  # its timeout is in whole seconds

    def _exists(self, tx: MysqlTx, table: str) -> bool:
        return table_exists(tx, table)

    def _applied(self, tx: MysqlTx) -> dict[str, str]:
        return dict(tx.execute("select name, coalesce(compatible_with, name) from migration"))

    def _try_lock(self, tx: MysqlTx) -> bool:
        # A named lock outlasts those commits. Its name is the whole server's, and has at most 64 characters.
        [(database,)] = tx.execute("select database()")
        name = f"'streams migrates {hashlib.sha256(database.encode()).hexdigest()[:32]}'"
        tx.at_end(f"do release_lock({name})")
        return tx.execute(f"select get_lock({name}, 0)") == [(1,)]

    def _apply_together(self, tx: MysqlTx, migrations: Sequence[Migration]) -> None:
        tx.execute(_MIGRATIONS)
        for it in migrations:
            _run(tx, it)
        tx.execute("begin")  # so that no command finds some of the first migrations, and takes them for old
        record(tx, migrations)

    def _apply_beside_others(self, tx: MysqlTx, migration: Migration, lock_wait: float) -> None:
        tx.execute("set lock_wait_timeout = %s", [int(lock_wait)])
        tx.at_end("set lock_wait_timeout = @@innodb_lock_wait_timeout")
        _run(tx, migration)
        record(tx, [migration])


def _run(tx: MysqlTx, migration: Migration) -> None:
    for statement in re.sub(r"--.*", "", migration.sql).split(";"):
        if statement.strip():
            try:
                tx.queue(statement.encode())
                tx.send()
            except pymysql.Error as error:
                if error.args[0] not in _ALREADY_DONE:
                    raise
