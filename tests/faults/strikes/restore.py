"""An older copy of PostgreSQL's data takes its place under running workers, as a stale replica would."""

import shutil
import subprocess
from functools import partial

import psycopg

from streams.local.servers import account
from tests.faults.calls import DONE, now
from tests.faults.rig import site_of

# Every transaction that was acknowledged before this time has left the outbox.
_RELAYED_UNTIL = """
    select (extract(epoch from least(statement_timestamp(), min(created_at))) * 1000000)::bigint from outbox
"""
_TAKE_RELAY_LOCK = "select pg_try_advisory_lock(x'53540002'::int)"
_UNRELAYED_CALLS = 15


def take_copy(run):
    """No fault, but the step that comes some faults before each restore."""
    postgres = run.servers.database

    def copy():
        folder = postgres.folder / f"copy{now()}"
        command = [
            postgres.programs.binary("pg_basebackup"),
            "--checkpoint=fast",
            "--no-sync",
            "--no-manifest",
        ]
        subprocess.run(
            [*command, "-d", postgres.url, "-D", folder], check=True, cwd="/", **account.as_server()
        )
        run.copies.append((folder, run.load.good))

    return not run.is_healing("PostgreSQL") and partial(run.heal, "PostgreSQL", copy)


def restore(holding_relay, run):
    """With `holding_relay`, some acknowledged writes are sure to be in the outbox, and to be lost."""
    if run.is_healing("PostgreSQL"):
        return None
    postgres, (copy, sent_by_then) = run.servers.database, run.copies[0]

    def put_in_place():
        shutil.rmtree(postgres.folder / "data")
        copy.rename(postgres.folder / "data")
        postgres.start()

    def strike():
        run.copies.pop(0)
        with psycopg.connect(site_of(run.backend).database, autocommit=True) as database:
            if holding_relay:
                _hold_relay(run, database)
            (relayed_until,) = database.execute(_RELAYED_UNTIL).fetchone()
            postgres.kill()
        run.caller.note_restore(relayed_until, now())
        run.heal("PostgreSQL", put_in_place)

    run.top_up()
    return run.applied() > sent_by_then and strike


def _hold_relay(run, database):
    run.until(lambda _: database.execute(_TAKE_RELAY_LOCK).fetchone()[0], "the relay lock")
    calls, first = run.caller.calls, len(run.caller.calls)
    run.until(lambda _: sum(it.outcome == DONE for it in calls[first:]) >= _UNRELAYED_CALLS, "some calls")
