"""Finds and removes what is left of erased entities, in the store's tables and the graph's."""

from collections.abc import Sequence
from itertools import product

from streams.model.urns.urn import COLUMN_PREFIX
from streams.storage.ports.retention import Tombstone, Tombstones
from streams.storage.sql.graph.rows import DOWNSTREAM, UPSTREAM
from streams.storage.sql.graph.terms import Terms, owner_id
from streams.storage.sql.retention import TOMBSTONES, note_removed_through
from streams.storage.sql.transaction import Repository, Tx

_MENTIONS_INDIRECTLY = f"""(
    e.via IS NOT NULL OR e.source LIKE '{COLUMN_PREFIX}%%' OR e.destination LIKE '{COLUMN_PREFIX}%%'
)"""
# An event that came after the delete still counts, though it did not bring the entity back.
_OUTDATED_STATES = """
    SELECT s."key" FROM unnest(%s::text[], %s::bigint[]) t (urn, revision)
    JOIN openlineage_state s ON s."key" = t.urn
    WHERE extract(epoch from touched_at) * 1000000 <= revision FOR UPDATE OF s SKIP LOCKED
"""


class SqlTombstones(Repository, Tombstones):
    def __init__(self, tx: Tx, terms: Terms) -> None:
        super().__init__(tx)
        self._terms = terms

    def before(self, revision: int, after_id: int, limit: int) -> list[Tombstone]:
        query = """
            SELECT id, urn, revision FROM entity
            WHERE id > %s AND NOT present AND revision BETWEEN 1 AND %s - 1 ORDER BY id LIMIT %s
        """
        return [Tombstone(*row) for row in self.tx.execute(query, [after_id, revision, limit])]

    def unneeded(self, tombstones: Sequence[Tombstone]) -> list[Tombstone]:
        # Each table of edges, and which of its rows a query can return. Only lineage has a past that is read.
        read = {"edge": "true", "past_edge": f"(e.flow <> 0 OR {self._terms.USES_COLUMNS})"}
        free = self._at_no_end([it.urn for it in tombstones], read)
        for table, is_read in read.items():
            if free:
                free -= self._mentioned_indirectly(list(free), f"{table} e WHERE {is_read}")
        return [it for it in tombstones if it.urn in free]

    def remove(self, tombstones: Sequence[Tombstone]) -> int:
        tx, wanted = self.tx, set(tombstones)
        query = """
            SELECT id, urn, revision FROM entity WHERE id = ANY (%b::bigint[]) AND NOT present
            FOR UPDATE SKIP LOCKED
        """
        if not (gone := [row for row in tx.execute(query, [[it.id for it in tombstones]]) if row in wanted]):
            return 0
        ids, urns, revisions = map(list, zip(*gone, strict=True))
        named = "urn = ANY (%b::text[])"
        owners = [id for (id,) in tx.execute(f"SELECT id FROM asserter WHERE {named}", [urns])]
        for table in ("entity", "asserter", "deletion", "refused_document"):
            tx.delete_where(table, named, [urns])
        tx.delete_where("past_edge", "asserter_id = ANY (%b::bigint[])", [owners])
        for column in ("entity_id", "sibling_id"):
            tx.delete_where("awaited_sibling", f"{column} = ANY (%b::bigint[])", [ids])
        tx.delete_rows("openlineage_state", {"key": "text"}, tx.fetch(_OUTDATED_STATES, [urns, revisions]))
        note_removed_through(tx, TOMBSTONES, max(revisions))
        return len(gone)

    def _at_no_end(self, urns: list[str], read: dict[str, str]) -> set[str]:
        """Picks those that neither a failure nor any index of the edges has."""
        terms = self._terms
        ends = product((UPSTREAM, DOWNSTREAM), (True, False))
        probes = [terms.at_node(end, "t.urn", is_lineage=is_lineage) for end, is_lineage in ends]
        probes.append(terms.of_owner(owner_id("t.urn")))
        in_no_index = " AND ".join(
            f"NOT EXISTS (SELECT 1 FROM {table} e {probe} AND {is_read} OFFSET 0)"
            for table, is_read in read.items()
            for probe in probes
        )
        query = f"""
            SELECT urn FROM unnest(%b::text[]) t (urn) WHERE {in_no_index}
            EXCEPT SELECT urn FROM failure WHERE role = 'graph' AND replayed_at IS NULL
        """
        return {urn for (urn,) in self.tx.execute(query, [urns])}

    def _mentioned_indirectly(self, urns: list[str], edges: str) -> set[str]:
        """Finds those that are a via node or the parent of an end, and some others."""
        mentions = [*map(self._terms.entity_of, ("e.source", "e.destination")), "e.via"]
        is_wanted = " OR ".join(f"{it} = ANY (%(urns)b::text[])" for it in mentions)
        query = (
            f"SELECT DISTINCT {', '.join(mentions)} FROM {edges} AND {_MENTIONS_INDIRECTLY} AND ({is_wanted})"
        )
        return {urn for row in self.tx.execute(query, {"urns": urns}) for urn in row}
