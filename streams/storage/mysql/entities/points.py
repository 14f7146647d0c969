"""Reads series of points a page at a time, since a client cannot stop a result that it has asked for."""

import heapq
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import Any

from streams.model.queries.timeseries import Point, Selection
from streams.projections.timeseries.terms import needed_terms
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.entities.points import (
    FEWEST_FIRST,
    LARGEST_FETCH,
    OF_TYPE,
    Position,
    SqlPoints,
    parameters_of,
    point_of,
)
from streams.storage.sql.entities.rows import SELECTED
from streams.storage.sql.transaction import MAX_ROWS, Row, arrays_of

_ENTITIES_AT_ONCE = 256
_FIRST_KEYS = 8
_MOST_KEYS = 8192
_IN_SERIES = "entity_id = %(id)s and name = %(aspect)s"
_VALUES = f"""
    select place, wanted.urn, a.time, a.point_id, {SELECTED}
    from unnest(%s::int8[], %s::text[], %s::text[], %s::int8[]) with ordinality
        as wanted (time, urn, point_id, id, place)
    straight_join timeseries_point a force index (primary)
        on (a.entity_id, a.name, a.time, a.point_id) = (wanted.id, %s, wanted.time, wanted.point_id)
"""


@dataclass(frozen=True)
class _Reading:
    """How each entity's series is read."""

    oldest_first: bool = False
    each: int = MAX_ROWS
    # A condition on `terms`. Their index is asked once this many points have been looked at in order.
    meets: str = "true"
    in_order: int = MAX_ROWS

    def page(self, after_a_point: bool = False, by_terms: bool = False) -> str:
        beyond, order = (">", "asc") if self.oldest_first else ("<", "desc")
        # With `+ 0`, a range of the primary key is no rival for the index of terms.
        time = "time + 0" if by_terms else "time"
        where = f"{_IN_SERIES} and {time} between %(start)s and %(end)s"
        if after_a_point:
            where += f" and {time} {beyond}= %(time)s and (time, point_id) {beyond} (%(time)s, %(point)s)"
        index, meets = ("", self.meets) if by_terms else ("force index (primary)", "true")
        return f"""(
            select entity_id, time, point_id, {self.meets} from timeseries_point {index}
            where {where} and {meets} order by {time} {order}, point_id {order} limit %(each)s
        )"""


class MysqlPoints(SqlPoints):
    """A point's key is its time, its entity's URN, its own id and its entity's id."""

    tx: MysqlTx

    def by_entity(
        self, selection: Selection, each: int | None, oldest_first: bool
    ) -> Generator[Point, None, None]:
        return self._points(
            selection,
            _Reading(oldest_first, MAX_ROWS if each is None else each),
            min(each or 1, LARGEST_FETCH),
        )

    def candidates(
        self, selection: Selection, wanted: int, oldest_first: bool
    ) -> Generator[Point, None, None]:
        if not (needs := needed_terms(selection.filter)):
            return self.by_entity(selection, None, oldest_first)
        meets = " and ".join(f"json_overlaps(terms, '{sorted(terms)}')" for terms in needs)
        return self._points(selection, _Reading(oldest_first, MAX_ROWS, meets, FEWEST_FIRST + 10 * wanted))

    def newest_first(self, selection: Selection) -> Generator[Point, None, None]:
        series = self._series(parameters_of(selection, None), _Reading())
        keys = heapq.merge(*series, key=lambda it: (-it[0], it[1]))
        yield from map(point_of, self._read(selection.aspect, keys))

    def _next_page(self, selection: Selection, after: Position | None, count: int) -> list[Row]:
        given = parameters_of(selection, None)
        if after:
            given["end"] = min(given["end"], after[0])
        merged = heapq.merge(*self._series(given, _Reading()), reverse=True)
        keys = (it for it in merged if after is None or it[:3] < after)
        return list(self._read(selection.aspect, islice(keys, count), count))

    def _points(self, selection: Selection, reading: _Reading, size: int = 1) -> Generator[Point, None, None]:
        keys = (key for series in self._series(parameters_of(selection, None), reading) for key in series)
        yield from map(point_of, self._read(selection.aspect, keys, size))

    def _series(self, given: dict[str, Any], reading: _Reading) -> Iterator[Iterator[Row]]:
        """Yields the keys of each selected entity. Their first pages are read together."""
        first, page = given | {"each": min(reading.each, _FIRST_KEYS)}, reading.page()
        for urns in self._entities(given):
            # A query for each, because only constants give MySQL a range of an index to read in order.
            rows = self.tx.fetch_together((page, first | {"id": it}) for it in urns)
            pages: dict[int, list[Row]] = {}
            for row in sorted(rows, reverse=not reading.oldest_first):
                pages.setdefault(row[0], []).append(row)
            yield from (self._keys(first, reading, urns[it], pages[it]) for it in urns if it in pages)

    def _keys(self, given: dict[str, Any], reading: _Reading, urn: str, page: list[Row]) -> Iterator[Row]:
        asked, read = given["each"], 0
        while True:
            yield from ((time, urn, point, entity) for entity, time, point, meets in page if meets)
            read += len(page)
            if len(page) < asked or read >= reading.each:
                return
            by_terms = read >= reading.in_order
            asked = MAX_ROWS if by_terms else min(8 * asked, _MOST_KEYS, reading.each - read)
            last = dict(zip(("id", "time", "point"), page[-1], strict=False))
            page = self.tx.fetch(reading.page(True, by_terms), given | last | {"each": asked})

    def _entities(self, given: dict[str, Any]) -> Iterator[dict[int, str]]:
        """Yields the URNs of the selected entities that have the series, by id."""
        query = f"""
            select e.id, e.urn from entity e join series s on s.entity_id = e.id and s.name = %(aspect)s
            where {OF_TYPE} and s.entity_id > %(after)s order by s.entity_id limit {_ENTITIES_AT_ONCE}
        """
        after = 0
        while rows := self.tx.fetch(query, given | {"after": after}):
            yield dict(rows)
            if len(rows) < _ENTITIES_AT_ONCE:
                return
            after = rows[-1][0]

    def _read(self, aspect: str, keys: Iterable[Row], size: int = 1) -> Iterator[Row]:
        # Most readers want only the first, and one point can be megabytes.
        keys = iter(keys)
        while some := list(islice(keys, size)):
            rows = self.tx.fetch(_VALUES, [*arrays_of(self.tx, some), aspect])
            yield from (row[1:] for row in sorted(rows, key=itemgetter(0)))
            size = min(size * 8, LARGEST_FETCH)
