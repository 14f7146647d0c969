"""Reads the sources of search documents, in one row for each aspect."""

from collections.abc import Generator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

from streams.storage.mysql.entities.entities import LATEST_POINT
from streams.storage.sql.search.documents import SqlDocumentSources
from streams.storage.sql.transaction import Row

# The session joins by nested loops alone, so an entity's rows come together, and no sort copies their values.
_SOURCES = f"""
    select straight_join e.urn, e.type, e.revision, coalesce(a.name, p.name), coalesce(a.value, p.value),
        coalesce(a.revision, p.revision), coalesce(a.run_id, p.run_id)
    from {{entities}} cross join (select false as is_series union all select true) kind
    left join aspect a on not is_series and e.present and a.entity_id = e.id and a.name = any(%(aspects)s)
    left join series s on is_series and e.present and s.entity_id = e.id and s.name = any(%(series)s)
    left join lateral ({LATEST_POINT}) p on s.name is not null
    where e.revision > 0
"""


class MysqlDocumentSources(SqlDocumentSources):
    def _read(self, entities: str, parameters: dict[str, object]) -> Generator[Row, None, None]:
        with closing(self.tx.stream(_SOURCES.format(entities=entities), parameters)) as rows:
            for entity, held in groupby(rows, itemgetter(0, 1, 2)):
                yield *entity, [row[3:] for row in held if row[3] is not None]
