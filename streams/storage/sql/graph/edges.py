"""Loads and saves edge owners, which the tables call asserters. Every write to the graph starts here."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any, TypeAlias

import orjson

from streams.model.queries.graph import Edge, Flow
from streams.model.urns.columns import node_id
from streams.projections.graph.aspect_edges import EDGE_BYTES, PAGE_BYTES
from streams.projections.graph.edge_owner import EdgeOwner, OpenEdge
from streams.storage.ports.graph import Edges
from streams.storage.sql.graph.rows import DESTINATION_AS_SENT, EDGE_COLUMNS, SOURCE_AS_SENT
from streams.storage.sql.graph.terms import GraphRepository
from streams.storage.sql.transaction import Columns, Row

Wanted: TypeAlias = Sequence[tuple[EdgeOwner, Collection[str] | None]]

# What `open_edge` takes after the row's own key.
OPEN_EDGE = f"""
    e.since, {SOURCE_AS_SENT} AS source, e.name, {DESTINATION_AS_SENT} AS destination,
    e.flow, e.via, e.details, e.created_on, e.created_actor, e.updated_on, e.updated_actor
"""
SIZE = f"""
    CAST({EDGE_BYTES} AS bigint) + octet_length({SOURCE_AS_SENT}) + octet_length({DESTINATION_AS_SENT})
    + coalesce(octet_length(e.via), 0) + coalesce(octet_length(e.details), 0)
"""
# So many edges are always more than a page.
PAST_A_PAGE = PAGE_BYTES // EDGE_BYTES + 1
# In UTF-8 the order of bytes is that of code points, which is Python's.
IN_ORDER = ", ".join(
    f'{part} COLLATE "C"' for part in (SOURCE_AS_SENT, "e.name", DESTINATION_AS_SENT, "coalesce(e.via, '')")
)
_FLOWS = tuple(Flow)
_DELETION_COLUMNS = {"urn": "text", "hard": "bool", "since": "int8", "until": "int8"}


class SqlEdges(GraphRepository, Edges):
    def lock(
        self, first_revisions: Mapping[str, Mapping[str, int]]
    ) -> tuple[list[EdgeOwner], list[EdgeOwner]]:
        self.tx.prefer_indexes()
        inserted = self._lock_rows(
            [(urn, orjson.dumps(first_revisions[urn]).decode()) for urn in sorted(first_revisions)]
        )
        known = first_revisions.keys() - {urn for urn, _ in inserted}
        return [EdgeOwner(urn, id) for urn, id in inserted], self.find(known) if known else []

    def find(self, urns: Iterable[str]) -> list[EdgeOwner]:
        query = f"""
            SELECT wanted.urn, a.id, a.revisions, d.hard, d.since FROM unnest(%s::text[]) wanted (urn)
            LEFT JOIN LATERAL (SELECT * FROM asserter WHERE urn = wanted.urn OFFSET 0) a ON true
            LEFT JOIN LATERAL (
                SELECT * FROM {self.terms.DELETIONS} WHERE urn = wanted.urn AND until IS NULL OFFSET 0
            ) d ON true
        """
        owners: dict[str, EdgeOwner] = {}
        for urn, id, revisions, hard, since in self.tx.fetch(query, [self.tx.array(list(urns))]):
            owner = owners.setdefault(urn, EdgeOwner(urn, id or 0, orjson.loads(revisions or "{}")))
            if hard is not None:
                owner.deleted_since[hard] = since
        return list(owners.values())

    def load(self, wanted: Wanted) -> int:
        if not wanted:
            return 0
        count, rows = self._read_page(wanted)
        for place, aspect, *stored in rows:
            wanted[place][0].add_stored(aspect, open_edge(*stored))
        if count == 0:
            owner, query = wanted[0][0], "SELECT DISTINCT aspect FROM edge WHERE asserter_id = %s"
            owner.unloaded.update(aspect for (aspect,) in self.tx.execute(query, [owner.id]))
        return max(count, 1)

    def read_in_order(self, owner: EdgeOwner, aspect: str) -> Iterator[OpenEdge]:
        edges, which = "FROM edge e WHERE asserter_id = %s AND aspect = %s", [owner.id, aspect]
        if (largest := self.scalar(f"SELECT max({SIZE}) {edges}", which)) is not None:
            rows = self._read_in_pages(f"{edges} ORDER BY {IN_ORDER}", which, PAGE_BYTES // 2 // largest or 1)
            yield from starmap(open_edge, rows)

    def save(self, owners: Sequence[EdgeOwner]) -> None:
        if dropped := [row for owner in owners for row in owner.dropped_rows]:
            self._delete_edges(dropped)
        self._insert_edges("edge", EDGE_COLUMNS, _unsaved_rows(owners))
        ended = (
            (*_row(owner, aspect, opened), until) for owner in owners for aspect, opened, until in owner.ended
        )
        self._insert_edges("past_edge", EDGE_COLUMNS | {"until": "int8"}, ended)
        if changed := [owner for owner in owners if owner.deletions_changed]:
            self._save_deletions(changed)
        for owner in owners:
            owner.mark_saved()

    def save_revisions(self, owners: Sequence[EdgeOwner]) -> None:
        rows = [(owner.id, orjson.dumps(owner.revisions).decode()) for owner in owners]
        self.tx.update_rows("asserter", {"id": "int8"}, {"revisions": "text"}, rows)

    def scan(self, after: str, limit: int, like: str | None) -> list[str]:
        query = "SELECT urn FROM asserter WHERE urn > %s AND urn LIKE %s ORDER BY urn LIMIT %s"
        rows = self.tx.execute(query, [after, like or "%", limit])
        return [urn for (urn,) in rows]

    def find_strays(self, after: str, limit: int, remove: bool) -> list[str]:
        edges = "NOT EXISTS (SELECT 1 FROM asserter a WHERE a.id = asserter_id)"
        deletions = "until IS NULL AND NOT EXISTS (SELECT 1 FROM asserter a WHERE a.urn = deletion.urn)"
        query = f"""
            SELECT * FROM (
                SELECT source FROM edge WHERE {edges} UNION SELECT urn FROM deletion WHERE {deletions}
            ) stray WHERE source > %s ORDER BY 1 LIMIT %s
        """
        found = [urn for (urn,) in self.tx.execute(query, [after, limit])]
        if found and remove:
            self.tx.delete_where("edge", f"{edges} AND source = ANY (%s)", [found])
            self.tx.delete_where("deletion", f"{deletions} AND urn = ANY (%s)", [found])
        return found

    def _save_deletions(self, owners: Sequence[EdgeOwner]) -> None:
        urns = self.tx.array([owner.urn for owner in owners])
        self.tx.delete_where("deletion", "until IS NULL AND urn = ANY (%s::text[])", [urns])
        ended = [(owner.urn, *interval) for owner in owners for interval in owner.ended_deletions]
        still_open = [(owner.urn, *start, None) for owner in owners for start in owner.deleted_since.items()]
        self.tx.insert_rows("deletion", _DELETION_COLUMNS, [*ended, *still_open])

    def _insert_edges(self, table: str, columns: Columns, rows: Iterable[Row]) -> None:
        self.tx.insert_rows(table, columns, list(rows))

    @abstractmethod
    def _lock_rows(self, rows: Sequence[tuple[str, str]]) -> list[Row]:
        """Locks or inserts each URN with its revisions, in order, and gives the new ones' URNs and ids."""

    @abstractmethod
    def _read_page(self, wanted: Wanted) -> tuple[int, Iterable[Row]]:
        """Gives how many owners fit in a page, and of their edges the place, aspect, key and `OPEN_EDGE`."""

    @abstractmethod
    def _read_in_pages(self, edges: str, parameters: Sequence[object], size: int) -> Iterator[Row]:
        """Yields the key and `OPEN_EDGE` of what `FROM` selects. Other statements may run meanwhile."""

    @abstractmethod
    def _delete_edges(self, keys: Sequence[str]) -> None: ...


def open_edge(
    row: str, since: int, source: str, name: str, destination: str, flow: int, *attributes: Any
) -> OpenEdge:
    edge = Edge(source, name, destination, _FLOWS[flow], *attributes)
    return OpenEdge(edge, since, edge.created_on, edge.created_actor, row)


def _unsaved_rows(owners: Iterable[EdgeOwner]) -> Iterator[tuple[Any, ...]]:
    for owner in owners:
        for aspect, edges in owner.open_edges.items():
            yield from (_row(owner, aspect, opened) for opened in edges.values() if opened.row is None)


def _row(owner: EdgeOwner, aspect: str, opened: OpenEdge) -> tuple[Any, ...]:
    edge = opened.edge
    source, destination = node_id(edge.source), node_id(edge.destination)
    return (
        owner.id, aspect, opened.since,
        source, edge.name, destination,
        None if source is edge.source else edge.source,
        None if destination is edge.destination else edge.destination,
        int(edge.flow), edge.via, edge.details,
        opened.created_on, opened.created_actor, edge.updated_on, edge.updated_actor,
    )  # fmt: skip
