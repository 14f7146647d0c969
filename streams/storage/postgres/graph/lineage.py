"""The queries for one hop of a lineage walk."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from operator import itemgetter
from typing import Any

from psycopg import sql

from streams.errors import Unavailable
from streams.model.queries.lineage import Direction, View
from streams.model.queries.times import last_revision_at
from streams.projections.lineage.walks import HIDDEN, Step
from streams.storage.ports.graph import DetailedStep, Lineage
from streams.storage.postgres.database import READ_ONLY_SNAPSHOT, Database, Repository, Tx
from streams.storage.postgres.graph.sql import (
    COLUMNS,
    DESTINATION_AS_SENT,
    DOWNSTREAM,
    EDGE_COLUMNS,
    OWNER,
    SOURCE_AS_SENT,
    UPSTREAM,
    WANTED,
    at_node,
    deletion_of,
    node_of,
    plan_for_probes,
    read_relationship,
    urn_array,
)
from streams.storage.postgres.patterns import like_patterns

_WIDE_FRONTIER = 2_000
_EDGES_AS_OF = f"""(
    SELECT {", ".join(EDGE_COLUMNS)} FROM edge WHERE since <= %(at)s
    UNION ALL SELECT {", ".join(EDGE_COLUMNS)} FROM past_edge WHERE since <= %(at)s AND until > %(at)s
)"""
_USES_COLUMNS = "uses_columns(e.name, e.source, e.destination)"
_READS_TABLE = f"""
    node_key(entity_of(e.destination), true) = node_key(wanted.urn, true)
    AND entity_of(e.destination) = wanted.urn AND {_USES_COLUMNS}
"""


class PostgresLineage(Repository, Lineage):
    def __init__(self, database: Database, tx: Tx) -> None:
        super().__init__(tx)
        self._database = database

    def hop(self, urns: Sequence[str], direction: Direction, view: View) -> list[Step]:
        far, where = _lineage_towards(direction)
        steps = partial(_steps, urns=urns, view=view, selected=f"{far} AS far, e.via", where=where)
        if len(urns) < _WIDE_FRONTIER:
            return steps(self.tx)
        # One query keeps one of the database's cores busy, so a wide frontier is shared between two.
        with ExitStack() as opened:
            try:
                second = opened.enter_context(self._database.transaction(wait=0))
            except Unavailable:
                return steps(self.tx)
            second.execute(READ_ONLY_SNAPSHOT)
            moment = self.scalar("select pg_export_snapshot()")
            second.execute(sql.SQL("set transaction snapshot {}").format(moment), prepare=False)
            plan_for_probes(second)
            # Every other node, because those with many edges lie together.
            aside = opened.enter_context(ThreadPoolExecutor(1))
            odd = aside.submit(steps, second, places=range(1, len(urns), 2))
            return sorted(steps(self.tx, places=range(0, len(urns), 2)) + odd.result(), key=itemgetter(0))

    def detailed_hop(self, urns: Sequence[str], direction: Direction, view: View) -> list[DetailedStep]:
        far, where = _lineage_towards(direction)
        rows = self.tx.execute(
            _hop_sql(view, f"{far} AS far, e.*", where, detailed=True), _parameters(view, urns)
        )
        return [DetailedStep(row[:5], read_relationship(row[5:])) for row in rows.fetchall()]

    def other_uses(self, urns: Sequence[str], view: View) -> list[Step]:
        where = f"{at_node(UPSTREAM, 'wanted.urn')} AND e.flow = 0 AND {_USES_COLUMNS}"
        return _steps(self.tx, urns, view, f"{SOURCE_AS_SENT} AS far, e.via", where)

    def column_readers(self, urns: Sequence[str], view: View, *, by_entity: bool) -> list[Step]:
        far = "entity_of(e.source)" if by_entity else SOURCE_AS_SENT
        return _steps(self.tx, urns, view, f"DISTINCT {far} AS far, e.via", _READS_TABLE)

    def read_columns(self, urns: Sequence[str], view: View) -> list[Step]:
        where = f"{_READS_TABLE} AND e.destination <> wanted.urn"
        return _steps(self.tx, urns, view, "DISTINCT e.destination AS far, NULL::text AS via", where)

    def column_outputs(self, jobs: Sequence[str], view: View) -> list[Step]:
        asserted = "e.asserter_id = (SELECT id FROM asserter WHERE urn = wanted.urn)"
        where = f"{asserted} AND e.via = wanted.urn"
        return _steps(self.tx, jobs, view, "DISTINCT entity_of(e.source) AS far, NULL::text AS via", where)

    def hard_deleted(self, urns: Sequence[str], view: View) -> set[int]:
        deleted = deletion_of("d", "wanted.urn", view)
        query = f"SELECT place - 1 FROM {WANTED}, deletion d WHERE {deleted} AND hard"
        return {place for (place,) in self.tx.execute(query, _parameters(view, urns))}

    def is_mentioned(self, urn: str) -> bool:
        probes = " OR ".join(
            f"EXISTS (SELECT FROM {table} e WHERE {at_node(end, '%(urn)s::text')})"
            for table in ("edge", "past_edge")
            for end in (UPSTREAM, DOWNSTREAM)
        )
        return bool(self.tx.execute(f"SELECT WHERE {probes}", {"urn": node_of(urn)}).rowcount)


def _lineage_towards(direction: Direction) -> tuple[str, str]:
    """The far end of an edge, and the condition on its near end."""
    near, far = (UPSTREAM, "downstream") if direction is Direction.DOWNSTREAM else (DOWNSTREAM, "upstream")
    return (
        f"{far}_end(e.flow, {SOURCE_AS_SENT}, {DESTINATION_AS_SENT})",
        at_node(near, "wanted.urn", only_lineage=True),
    )


def _steps(
    tx: Tx, urns: Sequence[str], view: View, selected: str, where: str, places: range | None = None
) -> list[Step]:
    query = _hop_sql(view, selected, where, detailed=False)
    return tx.execute(query, _parameters(view, urns, places), binary=True).fetchall()


def _hop_sql(view: View, selected: str, where: str, *, detailed: bool) -> str:
    readable = "true" if view.patterns is None else "{} LIKE ANY (%(patterns)s::text[])"
    # Most edges have no via node, and a join would cost them all.
    via_deletion = f"SELECT FROM deletion d WHERE {deletion_of('d', 'e.via', view)}"
    # OFFSET 0 keeps the planner to one index probe for each node, whatever the statistics say.
    return f"""
        SELECT wanted.place * %(stride)s + %(shift)s,
            CASE WHEN {readable.format("e.far")} THEN e.far ELSE '{HIDDEN}' END,
            CASE WHEN e.via IS NULL OR EXISTS ({via_deletion} AND hard) THEN NULL
                WHEN {readable.format("e.via")} THEN e.via
                WHEN starts_with(e.via, 'urn:li:dataJob:') THEN '{HIDDEN}' END,
            far.hard IS NOT NULL, e.via IS NOT NULL AND EXISTS ({via_deletion})
            {f", {COLUMNS}" if detailed else ""}
        FROM {WANTED}
        CROSS JOIN LATERAL (
            SELECT {selected} FROM {"edge" if view.as_of is None else _EDGES_AS_OF} e WHERE {where} OFFSET 0
        ) e
        {f"CROSS JOIN {OWNER}" if detailed else ""}
        LEFT JOIN deletion far ON {deletion_of("far", "e.far", view)}
        WHERE far.hard IS NOT true
    """


def _parameters(view: View, urns: Sequence[str], places: range | None = None) -> dict[str, Any]:
    at = None if view.as_of is None else last_revision_at(view.as_of)
    places = range(len(urns)) if places is None else places
    return {
        "urns": urn_array(urns[places.start : places.stop : places.step]),
        "stride": places.step,
        "shift": places.start - places.step,  # PostgreSQL counts from 1
        "at": at,
        "patterns": like_patterns(view.patterns),
    }
