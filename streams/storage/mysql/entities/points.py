"""Reads series of points a page at a time, since a client cannot stop a result that it has asked for."""

from collections.abc import Generator, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from streams.model.queries.timeseries import Point, Selection
from streams.projections.timeseries.terms import needed_terms
from streams.storage.sql.entities.points import (
    FEWEST_FIRST,
    IN_SERIES,
    LARGEST_FETCH,
    OF_TYPE,
    SqlPoints,
    parameters_of,
    point_of,
)
from streams.storage.sql.entities.rows import SELECTED
from streams.storage.sql.transaction import MAX_ROWS, Row, arrays_of

_ENTITIES_AT_ONCE = 256
_FIRST_KEYS = 16
_MOST_KEYS = 8192
_VALUES = f"""
    select place, wanted.urn, a.time, {SELECTED}
    from unnest(%s::text[], %s::int8[], %s::int8[], %s::text[]) with ordinality
        as wanted (urn, id, time, point_id, place)
    straight_join timeseries_point a force index (primary)
        on (a.entity_id, a.name, a.time, a.point_id) = (wanted.id, %s, wanted.time, wanted.point_id)
"""


class MysqlPoints(SqlPoints):
    """A point's key is its entity's URN and id, its time and its own id."""

    def by_entity(
        self, selection: Selection, each: int | None, oldest_first: bool
    ) -> Generator[Point, None, None]:
        return self._points(selection, self._keys(selection, each, oldest_first, "true", MAX_ROWS))

    def candidates(
        self, selection: Selection, wanted: int, oldest_first: bool
    ) -> Generator[Point, None, None]:
        needs = [f"json_overlaps(terms, '{sorted(terms)}')" for terms in needed_terms(selection.filter)]
        in_order = FEWEST_FIRST + 10 * wanted if needs else MAX_ROWS
        return self._points(
            selection, self._keys(selection, None, oldest_first, " and ".join(needs) or "true", in_order)
        )

    def newest_first(self, selection: Selection) -> Generator[Point, None, None]:
        return self._points(selection, self._keys_of_all(selection))

    def _keys(
        self, selection: Selection, each: int | None, oldest_first: bool, meets: str, in_order: int
    ) -> Iterator[Row]:
        """Yields the keys of one entity after another. Past `in_order` of one's, it asks the index."""
        each = MAX_ROWS if each is None else each
        given = parameters_of(selection, min(each, _FIRST_KEYS))
        order = "order by time, point_id" if oldest_first else "order by time desc, point_id desc"
        first = f"""
            select e.urn, e.id, p.* from entity e, lateral (
                select time, point_id, {meets} from timeseries_point force index (primary)
                where {IN_SERIES} {order} limit %(each)s
            ) p where e.id = any(%(ids)s)
        """
        for ids in self._entities(given):
            rows = self.tx.fetch(first, given | {"ids": ids})
            rows.sort(key=itemgetter(2, 3), reverse=not oldest_first)
            for _, of_entity in groupby(sorted(rows, key=itemgetter(1)), itemgetter(1)):
                page, asked, read = list(of_entity), given["each"], 0
                while True:
                    yield from (it[:4] for it in page if it[4])
                    read += len(page)
                    if len(page) < asked or read >= each:
                        break
                    asked = min(8 * asked, _MOST_KEYS, each - read) if read < in_order else MAX_ROWS
                    page = self._next_keys(given | {"each": asked}, page[-1], oldest_first, order, meets)

    def _next_keys(
        self, given: dict[str, Any], last: Row, oldest_first: bool, order: str, meets: str
    ) -> list[Row]:
        beyond, by_terms = ">" if oldest_first else "<", given["each"] == MAX_ROWS
        query = f"""
            select time, point_id, {meets}
            from timeseries_point force index ({"by_term" if by_terms else "primary"})
            where {IN_SERIES.replace("e.id", "%(id)s")} and {meets if by_terms else "true"}
                and time {beyond}= %(time)s and (time, point_id) {beyond} (%(time)s, %(point)s)
            {order} limit %(each)s
        """
        rows = self.tx.fetch(query, given | {"id": last[1], "time": last[2], "point": last[3]})
        return [(*last[:2], *it) for it in rows]

    def _entities(self, given: dict[str, Any]) -> Iterator[list[int]]:
        """Yields the ids of the selected entities that have the series."""
        query = f"""
            select e.id from entity e join series s on s.entity_id = e.id and s.name = %(aspect)s
            where {OF_TYPE} and e.id > %(after)s order by e.id limit {_ENTITIES_AT_ONCE}
        """
        ids = [0] * _ENTITIES_AT_ONCE
        while len(ids) == _ENTITIES_AT_ONCE:
            if ids := [it for (it,) in self.tx.fetch(query, given | {"after": ids[-1]})]:
                yield ids

    def _keys_of_all(self, selection: Selection) -> Iterator[Row]:
        query = f"""
            select e.urn, e.id, p.* from entity e, lateral (
                select time, point_id from timeseries_point force index (primary) where {IN_SERIES} and (
                    %(urn)s is null or time < %(time)s
                    or time = %(time)s and (e.urn > %(urn)s or e.urn = %(urn)s and point_id < %(point)s)
                ) order by time desc, point_id desc limit %(each)s
            ) p where {OF_TYPE} order by p.time desc, e.urn, p.point_id desc limit %(each)s
        """
        given = parameters_of(selection, _FIRST_KEYS)
        given |= dict.fromkeys(("urn", "time", "point"))
        while True:
            yield from (keys := self.tx.fetch(query, given))
            if len(keys) < given["each"]:
                return
            urn, _, time, point_id = keys[-1]
            given |= {"urn": urn, "time": time, "point": point_id, "each": min(8 * len(keys), 8 * _MOST_KEYS)}

    def _points(self, selection: Selection, keys: Iterable[Row]) -> Generator[Point, None, None]:
        # Most readers want only the first, and one point can be megabytes.
        keys, size = iter(keys), 1
        while some := list(islice(keys, size)):
            rows = self.tx.fetch(_VALUES, [*arrays_of(self.tx, some), selection.aspect])
            yield from (point_of(row[1:]) for row in sorted(rows, key=itemgetter(0)))
            size = min(size * 8, LARGEST_FETCH)
