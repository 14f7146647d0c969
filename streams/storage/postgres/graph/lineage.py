"""The queries for one hop of a lineage walk."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from operator import itemgetter
from typing import Any

from psycopg import sql

from streams.errors import Unavailable
from streams.model.queries.lineage import Direction, First, Only, Selection, View
from streams.projections.lineage.walks import HIDDEN, Step
from streams.storage.ports.graph import DetailedStep
from streams.storage.postgres.database import PostgresDatabase
from streams.storage.postgres.graph.ordered import IS_UNORDERED, first_at_node, first_of, sort_key
from streams.storage.postgres.graph.sql import STORED, TERMS, found_by_owner, plan_for_probes, urn_array
from streams.storage.postgres.transaction import PostgresTx
from streams.storage.sql.graph.lineage import HELD_THEN, NEAR_END, SqlLineage, parameters_of, readable
from streams.storage.sql.graph.rows import AS_SENT, COLUMNS, OTHER_END, WANTED, node_of, read_relationship
from streams.storage.sql.graph.terms import deletion_of
from streams.storage.sql.transaction import look_up_named

_WIDE_FRONTIER = 2_000
_EDGES_AS_OF = f"""(
    SELECT {STORED} FROM edge WHERE since <= %(at)s
    UNION ALL SELECT {STORED} FROM past_edge e WHERE {HELD_THEN}
)"""
_GROUP = "group_key(e.aspect, e.name, e.flow, e.source, e.destination, e.via, e.details, e.created_on)"


class PostgresLineage(SqlLineage):
    tx: PostgresTx
    terms = TERMS

    def __init__(self, database: PostgresDatabase, tx: PostgresTx) -> None:
        super().__init__(tx)
        self._database = database

    def hop(
        self, urns: Sequence[str], direction: Direction, view: View, selection: Selection | None = None
    ) -> list[Step]:
        far, edges = _lineage_towards(direction, view, selection)
        steps = partial(
            _steps, urns=urns, view=view, selected=f"{far} AS far, e.via", edges=edges, selection=selection
        )
        # A pooler would queue the second connection, perhaps behind other walks that each hold one.
        if len(urns) < _WIDE_FRONTIER or self.tx.is_pooled:
            return steps(self.tx)
        # One query keeps one of the database's cores busy, so a wide frontier is shared between two.
        with ExitStack() as opened:
            try:
                second = opened.enter_context(self._database.transaction(wait=0, snapshot=True))
            except Unavailable:
                return steps(self.tx)
            moment = self.scalar("select pg_export_snapshot()")
            second.execute(sql.SQL("set transaction snapshot {}").format(moment), prepare=False)
            plan_for_probes(second)
            # Every other node, because those with many edges lie together.
            aside = opened.enter_context(ThreadPoolExecutor(1))
            odd = aside.submit(steps, second, places=range(1, len(urns), 2))
            return sorted(steps(self.tx, places=range(0, len(urns), 2)) + odd.result(), key=itemgetter(0))

    def detailed_hop(
        self, urns: Sequence[str], direction: Direction, view: View, selection: Selection | None = None
    ) -> list[DetailedStep]:
        far, edges = _lineage_towards(direction, view, selection)
        rows = _steps(self.tx, urns, view, f"{far} AS far, e.*", edges, selection, detailed=True)
        return [DetailedStep(row[:5], read_relationship(row[5:])) for row in rows]

    def hard_deleted(self, urns: Sequence[str], view: View) -> set[int]:
        deleted = deletion_of("d", "entity_of(wanted.urn)", view)
        query = f"SELECT place - 1 FROM {WANTED}, deletion d WHERE {deleted} AND hard"
        return {place for (place,) in self.tx.execute(query, _parameters(view, urns))}

    def _probes_at(self, urn: str) -> list[str]:
        return [*super()._probes_at(urn), f"WHERE {found_by_owner(urn)}"]

    def _follow(
        self, urns: Sequence[str], view: View, selected: str, probe: str, distinct: str = ""
    ) -> list[Step]:
        return _steps(self.tx, urns, view, f"{distinct} {selected}", _edges(view, probe))


def _edges(view: View, probe: str) -> str:
    """What follows FROM, for the edges `e` that the view holds and that a probe finds."""
    return f"{'edge' if view.as_of is None else _EDGES_AS_OF} e {probe}"


def _lineage_towards(direction: Direction, view: View, selection: Selection | None) -> tuple[str, str]:
    """The far end of an edge as it was sent, and the edges at the wanted node."""
    near = NEAR_END[direction]
    far = AS_SENT[OTHER_END[near]]
    if selection is None:
        return far, _edges(view, TERMS.at_node(near, "wanted.urn", is_lineage=True))
    return far, f"({_selected(near, far, view, selection)}) e"


def _selected(near: str, far_as_sent: str, view: View, selection: Selection) -> str:
    """Selects the lineage edges at the wanted node that lead to the selected neighbours."""
    far = OTHER_END[near]
    if isinstance(selection, Only):
        count, where = None, f"{far} = ANY (%(only)s::text[])"
        keys = f"= ANY (ARRAY(SELECT {sort_key('one', 'g')} FROM unnest(%(only)s::text[]) one))"
    else:
        count, keys = "%(count)s", f">= {sort_key('%(after)s::text', 'g')}"
        # What gives no step, or a hidden one, must not use up the count.
        where = f"""({IS_UNORDERED} OR {far} COLLATE "C" > %(after)s AND {readable(view, far_as_sent)}
            AND NOT {TERMS.is_deleted(f"entity_of({far})", view, only_hard=True)})"""
    began = "true" if view.as_of is None else "e.since <= %(at)s"
    still_open = first_at_node(near, only_lineage=True, where=f"{began} AND {where}", keys=keys, count=count)
    if view.as_of is None:
        return still_open
    past = f"past_edge e {TERMS.at_node(near, 'wanted.urn', is_lineage=True)} AND {HELD_THEN} AND {where}"
    ended = first_of(past, f"PARTITION BY {_GROUP} ORDER BY {sort_key(far)}", count)
    return f"SELECT {STORED} FROM ({still_open}) e UNION ALL SELECT {STORED} FROM ({ended}) e"


def _steps(
    tx: PostgresTx,
    urns: Sequence[str],
    view: View,
    selected: str,
    edges: str,
    selection: Selection | None = None,
    places: range | None = None,
    detailed: bool = False,
) -> list[Any]:
    query = _hop_sql(view, selected, edges, detailed=detailed, is_small=selection is not None)
    parameters = _parameters(view, urns, selection, places)
    if selection is not None:
        return look_up_named(tx, query, parameters)
    return tx.execute(query, parameters, binary=True).fetchall()


def _hop_sql(view: View, selected: str, edges: str, *, detailed: bool, is_small: bool) -> str:
    far_deleted = deletion_of("far", "entity_of(e.far)", view)
    # A large hop may be joined to all deletions at once.
    probe = f"LATERAL (SELECT * FROM deletion far WHERE {far_deleted} OFFSET 0) far ON true"
    # Most edges have no via node, and a join would cost them all.
    via_deletion = f"SELECT FROM deletion d WHERE {deletion_of('d', 'entity_of(e.via)', view)}"
    # OFFSET 0 keeps the planner to one index probe for each node, whatever the statistics say.
    # Probes in the index's order miss the CPU's cache far less.
    # The first step to a node gives its path, so the order of the steps must not depend on the plan.
    return f"""
        SELECT wanted.place * %(stride)s + %(shift)s,
            CASE WHEN {readable(view, "e.far")} THEN e.far ELSE '{HIDDEN}' END COLLATE "C",
            CASE WHEN e.via IS NULL OR EXISTS ({via_deletion} AND hard) THEN NULL
                WHEN {readable(view, "e.via")} THEN e.via
                WHEN starts_with(e.via, 'urn:li:dataJob:') THEN '{HIDDEN}' END,
            far.hard IS NOT NULL, e.via IS NOT NULL AND EXISTS ({via_deletion})
            {f", {COLUMNS}" if detailed else ""}
        FROM (SELECT * FROM {WANTED} ORDER BY node_key(urn, true) OFFSET 0) wanted
        CROSS JOIN LATERAL (SELECT {selected} FROM {edges} OFFSET 0) e
        {TERMS.WITH_OWNER if detailed else ""}
        LEFT JOIN {probe if is_small else f"deletion far ON {far_deleted}"}
        WHERE far.hard IS NOT true ORDER BY 1, 2, 3
    """


def _parameters(
    view: View, urns: Sequence[str], selection: Selection | None = None, places: range | None = None
) -> dict[str, Any]:
    places = range(len(urns)) if places is None else places
    selected = parameters_of(view)
    if isinstance(selection, First):
        selected |= {"count": selection.count, "after": node_of(selection.after)}
    elif isinstance(selection, Only):
        selected |= {"only": urn_array(selection.urns)}
    return selected | {
        "urns": urn_array(urns[places.start : places.stop : places.step]),
        "stride": places.step,
        "shift": places.start - places.step,  # PostgreSQL counts from 1
    }
