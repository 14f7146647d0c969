"""Locks edge owners, and reads and deletes edges by their ids."""

import secrets
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from streams.projections.graph.aspect_edges import PAGE_BYTES
from streams.storage.mysql.graph.keys import KEYS, ORDER_KEYS, with_keys
from streams.storage.mysql.graph.terms import TERMS
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.graph.edges import OPEN_EDGE, PAST_A_PAGE, SIZE, SqlEdges, Wanted
from streams.storage.sql.transaction import Columns, Row, json_array

_STORED = f"cast(e.id as char), {OPEN_EDGE}"
_WANTED = """
    unnest(%s::int8[], %s::text[]) with ordinality wanted (id, aspects, place)
    straight_join edge e force index (by_asserter) on e.asserter_id = wanted.id
    where wanted.aspects is null or instr(wanted.aspects, json_quote(e.aspect))
"""


class MysqlEdges(SqlEdges):
    tx: MysqlTx
    terms = TERMS

    def _lock_rows(self, rows: Sequence[tuple[str, str]]) -> list[Row]:
        mark = secrets.randbits(63)
        columns, marked = ("urn", "revisions", "inserted_by"), ((*row, mark) for row in rows)
        # The rows are locked in this order. An update that changes nothing writes nothing.
        self.tx.insert_rows("asserter", columns, marked, "on duplicate key update inserted_by = inserted_by")
        query = """
            select wanted.place, a.id from unnest(%s::text[]) with ordinality wanted (urn, place)
            straight_join asserter a force index (primary) on a.urn = wanted.urn where inserted_by = %s
        """
        urns = [urn for urn, _ in rows]
        return [(urns[place - 1], id) for place, id in self.tx.fetch(query, [urns, mark])]

    def _read_page(self, wanted: Wanted) -> tuple[int, Iterable[Row]]:
        ids = [owner.id for owner, _ in wanted]
        aspects = [None if names is None else json_array(names) for _, names in wanted]
        query = f"""
            select place - 1, sum(size)
            from (select place, {SIZE} as size from {_WANTED} limit {PAST_A_PAGE}) e
            group by place order by place
        """
        if not (sizes := self.tx.fetch(query, [ids, aspects])):
            return len(wanted), []
        totals = zip(sizes, accumulate(size for _, size in sizes), strict=True)
        count = next((place for (place, _), total in totals if total > PAGE_BYTES), len(wanted))
        query = f"select place - 1, e.aspect, {_STORED} from {_WANTED}"
        return count, self.tx.fetch(query, [ids[:count], aspects[:count]])

    def _read_in_pages(self, edges: str, parameters: Sequence[object], size: int) -> Iterator[Row]:
        # A result must be read to its end before the next statement, so only the ids are sorted and kept.
        ids = array("q", (id for (id,) in self.tx.stream(f"select e.id {edges}", parameters)))
        query = f"""
            select {_STORED} from unnest(%s::int8[]) wanted (id)
            straight_join edge e force index (primary) on e.id = wanted.id
        """
        for start in range(0, len(ids), size):
            yield from self.tx.fetch(query, [ids[start : start + size]])

    def _delete_edges(self, keys: Sequence[str]) -> None:
        self.tx.delete_rows("edge", {"id": "int8"}, list(zip(map(int, keys))))

    def _insert_edges(self, table: str, columns: Columns, rows: Iterable[Row]) -> None:
        ordered = table == "edge"
        names = [*columns, *KEYS, *(ORDER_KEYS if ordered else ())]
        self.tx.insert_rows(table, names, with_keys(rows, ordered))
