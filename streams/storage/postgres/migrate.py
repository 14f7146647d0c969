"""Forward migrations: numbered SQL files, of which the database records those that have run."""

import logging
from importlib import resources

from streams.errors import Fatal, Unavailable
from streams.retry import until_available
from streams.storage.ports.unit_of_work import Contended
from streams.storage.postgres.database import Database, Tx

log = logging.getLogger(__name__)

# In the order in which they run. A migration is recorded as `folder/file`, so neither may be renamed.
FOLDERS = [resources.files(__package__) / "migrations" / name for name in ("store", "graph", "search")]
_MIGRATION_LOCK = 0x5354_0001


def migrate(db: Database) -> list[str]:
    known = _migrations()

    def apply(tx: Tx) -> list[str]:
        tx.execute("select pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
        tx.execute(
            "create table if not exists migration (name text primary key, at timestamptz default now())"
        )
        applied = _applied(tx, set(known))
        missing = [name for name in known if name not in applied]
        for name in missing:
            tx.execute(known[name].encode())
            tx.execute("insert into migration (name) values (%s)", [name])
        return missing

    def only_contention(outage: Unavailable) -> None:
        if not isinstance(outage, Contended):
            raise outage

    # Another process's migration may take any time.
    if applied := until_available(lambda: db.run(apply), "waiting to migrate", on_outage=only_contention):
        log.info("migrated the database: %s", ", ".join(applied))
    return applied


def refuse_newer(db: Database) -> None:
    with db.transaction() as tx:
        if tx.execute("select to_regclass('migration')").fetchall()[0][0]:
            _applied(tx, set(_migrations()))


def _applied(tx: Tx, known: set[str]) -> set[str]:
    applied = {name for (name,) in tx.execute("select name from migration")}
    if unknown := sorted(applied - known):
        raise Fatal(
            f"the database is newer than this program: it has the migration {unknown[0]}. Upgrade first."
        )
    return applied


def _migrations() -> dict[str, str]:
    return {
        f"{folder.name}/{file.name}": file.read_text("utf-8")
        for folder in FOLDERS
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".sql")
    }
