"""The probes for edges. Each names its index: one wide node's statistics would make the planner scan."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from streams.model.queries.lineage import View
from streams.model.urns.urn import COLUMN_PREFIX
from streams.storage.mysql.graph.keys import node_key_in_sql, parent_of
from streams.storage.sql.graph.lineage import parameters_of
from streams.storage.sql.graph.rows import DOWNSTREAM, UPSTREAM, node_of
from streams.storage.sql.graph.terms import Terms, deletion_of
from streams.storage.sql.transaction import Tx

T = TypeVar("T")

# How the indexes and columns of each end are named.
END_NAMES = {UPSTREAM: "upstream", DOWNSTREAM: "downstream"}
# So many of the longest URNs fit in a packet.
_URNS_AT_ONCE = 500


class MysqlTerms(Terms):
    USES_COLUMNS = "e.read_key is not null"
    WITH_OWNER = "straight_join asserter a force index (by_id) on a.id = e.asserter_id"
    DELETIONS = "deletion d force index (by_urn)"

    def __init__(self) -> None:
        self.READING_TABLE = f"""
            force index (by_table_read) where e.read_key = {node_key_in_sql("wanted.urn")}
            and {self.entity_of("e.destination")} = wanted.urn
        """

    def urns(self, urns: Sequence[str]) -> list[str]:
        return list(map(node_of, urns))

    def at_node(self, end: str, urn: str, *, is_lineage: bool | None = None) -> str:
        return f"{index_at(end)} where {is_at(end, urn, is_lineage)}"

    def of_owner(self, owner_id: str, *, only_lineage: bool = False) -> str:
        lineage = " and e.flow > 0" if only_lineage else ""
        return f"force index (by_asserter) where e.asserter_id = {owner_id}{lineage}"

    def entity_of(self, end: str) -> str:
        return f"coalesce(substr({end}, {len(COLUMN_PREFIX) + 1}, {end}_parent), {end})"

    def type_of(self, urn: str) -> str:
        return f"lcase(substring_index(substring_index({urn}, ':', 3), ':', -1))"

    def is_deleted(self, entity: str, view: View, *, only_hard: bool) -> str:
        # The planner may turn `exists` into a join that reads every deletion.
        deletion = f"{deletion_of('d', entity, view)}{' and d.hard' if only_hard else ''}"
        return f"((select 1 from {self.DELETIONS} where {deletion} limit 1) is not null)"


TERMS = MysqlTerms()


def index_at(end: str) -> str:
    return f"force index (by_{END_NAMES[end]})"


def is_at(end: str, urn: str, is_lineage: bool | None) -> str:
    key = node_key_in_sql(urn)
    keys = f"in ({key}, {key} + 1)" if is_lineage is None else f"= {key} + {is_lineage:d}"
    return f"e.{END_NAMES[end]}_key {keys} and {end} = {urn}"


def in_parts(items: Sequence[T]) -> Iterator[tuple[int, Sequence[T]]]:
    """Yields as many URNs, or things that hold one, as a statement takes, with the index of the first."""
    for start in range(0, len(items), _URNS_AT_ONCE):
        yield start, items[start : start + _URNS_AT_ONCE]


def deleted_among(tx: Tx, urns: Iterable[str], view: View) -> dict[str, bool]:
    """Finds the nodes whose entity is deleted, and says of each whether that is hard."""
    query = f"""
        select wanted.urn, d.hard from unnest(%(urns)s::text[]) wanted (urn)
        straight_join {TERMS.DELETIONS} on {deletion_of("d", "wanted.urn", view)}
    """
    entities, deleted = {urn: parent_of(urn) for urn in urns}, dict[str, bool]()
    for _, some in in_parts(list(set(entities.values()))):
        deleted.update(sorted(tx.fetch(query, parameters_of(view) | {"urns": some})))
    return {urn: deleted[it] for urn, it in entities.items() if it in deleted} if deleted else {}
