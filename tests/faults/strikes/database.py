"""The database stays up, but ends sessions or takes no writes."""

import time
from functools import partial

from tests.faults.databases import kind_of
from tests.faults.rig import site_of
from tests.faults.servers import DATABASE
from tests.faults.strikes import OUTAGE_SECONDS, TIMEOUT_SECONDS
from tests.support.databases import outside_client
from tests.support.stack import eventually

_ENDED_SESSIONS = 5


def end_sessions(run):
    """It goes on until several of the product's sessions have been ended inside a transaction."""
    url, ended = site_of(run.backend).database, set()
    kind = kind_of(url)

    def end_some(client, _):
        run.top_up()
        relayed = run.network.client_ports()
        for _ in range(20):
            client.execute(kind.IN_TRANSACTION)
            ended.update(
                it for it in client.fetchall() if it[1] in relayed and kind.end_session(client, it[0])
            )
        return len(ended) >= _ENDED_SESSIONS

    def strike():
        with outside_client(url) as client:
            run.until(partial(end_some, client), "sessions to end")

    return not run.is_healing(DATABASE) and strike


def make_read_only(run):
    """It lasts until a worker has met it, and then some more."""
    url = run.servers.database.url

    def complaints():
        return sum(it.log.read_text().count("read-only") for it in list(run.stack.processes))

    def switch(is_on):
        with outside_client(url) as client:
            kind_of(url).set_read_only(client, is_on)

    def recover(before):
        try:
            eventually(lambda: complaints() > before, "a write to be refused", TIMEOUT_SECONDS)
            time.sleep(OUTAGE_SECONDS)
        finally:
            switch(False)

    def strike():
        before = complaints()
        switch(True)
        run.heal(DATABASE, partial(recover, before))

    return not run.is_healing(DATABASE) and strike
