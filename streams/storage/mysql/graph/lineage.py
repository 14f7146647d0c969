"""The queries for one hop of a lineage walk.

They read edges alone. Deletions and a token's patterns are then looked at once for each node.
"""

from collections.abc import Sequence
from typing import Any

from streams.model.privileges import covers
from streams.model.queries.lineage import Direction, Only, Selection, View
from streams.projections.lineage.walks import HIDDEN, QUERY_PREFIX, Step, is_job
from streams.storage.mysql.graph.groups import FOUND, first_in, found, groups_at, listed_in
from streams.storage.mysql.graph.terms import TERMS, deleted_among, in_parts, index_at, is_at
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.ports.graph import DetailedStep
from streams.storage.sql.graph.lineage import HELD_THEN, NEAR_END, SqlLineage, parameters_of, readable
from streams.storage.sql.graph.rows import (
    AS_SENT,
    BY_FLOW,
    COLUMNS,
    DOWNSTREAM,
    OTHER_END,
    UPSTREAM,
    WANTED,
    node_of,
    read_relationship,
)
from streams.storage.sql.transaction import Row

_IS_UNORDERED = f"e.destination_parent is not null or instr(e.via, '{QUERY_PREFIX}') <> 1"
_ENTITIES = TERMS.entity_of("e.source"), TERMS.entity_of("e.destination")
_ENTITY_AT = {UPSTREAM: BY_FLOW.format(*_ENTITIES), DOWNSTREAM: BY_FLOW.format(*reversed(_ENTITIES))}


class MysqlLineage(SqlLineage):
    tx: MysqlTx
    terms = TERMS

    def hop(
        self, urns: Sequence[str], direction: Direction, view: View, selection: Selection | None = None
    ) -> list[Step]:
        return self._steps(self._edges(urns, NEAR_END[direction], view, selection, detailed=False), view)

    def detailed_hop(
        self, urns: Sequence[str], direction: Direction, view: View, selection: Selection | None = None
    ) -> list[DetailedStep]:
        rows = self._steps(self._edges(urns, NEAR_END[direction], view, selection, detailed=True), view)
        return [DetailedStep(row[:5], read_relationship(row[5:])) for row in rows]

    def hard_deleted(self, urns: Sequence[str], view: View) -> set[int]:
        deleted = deleted_among(self.tx, nodes := TERMS.urns(urns), view)
        return {place for place, node in enumerate(nodes) if deleted.get(node)}

    def _follow(
        self, urns: Sequence[str], view: View, selected: str, probe: str, distinct: str = ""
    ) -> list[Step]:
        rows = list[Row]()
        for table, held in _tables(view).items():
            edges = f"{table} e {probe} and {held}"
            rows += self._read(urns, selected, edges, parameters_of(view), distinct)
        return self._steps(list(set(rows)) if distinct else rows, view)

    def _edges(
        self, urns: Sequence[str], near: str, view: View, selection: Selection | None, *, detailed: bool
    ) -> list[Row]:
        """Reads each lineage edge's index in `urns`, far end and via node, and perhaps its `COLUMNS`."""
        selected, owner = f"{AS_SENT[OTHER_END[near]]}, e.via", ""
        if detailed:
            selected, owner = f"{selected}, {COLUMNS}", TERMS.WITH_OWNER
        tables, rows = _tables(view), list[Row]()
        where, parameters = _selected(near, view, selection)
        if selection is not None:
            groups = groups_at(self.tx, list(enumerate(TERMS.urns(urns))), (near, True))
            held = tables.pop("edge")
            if isinstance(selection, Only):
                chosen = listed_in(self.tx, groups, held, parameters, parameters["only"])
            else:
                after, count = parameters["after"], selection.count
                chosen = first_in(self.tx, groups, f"{held} and {where}", parameters, count, lambda _: after)
            if chosen:
                rows = self.tx.fetch(f"select found.place, {selected} from {FOUND} {owner}", found(chosen))
        for table, held in tables.items():
            edges = f"{table} e {index_at(near)} {owner} where {is_at(near, 'wanted.urn', True)}"
            rows += self._read(urns, selected, f"{edges} and {held} and {where}", parameters)
        return rows

    def _read(
        self, urns: Sequence[str], selected: str, edges: str, parameters: dict[str, Any], distinct: str = ""
    ) -> list[Row]:
        """Reads the edges at each `wanted.urn`, each after that node's index in `urns`."""
        query = f"select {distinct} wanted.place + %(shift)s, {selected} from {WANTED} straight_join {edges}"
        rows = list[Row]()
        for start, some in in_parts(TERMS.urns(urns)):
            rows += self.tx.fetch(query, parameters | {"urns": some, "shift": start - 1})
        return rows

    def _steps(self, rows: Sequence[Row], view: View) -> list[Any]:
        """Makes steps of the first three columns, and keeps the others."""
        vias = {row[2] for row in rows} - {None}
        nodes = {row[1] for row in rows} | vias
        deleted = deleted_among(self.tx, nodes, view)
        hidden = set() if view.patterns is None else {it for it in nodes if not covers(view.patterns, it)}
        shown_via = {
            via: HIDDEN if via in hidden else via
            for via in vias
            if not deleted.get(via) and (via not in hidden or is_job(via))
        }.get
        steps = [
            (place, HIDDEN if far in hidden else far, shown_via(via), far in deleted, via in deleted, *rest)
            for place, far, via, *rest in rows
            if not deleted.get(far)
        ]
        # The first step to a node gives its path, so the order of the steps must not depend on the plan.
        return sorted(steps, key=lambda step: (step[0], step[1], step[2] is None, step[2]))


def _tables(view: View) -> dict[str, str]:
    """The tables of edges that a view reads, and which of each one's rows it holds."""
    return {"edge": "true"} if view.as_of is None else {"edge": "e.since <= %(at)s", "past_edge": HELD_THEN}


def _selected(near: str, view: View, selection: Selection | None) -> tuple[str, dict[str, Any]]:
    """The condition for the edges that lead to the neighbours which may be selected, and the parameters."""
    far, parameters = OTHER_END[near], parameters_of(view)
    if selection is None:
        return "true", parameters
    if isinstance(selection, Only):
        return f"coalesce({far}) = any(%(only)s)", parameters | {"only": TERMS.urns(selection.urns)}
    # What gives no step, or a hidden one, must not use up the count.
    where = f"""({_IS_UNORDERED} or {far} > %(after)s and {readable(view, AS_SENT[far])}
        and not {TERMS.is_deleted(_ENTITY_AT[far], view, only_hard=True)})"""
    return where, parameters | {"after": node_of(selection.after)}
