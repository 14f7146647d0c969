"""Loads and saves edge owners, which the tables call asserters. Every write to the graph is here."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any

import orjson

from streams.model.queries.graph import Edge, Flow
from streams.model.urns.columns import node_id
from streams.projections.graph.aspect_edges import EDGE_BYTES, PAGE_BYTES
from streams.projections.graph.edge_owner import EdgeOwner, OpenEdge
from streams.storage.ports.graph import Edges
from streams.storage.postgres.graph.sql import DESTINATION_AS_SENT, EDGE_COLUMNS, SOURCE_AS_SENT
from streams.storage.postgres.transaction import PostgresRepository, PostgresTx
from streams.storage.sql.transaction import json_array

_FLOWS = tuple(Flow)
_STORED = f"""
    e.ctid::text AS row, e.since, {SOURCE_AS_SENT} AS source, e.name, {DESTINATION_AS_SENT} AS destination,
    e.flow, e.via, e.details, e.created_on, e.created_actor, e.updated_on, e.updated_actor
"""
_SIZE = f"""
    {EDGE_BYTES}::bigint + octet_length({SOURCE_AS_SENT}) + octet_length({DESTINATION_AS_SENT})
    + coalesce(octet_length(e.via), 0) + coalesce(octet_length(e.details), 0)
"""


class PostgresEdges(PostgresRepository, Edges):
    def lock(
        self, first_revisions: Mapping[str, Mapping[str, int]]
    ) -> tuple[list[EdgeOwner], list[EdgeOwner]]:
        self.tx.prefer_indexes()
        rows = json_array(
            (urn, orjson.dumps(first_revisions[urn]).decode()) for urn in sorted(first_revisions)
        )
        query = """
            INSERT INTO asserter (urn, revisions)
            SELECT pair ->> 0, pair ->> 1 FROM jsonb_array_elements(%s::jsonb) pair
            ON CONFLICT (urn) DO UPDATE SET revisions = excluded.revisions WHERE false
            RETURNING urn, id
        """
        inserted = self.tx.execute(query, [rows]).fetchall()
        known = first_revisions.keys() - {urn for urn, _ in inserted}
        return [EdgeOwner(urn, id) for urn, id in inserted], self.find(known) if known else []

    def find(self, urns: Iterable[str]) -> list[EdgeOwner]:
        query = """
            SELECT wanted.urn, a.id, a.revisions, d.hard, d.since
            FROM json_array_elements_text(%s::json) wanted (urn)
            LEFT JOIN LATERAL (SELECT * FROM asserter WHERE urn = wanted.urn OFFSET 0) a ON true
            LEFT JOIN LATERAL (SELECT * FROM deletion WHERE urn = wanted.urn AND until IS NULL OFFSET 0) d
                ON true
        """
        rows = self.tx.execute(query, [json_array(urns)])
        owners: dict[str, EdgeOwner] = {}
        for urn, id, revisions, hard, since in rows.fetchall():
            owner = owners.setdefault(urn, EdgeOwner(urn, id or 0, orjson.loads(revisions or "{}")))
            if hard is not None:
                owner.deleted_since[hard] = since
        return list(owners.values())

    def load(self, wanted: Sequence[tuple[EdgeOwner, Collection[str] | None]]) -> int:
        if not wanted:
            return 0
        # The last row is the one that passes the budget, if any does.
        query = f"""
            SELECT * FROM (
                SELECT place - 1, sum(e.size) OVER (ROWS UNBOUNDED PRECEDING)::bigint AS total, e.*
                FROM jsonb_array_elements(%s::jsonb) WITH ORDINALITY wanted (pair, place), LATERAL (
                    SELECT {_SIZE} AS size, aspect, {_STORED} FROM edge e
                    WHERE asserter_id = (pair ->> 0)::bigint AND (pair ->> 1 IS NULL OR pair -> 1 ? aspect)
                    OFFSET 0
                ) e LIMIT {PAGE_BYTES // EDGE_BYTES + 1}
            ) sized WHERE total - size <= {PAGE_BYTES}
        """
        pairs = json_array(
            (owner.id, None if aspects is None else list(aspects)) for owner, aspects in wanted
        )
        rows = self.tx.execute(query, [pairs]).fetchall()
        count: int = rows[-1][0] if rows and rows[-1][1] > PAGE_BYTES else len(wanted)
        for place, _, _, aspect, *stored in rows:
            if place < count:
                wanted[place][0].add_stored(aspect, _open_edge(*stored))
        if count == 0:
            owner, query = wanted[0][0], "SELECT DISTINCT aspect FROM edge WHERE asserter_id = %s"
            owner.unloaded.update(aspect for (aspect,) in self.tx.execute(query, [owner.id]))
        return max(count, 1)

    def read_in_order(self, owner: EdgeOwner, aspect: str) -> Iterator[OpenEdge]:
        rows, which = "FROM edge e WHERE asserter_id = %s AND aspect = %s", [owner.id, aspect]
        if (largest := self.scalar(f"SELECT max({_SIZE}) {rows}", which)) is None:
            return
        # In UTF-8 the order of bytes is that of code points, which is Python's.
        parts = SOURCE_AS_SENT, "e.name", DESTINATION_AS_SENT, "coalesce(e.via, '')"
        order = ", ".join(f'{part} COLLATE "C"' for part in parts)
        with self.tx.cursor("edges_in_order") as cursor:
            cursor.itersize = max(PAGE_BYTES // 2 // largest, 1)
            yield from starmap(_open_edge, cursor.execute(f"SELECT {_STORED} {rows} ORDER BY {order}", which))

    def save(self, owners: Sequence[EdgeOwner]) -> None:
        if dropped := [row for owner in owners for row in owner.dropped_rows]:
            self.tx.execute(
                "DELETE FROM edge WHERE ctid = ANY (ARRAY(SELECT json_array_elements_text(%s::json)::tid))",
                [json_array(dropped)],
            )
        _copy(self.tx, "edge", EDGE_COLUMNS, list(_unsaved_rows(owners)))
        ended = [
            (*_row(owner, aspect, opened), until) for owner in owners for aspect, opened, until in owner.ended
        ]
        _copy(self.tx, "past_edge", EDGE_COLUMNS | {"until": "int8"}, ended)
        if changed := [owner for owner in owners if owner.deletions_changed]:
            _save_deletions(self.tx, changed)
        for owner in owners:
            owner.mark_saved()

    def save_revisions(self, owners: Sequence[EdgeOwner]) -> None:
        if owners:
            query = """
                UPDATE asserter SET revisions = %(by_id)s::jsonb ->> id::text
                WHERE id = ANY (ARRAY(SELECT jsonb_object_keys(%(by_id)s::jsonb)::bigint))
            """
            self.tx.execute(
                query, {"by_id": orjson.dumps({str(owner.id): owner.revisions for owner in owners}).decode()}
            )

    def scan(self, after: str, limit: int, like: str | None) -> list[str]:
        query = "SELECT urn FROM asserter WHERE urn > %s AND urn LIKE %s ORDER BY urn LIMIT %s"
        rows = self.tx.execute(query, [after, like or "%", limit])
        return [urn for (urn,) in rows]

    def find_strays(self, after: str, limit: int, remove: bool) -> list[str]:
        edges = "edge WHERE NOT EXISTS (SELECT FROM asserter a WHERE a.id = asserter_id)"
        deletions = (
            "deletion d WHERE until IS NULL AND NOT EXISTS (SELECT FROM asserter a WHERE a.urn = d.urn)"
        )
        query = f"""
            SELECT * FROM (SELECT source FROM {edges} UNION SELECT urn FROM {deletions}) stray
            WHERE source > %s ORDER BY 1 LIMIT %s
        """
        found = [urn for (urn,) in self.tx.execute(query, [after, limit])]
        if found and remove:
            self.tx.execute(f"DELETE FROM {edges} AND source = ANY (%s)", [found])
            self.tx.execute(f"DELETE FROM {deletions} AND urn = ANY (%s)", [found])
        return found


def _open_edge(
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


def _save_deletions(tx: PostgresTx, owners: Sequence[EdgeOwner]) -> None:
    tx.execute(
        "DELETE FROM deletion WHERE until IS NULL"
        " AND urn = ANY (ARRAY(SELECT json_array_elements_text(%s::json)))",
        [json_array(owner.urn for owner in owners)],
    )
    ended = [(owner.urn, *interval) for owner in owners for interval in owner.ended_deletions]
    still_open = [(owner.urn, *start, None) for owner in owners for start in owner.deleted_since.items()]
    _copy(
        tx,
        "deletion",
        {"urn": "text", "hard": "bool", "since": "int8", "until": "int8"},
        [*ended, *still_open],
    )


def _copy(tx: PostgresTx, table: str, columns: Mapping[str, str], rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        tx.insert_rows(table, columns, rows)
