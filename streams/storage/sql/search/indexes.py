"""The tables of live search indexes and of refused documents."""

from collections.abc import Sequence

from streams.projections.search.documents import Refused
from streams.storage.ports.search import LiveIndex, SearchIndexes
from streams.storage.sql.transaction import Repository


class SqlSearchIndexes(Repository, SearchIndexes):
    def live(self, alias: str) -> list[LiveIndex]:
        query = "select name, complete, format from search_index where alias = %s order by name"
        return [LiveIndex(*row) for row in self.tx.execute(query, [alias])]

    def add(self, alias: str, name: str, format: str) -> None:
        query = "insert into search_index (name, alias, format) values (%s, %s, %s)"
        self.tx.execute(query, [name, alias, format])

    def read_checkpoint(self, name: str) -> int:
        return self.scalar("select next_id from search_index where name = %s", [name]) or 0

    def save_checkpoint(self, name: str, next_id: int) -> None:
        self.tx.execute("update search_index set next_id = %s where name = %s", [next_id, name])

    def mark_complete(self, name: str) -> bool:
        query = "update search_index set complete = true where name = %s"
        return bool(self.tx.execute(query, [name]).rowcount)

    def set_format(self, name: str, format: str) -> None:
        self.tx.execute("update search_index set format = %s where name = %s", [format, name])

    def remove(self, names: Sequence[str]) -> None:
        self.tx.execute("delete from search_index where name = any(%s)", [list(names)])

    def record_refusals(self, refusals: Sequence[Refused]) -> None:
        query = """
            insert into refused_document (urn, revision, reason) values (%s, %s, %s)
            on conflict (urn) do update set
                reason = case when refused_document.revision <= excluded.revision
                    then excluded.reason else refused_document.reason end,
                revision = greatest(refused_document.revision, excluded.revision)
        """
        self.tx.execute_many(query, sorted(it[:3] for it in refusals))

    def read_refusals(self, urns: Sequence[str]) -> dict[str, Refused]:
        query = "select urn, revision, reason from refused_document where urn = any(%s)"
        rows = self.tx.execute(query, [list(urns)])
        return {row[0]: Refused(*row) for row in rows}

    def forget_refusals(self, urns: Sequence[str]) -> None:
        self.tx.delete_rows("refused_document", {"urn": "text"}, [(it,) for it in urns])
