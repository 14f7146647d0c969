"""Reads what the mirror holds. A statement returns one list, which the driver decodes faster than rows."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from streams.model.urns.urn import COLUMN_PREFIX
from streams.neo4j.cypher import Run, by_label, packed, quoted, unwind
from streams.projections.neo4j.assertions import Assertions
from streams.projections.neo4j.changes import Held, HiddenEdge, Reach
from streams.projections.neo4j.layout import TWIN_PREFIX, Key, sortable_key

_URNS = unwind("urn")
# `place` is a key as `sortable_key` gives it.
_IN_RANGE = "WHERE place >= $start AND ($end IS NULL OR place < $end) WITH * ORDER BY place LIMIT $limit"
# Our relationships for the edges whose source is `n`. A team's own have neither property.
_EDGES_OUT = f"""
    WITH DISTINCT n WITH n, coalesce(n.streamsOrder, n.urn) AS source
    WHERE source >= $start[0] AND ($end IS NULL OR source <= $end[0])
    MATCH (n)-[r]-(other)
    WHERE startNode(r) = n AND (r.streamsAssertedBy IS NOT NULL OR r.streamsReversed = false)
        OR endNode(r) = n AND r.streamsReversed = true
    WITH *, substring(type(r), CASE WHEN r.streamsReversed IS NULL THEN 0 ELSE {len(TWIN_PREFIX)} END) AS name
    WITH *, [source, name, coalesce(other.streamsOrder, other.urn)] AS place {_IN_RANGE}
    RETURN collect([[n.urn, name, other.urn], elementId(r), coalesce(r.streamsAssertedBy, properties(r))])
"""
_HIDDEN = f"""
    {_URNS} MATCH (n:StreamsHiddenEdge {{owner: urn}})
    WITH n, n.place AS place {_IN_RANGE} RETURN collect([n.edge, elementId(n), n.owner, n.erased])
"""
_REACHES = f"""
    {_URNS} MATCH (n:StreamsReach {{owner: urn}}) RETURN collect([elementId(n), n.owner, n.entity])
"""


def held_for(run: Run, owners: Sequence[str], asserted: Assertions, limit: int) -> Held:
    """Reads the range of `asserted`, or its first part if Neo4j has more than about `limit` edges in it."""
    held = Held(asserted.end)

    def in_range(statement: str, urns: Sequence[str]) -> Any:
        start, end = sortable_key(asserted.start), held.end and sortable_key(held.end)
        rows = run(statement, rows=packed(urns), start=start, end=end, limit=2 * limit + 1)
        if len(rows) > 2 * limit:  # the last key may have more rows
            source, name, destination = asserted.start
            last: Key = max(tuple(it[0]) for it in rows)
            held.end = max(last, (source, name, destination + "\0"))
        return rows

    for label, urns in by_label(owners).items():
        held.states |= dict(
            run(f"{_nodes(label)} RETURN collect([n.urn, n.streamsState])", rows=packed(urns))
        )
    # An entity gets its node in its first step, so one that is still to get it has no edges or notes.
    known = [it for it in owners if it in held.states or not asserted.states.get(it)]
    held.reaches = {note_id: Reach(*note) for note_id, *note in run(_REACHES, rows=packed(known))}
    reached = {*known, *(it.entity for it in held.reaches.values())}
    sources = {key[0] for key in asserted.edges}.difference(owners)
    for nodes, urns in _with_columns(reached | {asserted.entity_at[it] for it in sources}):
        for key, relationship_id, value in in_range(nodes + _EDGES_OUT, urns):
            edge = held.edges[tuple(key)]
            (edge.asserters if isinstance(value, list) else edge.twins)[relationship_id] = value
    for key, note_id, owner, erased in in_range(_HIDDEN, known):
        held.hidden[note_id] = HiddenEdge(owner, erased, tuple(key))
    return held


def asserters_at(run: Run, entities: Collection[str], limit: int) -> set[str]:
    """Finds some of the entities that assert a relationship at these, or at their columns."""
    asserters = """
        MATCH (n)-[r]-() WHERE r.streamsAssertedBy IS NOT NULL WITH r LIMIT $limit
        UNWIND r.streamsAssertedBy AS owner RETURN collect(DISTINCT owner)
    """
    found = (
        run(f"{nodes} WITH n {asserters}", rows=packed(urns), limit=limit)
        for nodes, urns in _with_columns(entities)
    )
    return {urn for each in found for urn in each}


def hidden_by(run: Run, entities: Sequence[str], limit: int) -> set[str]:
    """Finds some of the entities whose edges were left out because one of these was hard-deleted."""
    statement = f"""
        {_URNS} MATCH (n:StreamsHiddenEdge {{erased: urn}}) WITH n LIMIT $limit
        RETURN collect(DISTINCT n.owner)
    """
    return set(run(statement, rows=packed(entities), limit=limit))


def entities_after(run: Run, label: str, after: str, limit: int) -> list[str]:
    """Lists the next URNs that the mirror has as existing entities of a type."""
    statement = f"""
        MATCH (n:{quoted(label)}) WHERE n.urn > $after AND n.streamsState IS NOT NULL
        WITH n.urn AS urn ORDER BY urn LIMIT $limit RETURN collect(urn)
    """
    return sorted(run(statement, after=after, limit=limit))


def _nodes(label: str) -> str:
    return f"{_URNS} MATCH (n:{label} {{urn: urn}})"


def _with_columns(entities: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields the clauses that match the entities and their columns as `n`, each with its URNs."""
    for label, urns in by_label(entities).items():
        yield _nodes(label), urns
    if entities:
        columns = f"MATCH (n:schemaField) WHERE n.urn STARTS WITH '{COLUMN_PREFIX}' + urn + ','"
        yield f"{_URNS} {columns}", list(entities)
