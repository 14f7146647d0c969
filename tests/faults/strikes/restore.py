"""An older copy of the database's files takes its place under running workers, as a stale replica would."""

import shutil
from functools import partial

from tests.faults.calls import DONE, now
from tests.faults.databases import kind_of
from tests.faults.rig import site_of
from tests.faults.servers import DATABASE
from tests.support.databases import outside_client

_UNRELAYED_CALLS = 15


def take_copy(run):
    """No fault, but the step that comes some faults before each restore."""
    server = run.servers.database

    def copy():
        folder = server.folder / f"copy{now()}"
        kind_of(server.url).copy(server, folder)
        run.copies.append((folder, run.load.good))

    return not run.is_healing(DATABASE) and partial(run.heal, DATABASE, copy)


def restore(holding_relay, run):
    """With `holding_relay`, some acknowledged writes are sure to be in the outbox, and to be lost."""
    if run.is_healing(DATABASE):
        return None
    server, (copy, sent_by_then) = run.servers.database, run.copies[0]

    def put_in_place():
        shutil.rmtree(server.folder / "data")
        copy.rename(server.folder / "data")
        server.start()

    def strike():
        run.copies.pop(0)
        with outside_client(site_of(run.backend).database) as client:
            if holding_relay:
                _hold_relay(run, client)
            client.execute(kind_of(server.url).RELAYED_UNTIL)
            relayed_until = int(client.fetchone()[0])
            server.kill()
        run.caller.note_restore(relayed_until, now())
        run.heal(DATABASE, put_in_place)

    run.top_up()
    return run.applied() > sent_by_then and strike


def _hold_relay(run, client):
    run.until(lambda _: kind_of(run.servers.database.url).try_relay_lock(client), "the relay lock")
    calls, first = run.caller.calls, len(run.caller.calls)
    run.until(lambda _: sum(it.outcome == DONE for it in calls[first:]) >= _UNRELAYED_CALLS, "some calls")
