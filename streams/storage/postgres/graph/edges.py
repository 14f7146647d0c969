"""Locks edge owners, and reads and deletes edges by their rows' places."""

from collections.abc import Iterable, Iterator, Sequence

from streams.projections.graph.aspect_edges import PAGE_BYTES
from streams.storage.postgres.graph.sql import TERMS
from streams.storage.postgres.transaction import PostgresTx
from streams.storage.sql.graph.edges import OPEN_EDGE, PAST_A_PAGE, SIZE, SqlEdges, Wanted
from streams.storage.sql.transaction import Row, json_array

_STORED = f"e.ctid::text AS row, {OPEN_EDGE}"


class PostgresEdges(SqlEdges):
    tx: PostgresTx
    terms = TERMS

    def _lock_rows(self, rows: Sequence[tuple[str, str]]) -> list[Row]:
        query = """
            INSERT INTO asserter (urn, revisions)
            SELECT pair ->> 0, pair ->> 1 FROM jsonb_array_elements(%s::jsonb) pair
            ON CONFLICT (urn) DO UPDATE SET revisions = excluded.revisions WHERE false
            RETURNING urn, id
        """
        return self.tx.execute(query, [json_array(rows)]).fetchall()

    def _read_page(self, wanted: Wanted) -> tuple[int, Iterable[Row]]:
        # The last row is the one that passes the budget, if any does.
        query = f"""
            SELECT * FROM (
                SELECT place - 1, sum(e.size) OVER (ROWS UNBOUNDED PRECEDING)::bigint AS total, e.*
                FROM jsonb_array_elements(%s::jsonb) WITH ORDINALITY wanted (pair, place), LATERAL (
                    SELECT {SIZE} AS size, aspect, {_STORED} FROM edge e
                    WHERE asserter_id = (pair ->> 0)::bigint AND (pair ->> 1 IS NULL OR pair -> 1 ? aspect)
                    OFFSET 0
                ) e LIMIT {PAST_A_PAGE}
            ) sized WHERE total - size <= {PAGE_BYTES}
        """
        pairs = json_array(
            (owner.id, None if aspects is None else list(aspects)) for owner, aspects in wanted
        )
        rows = self.tx.execute(query, [pairs]).fetchall()
        count: int = rows[-1][0] if rows and rows[-1][1] > PAGE_BYTES else len(wanted)
        return count, ((row[0], *row[3:]) for row in rows if row[0] < count)

    def _read_in_pages(self, edges: str, parameters: Sequence[object], size: int) -> Iterator[Row]:
        with self.tx.cursor("edges_in_order") as cursor:
            cursor.itersize = size
            yield from cursor.execute(f"SELECT {_STORED} {edges}", parameters)

    def _delete_edges(self, keys: Sequence[str]) -> None:
        self.tx.execute(
            "DELETE FROM edge WHERE ctid = ANY (ARRAY(SELECT json_array_elements_text(%s::json)::tid))",
            [json_array(keys)],
        )
