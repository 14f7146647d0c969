"""The parts of the graph's queries that depend on how a database indexes edges."""

from collections.abc import Sequence
from typing import Protocol

from streams.model.queries.lineage import View
from streams.storage.sql.transaction import Repository


class Terms(Protocol):
    """Each is about an edge `e`. A probe follows `edge e` or `past_edge e`, and ends in a `WHERE` clause."""

    # The condition for an edge of column lineage, or a job's input column.
    USES_COLUMNS: str
    # The probe for those of them whose destination is the entity `wanted.urn` or one of its columns.
    READING_TABLE: str
    # Joins the edge's owner as `a`.
    WITH_OWNER: str
    # The table of deletions as `d`, to be probed by URN.
    DELETIONS: str

    def urns(self, urns: Sequence[str]) -> object:
        """Makes a `text[]` parameter of URNs, spelt as edges store them."""

    def at_node(self, end: str, urn: str, *, is_lineage: bool | None = None) -> str:
        """The probe at `UPSTREAM` or `DOWNSTREAM` for lineage, the other edges, or at a constant URN both.

        It may miss edges that are not lineage and that start at their owner.
        """

    def of_owner(self, owner_id: str, *, only_lineage: bool = False) -> str:
        """The probe for an owner's edges."""

    def entity_of(self, end: str) -> str:
        """For `e.source` or `e.destination`: a column's parent, and any other URN as it is."""

    def type_of(self, urn: str) -> str:
        """The entity type in lower case."""

    def is_deleted(self, entity: str, view: View, *, only_hard: bool) -> str:
        """The condition that an entity is deleted, as one probe. A view of the past needs `%(at)s`."""


class GraphRepository(Repository):
    terms: Terms


def owner_id(urn: str) -> str:
    return f"(SELECT id FROM asserter WHERE urn = {urn})"


def deletion_of(alias: str, entity: str, view: View) -> str:
    holds = f"{alias}.until IS NULL"
    if view.as_of is not None:
        holds = f"{alias}.since <= %(at)s AND ({holds} OR {alias}.until > %(at)s)"
    return f"{alias}.urn = {entity} AND {holds}"
