"""Reads what search documents are built from, an entity at a time, so that memory stays bounded."""

from abc import abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cache

from streams.model.metamodel.registry import Model
from streams.projections.search.documents import Source
from streams.projections.search.fields import is_searchable
from streams.storage.ports.search import DocumentSources
from streams.storage.sql.transaction import (
    Repository,
    Row,
)

# `offset 0` keeps each look-up on its index, whatever the planner believes of a growing table.
_BY_URN = """
    unnest(%(urns)b::text[]) as wanted (urn)
    cross join lateral (select * from entity where urn = wanted.urn offset 0) e
"""
_BY_ID = "(select * from entity where id between %(first)s and %(last)s offset 0) e"


class SqlDocumentSources(Repository, DocumentSources):
    def of_urns(self, model: Model, urns: Sequence[str]) -> Generator[Source, None, None]:
        return self._sources(model, _BY_URN, {"urns": list(urns)})

    def of_ids(self, model: Model, ids: range) -> Generator[Source, None, None]:
        return self._sources(model, _BY_ID, {"first": ids.start, "last": ids.stop - 1})

    def next_ids(self, start: int, count: int) -> range:
        query = "select max(id) from (select id from entity where id >= %s order by id limit %s) page"
        last = self.scalar(query, [start, count])
        return range(start, start if last is None else last + 1)

    def id_from_the_end(self, count: int) -> int | None:
        row = self.tx.execute("select id from entity order by id desc limit 1 offset %s", [count]).fetchone()
        return row[0] if row else None

    def _sources(
        self, model: Model, entities: str, wanted: dict[str, object]
    ) -> Generator[Source, None, None]:
        aspects, series = _searchable(model)
        with closing(self._read(entities, wanted | {"aspects": aspects, "series": series})) as rows:
            for urn, entity_type, revision, found in rows:
                entity = model.find_entity(entity_type)
                yield Source(urn, entity.name if entity else entity_type, revision, found)

    @abstractmethod
    def _read(self, entities: str, parameters: dict[str, object]) -> Generator[Row, None, None]:
        """Yields, as of one moment, each entity `e` that was ever written: URN, type, revision and a list.

        That has the name, value, revision and run of its `aspects`, and of the newest point of its `series`.
        """


@cache
def _searchable(model: Model) -> tuple[list[str], list[str]]:
    chosen = [aspect for aspect in model.aspects.values() if is_searchable(aspect)]
    return [it.name for it in chosen if not it.is_timeseries], [it.name for it in chosen if it.is_timeseries]
