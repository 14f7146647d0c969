"""The tables of live search indexes and of refused documents."""

from collections.abc import Sequence

from streams.projections.search.documents import Refused
from streams.storage.ports.search import LiveIndex, SearchIndexes
from streams.storage.postgres.database import Repository


class PostgresSearchIndexes(Repository, SearchIndexes):
    def live(self, alias: str) -> list[LiveIndex]:
        query = "select name, complete, format from search_index where alias = %s order by name"
        return [LiveIndex(*row) for row in self.tx.execute(query, [alias])]

    def add(self, alias: str, name: str, format: str) -> None:
        self.tx.execute(
            "insert into search_index (name, alias, format) values (%s, %s, %s)", [name, alias, format]
        )

    def read_checkpoint(self, name: str) -> int:
        row = self.tx.execute("select next_id from search_index where name = %s", [name]).fetchone()
        return row[0] if row else 0

    def save_checkpoint(self, name: str, next_id: int) -> None:
        self.tx.execute("update search_index set next_id = %s where name = %s", [next_id, name])

    def mark_complete(self, name: str) -> bool:
        return bool(
            self.tx.execute("update search_index set complete = true where name = %s", [name]).rowcount
        )

    def remove(self, names: Sequence[str]) -> None:
        self.tx.execute("delete from search_index where name = any(%s)", [list(names)])

    def record_refusals(self, refusals: Sequence[Refused]) -> None:
        self.tx.cursor().executemany(
            """
            insert into refused_document (urn, revision, reason) values (%s, %s, %s)
            on conflict (urn) do update set revision = excluded.revision, reason = excluded.reason
            where refused_document.revision <= excluded.revision
            """,
            sorted(refusals),
        )

    def read_refusals(self, urns: Sequence[str]) -> dict[str, Refused]:
        rows = self.tx.execute(
            "select urn, revision, reason from refused_document where urn = any(%s)", [list(urns)]
        )
        return {row[0]: Refused(*row) for row in rows}

    def forget_refusals(self, urns: Sequence[str]) -> None:
        self.tx.execute("delete from refused_document where urn = any(%s)", [list(urns)])
