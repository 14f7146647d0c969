"""What PostgreSQL records about search: which indexes are live, and which documents were refused."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from streams.config import Settings
from streams.projections.search.documents import Refused
from streams.storage.postgres.database import Database, Tx

_BUILD_LOCK = 0x5354_0501
_LOCK_POLL_SECONDS = 0.1


class LiveIndex(NamedTuple):
    name: str
    complete: bool
    format: str


def live_indexes(tx: Tx, alias: str) -> list[LiveIndex]:
    query = "select name, complete, format from search_index where alias = %s order by name"
    return [LiveIndex(*row) for row in tx.execute(query, [alias])]


def add_index(tx: Tx, alias: str, name: str, format: str) -> None:
    tx.execute("insert into search_index (name, alias, format) values (%s, %s, %s)", [name, alias, format])


def read_checkpoint(tx: Tx, name: str) -> int:
    """The entity id at which the index's build goes on."""
    row = tx.execute("select next_id from search_index where name = %s", [name]).fetchone()
    return row[0] if row else 0


def save_checkpoint(tx: Tx, name: str, next_id: int) -> None:
    tx.execute("update search_index set next_id = %s where name = %s", [next_id, name])


def mark_complete(tx: Tx, name: str) -> bool:
    """False if the index is no longer listed, and so may have missed writes."""
    return bool(tx.execute("update search_index set complete = true where name = %s", [name]).rowcount)


def remove_indexes(tx: Tx, names: Sequence[str]) -> None:
    tx.execute("delete from search_index where name = any(%s)", [list(names)])


def record_refusals(tx: Tx, refusals: Sequence[Refused]) -> None:
    tx.cursor().executemany(
        """
        insert into refused_document (urn, revision, reason) values (%s, %s, %s)
        on conflict (urn) do update set revision = excluded.revision, reason = excluded.reason
        where refused_document.revision <= excluded.revision
        """,
        sorted(refusals),
    )


def read_refusals(tx: Tx, urns: Sequence[str]) -> dict[str, Refused]:
    rows = tx.execute("select urn, revision, reason from refused_document where urn = any(%s)", [list(urns)])
    return {row[0]: Refused(*row) for row in rows}


def forget_refusals(tx: Tx, urns: Sequence[str]) -> None:
    tx.execute("delete from refused_document where urn = any(%s)", [list(urns)])


@contextmanager
def build_lock(settings: Settings, wait: bool) -> Iterator[bool]:
    """Lets one process at a time build an index, and yields whether this one may.

    The lock belongs to a connection of its own, so it ends with its process and keeps no transaction open.
    """
    with closing(Database(settings)) as own:
        while not (held := own.run(_try_lock)) and wait:
            time.sleep(_LOCK_POLL_SECONDS)
        yield held


def _try_lock(tx: Tx) -> bool:
    return bool(tx.execute("select pg_try_advisory_lock(%s)", [_BUILD_LOCK]).fetchall()[0][0])
