"""Writes one step's changes. They are exact only in the transaction that read the mirror under its lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from streams.model.urns.urn import entity_type_of
from streams.neo4j.cypher import Run, by_label, packed, quoted, unwind
from streams.projections.neo4j.changes import Changes, NewEdge
from streams.projections.neo4j.layout import TWIN_PREFIX, node_properties, sortable_key

_DELETE_RELATIONSHIPS = "UNWIND $ids AS id MATCH ()-[r]->() WHERE elementId(r) = id DELETE r"
_DELETE_NOTES = "UNWIND $ids AS id MATCH (n) WHERE elementId(n) = id DELETE n"
_NOTE_HIDDEN = """
    UNWIND $rows AS row
    CREATE (:StreamsHiddenEdge {owner: row[0], erased: row[1], edge: row[2], place: row[3]})
"""
_NOTE_REACHES = "UNWIND $rows AS row CREATE (:StreamsReach {owner: row[0], entity: row[1]})"
# A node stays if we did not create it, or if anyone has added anything to it.
_IS_UNUSED = """
    n.streamsCreated AND n.streamsState IS NULL AND size(labels(n)) = 1 AND NOT EXISTS { (n)--() }
    AND all(name IN keys(n) WHERE name = 'urn' OR name STARTS WITH 'streams')
"""


def nodes_needed(changes: Changes) -> set[str]:
    ends = {urn for it in changes.new_edges for urn in (it.key[0], it.key[2])}
    return ends | {urn for urn, state in changes.states.items() if state}


def write(run: Run, changes: Changes) -> None:
    ids = _merge_nodes(run, nodes_needed(changes), changes.states)
    if changes.old_relationships:
        run(_DELETE_RELATIONSHIPS, ids=changes.old_relationships)
    _create_edges(run, changes.new_edges, ids)
    if changes.old_notes:
        run(_DELETE_NOTES, ids=changes.old_notes)
    if changes.new_hidden:
        run(_NOTE_HIDDEN, rows=[[*it, sortable_key(it.key)] for it in changes.new_hidden])
    if changes.new_reaches:
        run(_NOTE_REACHES, rows=list(map(list, changes.new_reaches)))
    for label, urns in by_label(urn for urn, state in changes.states.items() if not state).items():
        run(f"UNWIND $urns AS urn MATCH (n:{label} {{urn: urn}}) REMOVE n.streamsState", urns=urns)
    for label, urns in by_label(changes.loosened).items():
        run(f"UNWIND $urns AS urn MATCH (n:{label} {{urn: urn}}) WHERE {_IS_UNUSED} DELETE n", urns=urns)


def _merge_nodes(run: Run, urns: Collection[str], states: Mapping[str, str | None]) -> dict[str, str]:
    """Finds or creates the nodes, and returns their ids by URN."""
    by_shape = defaultdict[tuple[str, ...], list[str]](list)
    for urn in urns:
        properties = node_properties(urn, states.get(urn))
        by_shape[entity_type_of(urn), *properties] += urn, *properties.values()
    ids: dict[str, str] = {}
    for (label, *names), cells in by_shape.items():
        statement = f"""
            {unwind("urn", *names)}
            MERGE (n:{quoted(label)} {{urn: urn}}) ON CREATE SET n.streamsCreated = true
            SET n += {{{", ".join(f"{it}: {it}" for it in names)}}}
            WITH n ORDER BY place RETURN collect(elementId(n))
        """
        ids.update(zip(cells[:: len(names) + 1], run(statement, rows=packed(cells)), strict=True))
    return ids


def _create_edges(run: Run, edges: Sequence[NewEdge], ids: Mapping[str, str]) -> None:
    by_name = defaultdict(list)
    for edge in edges:
        by_name[edge.key[1]].append(edge)
    for name, named in by_name.items():
        statement = f"""
            {unwind("sourceId", "destinationId", "assertersAt", "twinAt")}
            MATCH (source) WHERE elementId(source) = sourceId
            MATCH (destination) WHERE elementId(destination) = destinationId
            WITH source, destination,
                $shared.values[toInteger(assertersAt)] AS asserters, $shared.values[toInteger(twinAt)] AS twin
            WITH *, CASE WHEN twin.streamsReversed THEN destination ELSE source END AS start,
                CASE WHEN twin.streamsReversed THEN source ELSE destination END AS finish
            FOREACH (_ IN CASE WHEN asserters IS NULL THEN [] ELSE [1] END |
                CREATE (source)-[:{quoted(name)} {{streamsAssertedBy: asserters}}]->(destination))
            FOREACH (_ IN CASE WHEN twin IS NULL THEN [] ELSE [1] END |
                CREATE (start)-[r:{quoted(TWIN_PREFIX + name)}]->(finish)
                SET r = twin, r.startUrn = start.urn, r.endUrn = finish.urn)
        """
        shared, cells = _Shared(), list[str]()
        for (source, _, destination), asserters, twin in named:
            asserters_at = shared.place_of(asserters, asserters and tuple(asserters))
            twin_at = shared.place_of(twin, twin and tuple(twin.items()))
            cells += ids[source], ids[destination], asserters_at, twin_at
        run(statement, rows=packed(cells), shared={"values": shared.values})


class _Shared:
    """Lists each value once for all the edges that have it, as those of one aspect mostly do."""

    def __init__(self) -> None:
        self.values: list[object] = []
        self._places: dict[object, str] = {}

    def place_of(self, value: object, key: object) -> str:
        if (place := self._places.get(key)) is None:
            place = self._places[key] = str(len(self.values))
            self.values.append(value)
        return place
