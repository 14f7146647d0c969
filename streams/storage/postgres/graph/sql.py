"""Pieces that the graph's queries share."""

from collections.abc import Sequence

from streams.model.queries.lineage import View
from streams.model.urns.columns import node_id
from streams.storage.postgres.transaction import PostgresTx, array_of
from streams.storage.sql.graph.rows import DOWNSTREAM, EDGE_COLUMNS, UPSTREAM, node_of
from streams.storage.sql.graph.terms import Terms, deletion_of, owner_id

KEY_OF = {UPSTREAM: "e.upstream_key", DOWNSTREAM: "e.downstream_key"}
STORED = ", ".join([*EDGE_COLUMNS, "upstream_key", "downstream_key"])
_IS_FOUND_BY_OWNER = "is_found_by_owner(e.flow, e.created_on, e.source_as_sent)"
OWNER = "LATERAL (SELECT urn FROM asserter WHERE id = e.asserter_id OFFSET 0) a"


def plan_for_probes(tx: PostgresTx) -> None:
    """Makes a reading transaction probe indexes. In a bulk load the statistics describe empty tables.

    Hash joins stay on: they are the quickest way to check a large hop against a few deletions.
    """
    plans = ("seqscan", "bitmapscan", "material", "memoize")
    tx.defer("SELECT " + ", ".join(f"set_config('enable_{plan}', 'off', true)" for plan in plans))


def urn_array(urns: Sequence[str]) -> str | list[str]:
    """A text[] parameter, whose length the planner can see, spelt as edges store URNs."""
    array = array_of(list(map(node_id, urns)))
    return array if isinstance(array, str) else list(map(node_of, urns))


def node_keys(urn: str, only_lineage: bool) -> str:
    """The array of the keys under which an index has a node's edges."""
    return f"ARRAY[node_key({urn}, true){'' if only_lineage else f', node_key({urn}, false)'}]"


def in_index_of(end: str) -> str:
    """The condition for the edges that one end's index holds. `found_by_owner` finds the others."""
    return "true" if end == UPSTREAM else f"NOT {_IS_FOUND_BY_OWNER}"


def found_by_owner(urn: str) -> str:
    """The condition for the edges that start at a node, and that only their owner's index has there."""
    # Without IS TRUE the planner splits the function into its terms, which no longer match the index.
    return f"e.asserter_id = {owner_id(urn)} AND {_IS_FOUND_BY_OWNER} IS TRUE"


class PostgresTerms(Terms):
    USES_COLUMNS = "uses_columns(e.name, e.source, e.destination)"
    READING_TABLE = f"""
        WHERE entity_key(e.destination) = entity_key(wanted.urn)
        AND entity_of(e.destination) = wanted.urn AND {USES_COLUMNS}
    """
    WITH_OWNER = f"CROSS JOIN {OWNER}"
    DELETIONS = "deletion d"

    def urns(self, urns: Sequence[str]) -> object:
        return urn_array(urns)

    def at_node(self, end: str, urn: str, *, is_lineage: bool | None = None) -> str:
        keys = {
            True: f"node_key({urn}, true) AND e.flow <> 0",
            False: f"node_key({urn}, false) AND e.flow = 0",
            None: f"ANY ({node_keys(urn, only_lineage=False)})",
        }
        return f"WHERE {KEY_OF[end]} = {keys[is_lineage]} AND {end} = {urn} AND {in_index_of(end)}"

    def of_owner(self, owner_id: str, *, only_lineage: bool = False) -> str:
        # The index has an owner's lineage apart from its owners, tags and the like.
        lineage = f" AND e.flow > 0 AND {_IS_FOUND_BY_OWNER} IS FALSE" if only_lineage else ""
        return f"WHERE e.asserter_id = {owner_id}{lineage}"

    def entity_of(self, end: str) -> str:
        return f"entity_of({end})"

    def type_of(self, urn: str) -> str:
        return f"lower(split_part({urn}, ':', 3))"

    def is_deleted(self, entity: str, view: View, *, only_hard: bool) -> str:
        # OFFSET 0 keeps it one probe, where a join could read every deletion.
        deletion = f"{deletion_of('d', entity, view)}{' AND d.hard' if only_hard else ''}"
        return f"EXISTS (SELECT FROM deletion d WHERE {deletion} OFFSET 0)"


TERMS = PostgresTerms()
