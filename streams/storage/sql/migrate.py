"""Applies the missing migrations beside running processes, and refuses tables that we cannot run on."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import cycle
from typing import Generic

from streams.errors import Fatal
from streams.storage.ports.unit_of_work import Contended
from streams.storage.sql.database import AnyTx, Database
from streams.storage.sql.migration_files import Migration, read_migrations
from streams.storage.sql.pipeline.processes import SqlProcesses

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_PAUSE_FACTOR = 4


class Migrator(ABC, Generic[AnyTx]):
    package: str  # which has the migrations
    # While a migration waits for a table, all others queue behind it. So it soon gives up, and pauses for
    # longer. The last wait outlasts a writer's batch, and makes autovacuum give way, which takes a second.
    lock_waits: tuple[float, ...] = (0.2, 0.2, 0.5, 2)

    def __init__(self, database: Database[AnyTx]) -> None:
        self._db = database

    def migrate(self) -> list[str]:
        known, applied = read_migrations(self.package), list[str]()
        for lock_wait in cycle(self.lock_waits):
            try:
                with self._db.transaction() as tx:
                    # This takes no lock, so that a process starts during a later release's migration.
                    if not self._missing(tx, known):
                        break
                    done = self._take_step(tx, known, lock_wait)
            except Contended as contended:
                log.warning("a migration is waiting for a table: %s", contended)
                time.sleep(_PAUSE_FACTOR * lock_wait)
                continue
            applied += [it.name for it in done]
            if not done:
                self._db.end_frozen_sessions()
                time.sleep(_POLL_SECONDS)
        if applied:
            log.info("migrated the database: %s", ", ".join(applied))
        return applied

    def refuse_newer(self) -> None:
        self._db.run(lambda tx: self._missing(tx, read_migrations(self.package)))

    def refuse_older(self) -> None:
        known = read_migrations(self.package)
        missing = self._db.run(lambda tx: self._missing(tx, known))
        if (
            missing and missing != known
        ):  # with no tables at all, a command can wait for a process to make them
            raise Fatal(
                f"the database is older than this program: it lacks the migration {missing[0].name}."
                " Run `streams migrate`."
            )

    def _missing(self, tx: AnyTx, known: Sequence[Migration]) -> list[Migration]:
        """Lists what has yet to run. Raises `Fatal` if a later release's migration has left us behind."""
        applied = self._applied(tx) if self._exists(tx, "migration") else {}
        names = {it.name for it in known}
        for name, needed in sorted(applied.items()):
            if name not in names and needed not in names:
                release = "it too" if needed == name else needed
                raise Fatal(
                    f"the database is newer than this program: it has the migration {name}."
                    f" Upgrade to a release that has {release}."
                )
        return [it for it in known if it.name not in applied]

    def _take_step(self, tx: AnyTx, known: Sequence[Migration], lock_wait: float) -> list[Migration]:
        """Applies and returns the next migrations. It returns none while another process is migrating."""
        # Waiting for the lock would hold a snapshot, for which the holder's new index would wait in turn.
        if not self._try_lock(tx) or not (missing := self._missing(tx, known)):
            return []
        self._refuse_to_strand_processes(tx, missing)
        if any(it.needs_a_stop for it in missing):
            self._apply_together(tx, missing)
            return missing
        self._apply_beside_others(tx, missing[0], lock_wait)  # alone: no table stays locked during the next
        return missing[:1]

    def _refuse_to_strand_processes(self, tx: AnyTx, missing: Sequence[Migration]) -> None:
        for migration in missing if self._exists(tx, "process") else ():
            if stranded := SqlProcesses(tx, self.package).live(lacking_migration=migration.compatible_with):
                way = "Stop them"
                if not migration.needs_a_stop:
                    way += f", or upgrade them to a release that has {migration.compatible_with}"
                raise Fatal(
                    f"the migration {migration.name} would break {len(stranded)} running processes, such as"
                    f" {stranded[0]}. {way}, and try again. Nothing was changed."
                )

    @abstractmethod
    def _exists(self, tx: AnyTx, table: str) -> bool: ...

    @abstractmethod
    def _applied(self, tx: AnyTx) -> dict[str, str]:
        """Gives what each migration that has run is compatible with."""

    @abstractmethod
    def _try_lock(self, tx: AnyTx) -> bool:
        """Takes the migrations' lock if it is free, until the transaction ends."""

    @abstractmethod
    def _apply_together(self, tx: AnyTx, migrations: Sequence[Migration]) -> None:
        """Applies and records migrations while no process runs."""

    @abstractmethod
    def _apply_beside_others(self, tx: AnyTx, migration: Migration, lock_wait: float) -> None:
        """Applies and records a migration. It waits no longer than `lock_wait` for a table."""


def record(tx: AnyTx, migrations: Sequence[Migration]) -> None:
    rows = [(it.name, it.compatible_with) for it in migrations]
    tx.execute_many("insert into migration (name, compatible_with) values (%s, %s)", rows)
