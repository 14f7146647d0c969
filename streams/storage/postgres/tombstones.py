"""Finds and removes what is left of erased entities, in the store's tables and the graph's."""

from collections.abc import Sequence

from streams.storage.ports.retention import Tombstone, Tombstones
from streams.storage.postgres.graph.sql import DOWNSTREAM, UPSTREAM, at_node, owned_by
from streams.storage.postgres.transaction import PostgresRepository
from streams.storage.sql.retention import TOMBSTONES, note_removed_through

# Each table of edges, and which of its rows a query can return. Only lineage has a past that is read.
_READ = {"edge": "true", "past_edge": "(e.flow <> 0 OR uses_columns(e.name, e.source, e.destination))"}
# What the indexes can tell.
_NOT_AT_AN_END = " AND ".join(
    f"NOT EXISTS (SELECT FROM {table} e WHERE {involves} AND {is_read} OFFSET 0)"
    for table, is_read in _READ.items()
    for involves in (owned_by("t.urn"), at_node(UPSTREAM, "t.urn"), at_node(DOWNSTREAM, "t.urn"))
)
_INDIRECT_MENTIONS = " UNION ALL ".join(
    f"""SELECT unnest(ARRAY[entity_of(e.source), entity_of(e.destination), e.via]) FROM {table} e
    WHERE {is_read} AND (e.via IS NOT NULL OR starts_with(e.source, 'urn:li:schemaField:(')
        OR starts_with(e.destination, 'urn:li:schemaField:('))"""
    for table, is_read in _READ.items()
)


class PostgresTombstones(PostgresRepository, Tombstones):
    def before(self, revision: int, after_id: int, limit: int) -> list[Tombstone]:
        query = """
            SELECT id, urn, revision FROM entity
            WHERE id > %s AND NOT present AND revision BETWEEN 1 AND %s - 1 ORDER BY id LIMIT %s
        """
        return [Tombstone(*row) for row in self.tx.execute(query, [after_id, revision, limit])]

    def unneeded(self, tombstones: Sequence[Tombstone]) -> list[Tombstone]:
        query = f"""
            SELECT urn FROM unnest(%b::text[]) t (urn) WHERE {_NOT_AT_AN_END}
            EXCEPT SELECT urn FROM failure WHERE role = 'graph' AND replayed_at IS NULL
        """
        free = {urn for (urn,) in self.tx.execute(query, [[it.urn for it in tombstones]])}
        if free:
            query = f"SELECT DISTINCT urn FROM ({_INDIRECT_MENTIONS}) m (urn) WHERE urn = ANY (%b::text[])"
            free -= {urn for (urn,) in self.tx.execute(query, [list(free)])}
        return [it for it in tombstones if it.urn in free]

    def remove(self, tombstones: Sequence[Tombstone]) -> int:
        query = """
            DELETE FROM entity WHERE id = ANY (ARRAY(
                SELECT id FROM unnest(%b::bigint[], %b::bigint[]) t (id, revision)
                JOIN entity e USING (id, revision)
                WHERE NOT present FOR UPDATE OF e SKIP LOCKED
            )) RETURNING id, urn, revision
        """
        wanted = [[it.id for it in tombstones], [it.revision for it in tombstones]]
        if not (gone := self.tx.execute(query, wanted).fetchall()):
            return 0
        ids, urns, revisions = map(list, zip(*gone, strict=True))
        for statement in (
            """WITH owner AS (DELETE FROM asserter WHERE urn = ANY (%(urns)b::text[]) RETURNING id)
            DELETE FROM past_edge WHERE asserter_id = ANY (ARRAY(SELECT id FROM owner))""",
            "DELETE FROM deletion WHERE urn = ANY (%(urns)b::text[])",
            "DELETE FROM refused_document WHERE urn = ANY (%(urns)b::text[])",
            """DELETE FROM awaited_sibling
            WHERE entity_id = ANY (%(ids)b::bigint[]) OR sibling_id = ANY (%(ids)b::bigint[])""",
            # An event that came after the delete still counts, though it did not bring the entity back.
            """DELETE FROM openlineage_state WHERE key = ANY (ARRAY(
                SELECT key FROM unnest(%(urns)b::text[], %(revisions)b::bigint[]) t (key, revision)
                JOIN openlineage_state s USING (key)
                WHERE touched_at <= to_timestamp(revision / 1e6) FOR UPDATE OF s SKIP LOCKED
            ))""",
        ):
            self.tx.execute(statement, {"ids": ids, "urns": urns, "revisions": revisions})
        note_removed_through(self.tx, TOMBSTONES, max(revisions))
        return len(gone)
