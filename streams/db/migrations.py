"""Forward migrations: each package keeps numbered SQL files, and the database notes which have run."""

import logging
from collections.abc import Sequence
from importlib import resources

from streams.db.database import Database, Tx
from streams.errors import Fatal

log = logging.getLogger(__name__)

_MIGRATION_LOCK = 0x5354_0001


def migrate(db: Database, packages: Sequence[str]) -> list[str]:
    """Applies what is missing and returns its names. Processes that start together take turns."""
    known = {name: sql for package in packages for name, sql in _migrations(package)}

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

    if applied := db.run(apply):
        log.info("migrated the database: %s", ", ".join(applied))
    return applied


def refuse_newer(db: Database, packages: Sequence[str]) -> None:
    """Raises `Fatal` if a later release has migrated the database."""
    with db.transaction() as tx:
        if tx.execute("select to_regclass('migration')").fetchall()[0][0]:
            _applied(tx, {name for package in packages for name, _ in _migrations(package)})


def _applied(tx: Tx, known: set[str]) -> set[str]:
    applied = {name for (name,) in tx.execute("select name from migration")}
    if unknown := sorted(applied - known):
        raise Fatal(
            f"the database is newer than this program: it has the migration {unknown[0]}. Upgrade first."
        )
    return applied


def _migrations(package: str) -> list[tuple[str, str]]:
    folder = resources.files(package) / "migrations"
    files = sorted(folder.iterdir(), key=lambda file: file.name) if folder.is_dir() else []
    prefix = package.rpartition(".")[2]
    return [
        (f"{prefix}/{file.name}", file.read_text("utf-8")) for file in files if file.name.endswith(".sql")
    ]
