"""Removes users' data that is past its retention, and measures what is stored."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping

from streams.storage.ports.retention import Retention, Series, Size
from streams.storage.sql.transaction import (
    Repository,
    Row,
    Tx,
)

TOMBSTONES = "tombstones"
_PAST_EDGES = "past edges"
_OTHER = "bookkeeping"
_KINDS = {
    "entity": "entities",
    "aspect": "aspects",
    "aspect_version": "old versions",
    "timeseries_point": "timeseries points",
    "edge": "edges",
    "past_edge": _PAST_EDGES,
    "failure": "failures",
}


class SqlRetention(Repository, Retention):
    def remove_points(self, before: Mapping[Series, int], limit: int) -> int:
        # Under the entity's lock, no delete of the newest point can make one of these the newest.
        locking = "select id from entity where id = any(%b::bigint[]) for update skip locked"
        locked = {each for (each,) in self.tx.execute(locking, [[it.entity_id for it in before]])}
        rows = [(it.entity_id, it.aspect, time) for it, time in before.items() if it.entity_id in locked]
        return self._remove_points(rows, limit) if rows else 0

    def remove_past_edges(self, before: int, limit: int) -> int:
        ends: list[int] = []
        for table in ("past_edge", "deletion"):
            ended = "where until < %s order by until limit %s"
            ends += (until for (until,) in self.tx.take(table, ended, [before, limit - len(ends)], "until"))
        if ends:
            note_removed_through(self.tx, _PAST_EDGES, max(ends))
        return len(ends)

    def past_edges_removed_through(self) -> int:
        return self.scalar("select revision from removed_through where kind = %s", [_PAST_EDGES]) or 0

    def unchanged_entities(self, entity_type: str, since: int, after: str, limit: int) -> list[str]:
        # ";" is the character after ":".
        query = """
            select urn from entity where urn > %s and urn < %s and present and revision < %s
            order by urn limit %s
        """
        bounds = [max(after, f"urn:li:{entity_type}:"), f"urn:li:{entity_type};"]
        return [urn for (urn,) in self.tx.execute(query, [*bounds, since, limit])]

    def sizes(self) -> list[Size]:
        totals = {kind: Size(kind, 0, 0) for kind in (*_KINDS.values(), _OTHER)}
        for table, rows, size in self._table_sizes():
            it = totals[_KINDS.get(table, _OTHER)]
            totals[it.kind] = Size(it.kind, it.rows + rows, it.bytes + (size or 0))
        return list(totals.values())

    @abstractmethod
    def _remove_points(self, series: list[Row], limit: int) -> int:
        """Removes from series of locked entities, each an entity id, an aspect and the time to keep from."""

    @abstractmethod
    def _table_sizes(self) -> Iterable[Row]:
        """Gives each table's name, about how many rows it has, and its bytes."""


def note_removed_through(tx: Tx, kind: str, revision: int) -> None:
    query = """
        insert into removed_through (kind, revision) values (%s, %s)
        on conflict (kind) do update set revision = greatest(removed_through.revision, excluded.revision)
    """
    tx.execute(query, [kind, revision])
