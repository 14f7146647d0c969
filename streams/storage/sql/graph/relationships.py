"""Filters, orders and scroll ids for the edges that hold now, of any kind."""

import base64
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson

from streams.errors import BadRequest
from streams.model.queries.graph import EdgeFilter, EdgeScroll, Relationship, Side
from streams.model.queries.lineage import View
from streams.model.text import printable
from streams.storage.ports.graph import Referrer, Relationships
from streams.storage.sql.graph.rows import (
    COLUMNS,
    DESTINATION_AS_SENT,
    DOWNSTREAM,
    SOURCE_AS_SENT,
    UPSTREAM,
    node_of,
    read_relationship,
)
from streams.storage.sql.graph.terms import GraphRepository, Terms, owner_id
from streams.storage.sql.patterns import like_patterns
from streams.storage.sql.transaction import Row

NAME, _SOURCE, _DESTINATION = (f'e.{part} COLLATE "C"' for part in ("name", "source", "destination"))
FAR_END = {Side.OUTGOING: _DESTINATION, Side.INCOMING: _SOURCE}
# A scroll's order, which is that of the index it reads, and the position in it that a scroll id gives.
_BY_OWNER = (
    f"e.asserter_id, {NAME}, {_SOURCE}, {_DESTINATION}",
    "%(id)s, %(name)s, %(source)s, %(destination)s",
)
_BY_ENDS = (
    f"{NAME}, {_SOURCE}, {_DESTINATION}, e.asserter_id",
    "%(name)s, %(source)s, %(destination)s, %(id)s",
)


class Scroll(NamedTuple):
    """The next edges of a scroll."""

    among: EdgeFilter
    # The nodes at which they all are. With none, they come by owner.
    urns: Sequence[str]
    order: str
    where: str
    # Also the `limit`, and the position: an owner's `id`, a `name`, a `source` and a `destination`.
    parameters: dict[str, Any]


class SqlRelationships(GraphRepository, Relationships):
    def pages(
        self, urns: Sequence[str], side: Side, among: EdgeFilter, start: int, count: int
    ) -> list[list[Relationship]]:
        pages: list[list[Relationship]] = [[] for _ in urns]
        for place, *row in self._page_rows(urns, side, among, start, count):
            pages[place].append(read_relationship(row))
        return pages

    def totals(self, urns: Sequence[str], side: Side, among: EdgeFilter) -> list[int]:
        is_plain = side is Side.INCOMING and among == EdgeFilter(names=among.names)
        totals = self._totals_from_indexes(urns, among) if is_plain else {}
        if rest := [urn for urn in urns if urn not in totals]:
            totals.update(zip(rest, self._totals_from_rows(rest, side, among), strict=True))
        return [totals[urn] for urn in urns]

    def scroll(self, among: EdgeFilter, count: int, scroll_id: str | None) -> EdgeScroll:
        conditions, parameters = conditions_of(self.terms, among)
        after = dict(zip(("id", "name", "source", "destination"), _read_scroll_id(scroll_id), strict=True))
        urns = among.sources or among.destinations or (*among.upstream_of, *among.downstream_of)
        order, last_seen = _BY_ENDS if urns else _BY_OWNER
        shown = " AND ".join(_is_shown(self.terms, end, among) for end in ("e.source", "e.destination"))
        where = f"({order}) > ({last_seen}) AND {conditions} AND {shown}"
        rows = self._scroll_rows(Scroll(among, urns, order, where, parameters | after | {"limit": count + 1}))
        relationships = [read_relationship(row[1:]) for row in rows[:count]]
        if len(rows) <= count:
            return EdgeScroll(relationships, None)
        last = relationships[-1]
        position = orjson.dumps(
            [rows[count - 1][0], last.name, node_of(last.source), node_of(last.destination)]
        )
        return EdgeScroll(relationships, base64.urlsafe_b64encode(position).decode())

    def referrers(self, urn: str, after: tuple[int, str], limit: int) -> list[Referrer]:
        query = f"""
            SELECT e.asserter_id, a.urn, e.aspect, e.name FROM (
                SELECT asserter_id, aspect, max(name) AS name FROM ({self._at_either_end()}) e
                WHERE %(sent)s IN ({SOURCE_AS_SENT}, {DESTINATION_AS_SENT})
                    AND (asserter_id, aspect) > (%(id)s, %(aspect)s)
                    AND asserter_id <> coalesce({owner_id("%(sent)s")}, 0)
                GROUP BY 1, 2 ORDER BY 1, 2 LIMIT %(limit)s
            ) e {self.terms.WITH_OWNER} ORDER BY 1, 3
        """
        wanted = {
            "urn": node_of(urn),
            "sent": printable(urn),
            "id": after[0],
            "aspect": after[1],
            "limit": limit,
        }
        return [Referrer(*row) for row in self.tx.execute(query, wanted)]

    def lineage_after(self, owner_id: int, count: int) -> tuple[list[Relationship], int | None]:
        query = "SELECT max(id) FROM (SELECT id FROM asserter WHERE id > %s ORDER BY id LIMIT %s) page"
        last = self.scalar(query, [owner_id, count])
        rows = self.tx.execute(
            f"SELECT {COLUMNS} FROM edge e {self.terms.WITH_OWNER}"
            " WHERE e.asserter_id > %s AND e.asserter_id <= %s AND e.flow > 0",
            [owner_id, last],
        )
        return [read_relationship(row) for row in rows.fetchall()], last

    def _shown(self, side: Side, among: EdgeFilter) -> tuple[str, dict[str, Any]]:
        """The condition for the edges of a page or of its total, and its parameters."""
        conditions, parameters = conditions_of(self.terms, among)
        other = "e.destination" if side is Side.OUTGOING else "e.source"
        return f"{conditions} AND {_is_shown(self.terms, other, among)}", parameters

    @abstractmethod
    def _at_either_end(self) -> str:
        """Selects the edges that have `%(urn)s` at one end."""

    @abstractmethod
    def _page_rows(
        self, urns: Sequence[str], side: Side, among: EdgeFilter, start: int, count: int
    ) -> Iterable[Row]:
        """Gives the index in `urns` and the `COLUMNS` of the edges on each page, in order."""

    @abstractmethod
    def _totals_from_indexes(self, urns: Sequence[str], among: EdgeFilter) -> dict[str, int]:
        """Counts the incoming edges of the nodes at which all of them come from their owners."""

    @abstractmethod
    def _totals_from_rows(self, urns: Sequence[str], side: Side, among: EdgeFilter) -> list[int]: ...

    @abstractmethod
    def _scroll_rows(self, scroll: Scroll) -> list[Row]:
        """Gives the owner's id and the `COLUMNS` of the oldest edge at each place in the order."""


def _is_shown(terms: Terms, end: str, among: EdgeFilter) -> str:
    return f"NOT {terms.is_deleted(terms.entity_of(end), View(), only_hard=among.include_soft_deleted)}"


def conditions_of(terms: Terms, among: EdgeFilter) -> tuple[str, dict[str, Any]]:
    lists = {
        "names": ("e.name", among.names),
        "sources": ("e.source", among.sources),
        "destinations": ("e.destination", among.destinations),
        "source_types": (terms.type_of("e.source"), [each.lower() for each in among.source_types]),
        "destination_types": (
            terms.type_of("e.destination"),
            [each.lower() for each in among.destination_types],
        ),
    }
    conditions = [
        f"{column} = ANY (%({name})s::text[])" for name, (column, values) in lists.items() if values
    ]
    parameters: dict[str, Any] = {name: list(map(node_of, values)) for name, (_, values) in lists.items()}
    if among.lineage_only or among.upstream_of or among.downstream_of:
        conditions.append("e.flow > 0")
    if among.upstream_of or among.downstream_of:
        ends = (DOWNSTREAM, "below", among.upstream_of), (UPSTREAM, "above", among.downstream_of)
        at_either = " OR ".join(f"{end} = ANY (%({name})s::text[])" for end, name, urns in ends if urns)
        conditions.append(f"({at_either})")
        parameters["below"] = list(map(node_of, among.upstream_of))
        parameters["above"] = list(map(node_of, among.downstream_of))
    if among.patterns is not None:
        conditions += [
            f"{end} LIKE ANY (%(patterns)s::text[])" for end in (SOURCE_AS_SENT, DESTINATION_AS_SENT)
        ]
        parameters["patterns"] = like_patterns(among.patterns)
    return " AND ".join(conditions) or "true", parameters


def _read_scroll_id(scroll_id: str | None) -> tuple[int, str, str, str]:
    if not scroll_id:
        return 0, "", "", ""
    try:
        id, name, source, destination = orjson.loads(base64.urlsafe_b64decode(scroll_id))
        return int(id), printable(name), printable(source), printable(destination)
    except (ValueError, TypeError, AttributeError):
        raise BadRequest("scrollId is not one that a scroll over relationships returned") from None
