"""One hop of a lineage walk. Hard-deleted nodes are left out, and a column shares its parent's state."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streams.db.database import Tx
from streams.graph.sql import (
    ASSERTER,
    COLUMNS,
    DOWNSTREAM,
    UPSTREAM,
    WANTED,
    at_node,
    deletion_of,
    read_relationship,
    urn_array,
)
from streams.model.access import like_patterns
from streams.model.graph import Relationship
from streams.model.lineage import Direction, View
from streams.model.text import printable
from streams.model.times import last_revision_at
from streams.projections.walks import Step

_EDGES_AS_OF = """(
    SELECT *, NULL::bigint AS until FROM edge WHERE since <= %(at)s
    UNION ALL SELECT * FROM past_edge WHERE since <= %(at)s AND until > %(at)s
)"""


class DetailedStep(NamedTuple):
    step: Step
    relationship: Relationship


def hop(
    tx: Tx, urns: Sequence[str], direction: Direction, view: View, places: range | None = None
) -> list[Step]:
    """Every lineage edge out of the frontier, or out of those places in it, in one query."""
    query = _hop_sql(direction, view, detailed=False)
    return tx.execute(query, _parameters(view, urns, places), binary=True).fetchall()


def detailed_hop(tx: Tx, urns: Sequence[str], direction: Direction, view: View) -> list[DetailedStep]:
    rows = tx.execute(_hop_sql(direction, view, detailed=True), _parameters(view, urns))
    return [DetailedStep(row[:5], read_relationship(row[5:])) for row in rows.fetchall()]


def hard_deleted(tx: Tx, urns: Sequence[str], view: View) -> set[int]:
    """Their places in the list."""
    rows = tx.execute(
        f"SELECT place - 1 FROM {WANTED}, deletion d WHERE {deletion_of('d', 'wanted.urn', view)} AND hard",
        _parameters(view, urns),
    )
    return {place for (place,) in rows}


def is_mentioned(tx: Tx, urn: str) -> bool:
    """Whether any edge has, or ever had, the URN at one end."""
    probes = " OR ".join(
        f"EXISTS (SELECT FROM {table} e WHERE {at_node(end, '%(urn)s::text')})"
        for table in ("edge", "past_edge")
        for end in (UPSTREAM, DOWNSTREAM)
    )
    return bool(tx.execute(f"SELECT WHERE {probes}", {"urn": printable(urn)}).rowcount)


def _hop_sql(direction: Direction, view: View, *, detailed: bool) -> str:
    near, far = (UPSTREAM, DOWNSTREAM) if direction is Direction.DOWNSTREAM else (DOWNSTREAM, UPSTREAM)
    readable = "true" if view.patterns is None else "{} LIKE ANY (%(patterns)s::text[])"
    # Most edges have no via node, and a join would cost them all.
    via_deletion = f"SELECT FROM deletion d WHERE {deletion_of('d', 'e.via', view)}"
    # OFFSET 0 keeps the planner to one index probe for each node, whatever the statistics say.
    return f"""
        SELECT wanted.place * %(stride)s + %(shift)s, e.far,
            CASE WHEN e.via IS NULL OR EXISTS ({via_deletion} AND hard) THEN NULL
                WHEN {readable.format("e.via")} THEN e.via END,
            far.hard IS NOT NULL, e.via IS NOT NULL AND EXISTS ({via_deletion})
            {f", {COLUMNS}" if detailed else ""}
        FROM {WANTED}
        CROSS JOIN LATERAL (
            SELECT {far} AS far, {"e.*" if detailed else "e.via"}
            FROM {"edge" if view.as_of is None else _EDGES_AS_OF} e
            WHERE {at_node(near, "wanted.urn", only_lineage=True)} OFFSET 0
        ) e
        {f"CROSS JOIN {ASSERTER}" if detailed else ""}
        LEFT JOIN deletion far ON {deletion_of("far", "e.far", view)}
        WHERE far.hard IS NOT true AND {readable.format("e.far")}
    """


def _parameters(view: View, urns: Sequence[str], places: range | None = None) -> dict[str, Any]:
    at = None if view.as_of is None else last_revision_at(view.as_of)
    places = range(len(urns)) if places is None else places
    return {
        "urns": urn_array(urns[places.start : places.stop : places.step]),
        "stride": places.step,
        "shift": places.start - places.step,  # PostgreSQL counts from 1
        "at": at,
        "patterns": like_patterns(view.patterns or ()),
    }
