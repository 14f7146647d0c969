"""What has happened lately to many entities. Every query keeps to indexes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from streams.model.pipeline.records import StoredAspect
from streams.projections.diagnosis.evidence import Deletion, HeldEdge, Reading, Run
from streams.projections.lineage.walks import HIDDEN
from streams.storage.ports.recent import Recent
from streams.storage.sql.entities.rows import SELECTED, rows_of, stored_aspect
from streams.storage.sql.graph.rows import DOWNSTREAM, UPSTREAM, WANTED
from streams.storage.sql.graph.terms import GraphRepository
from streams.storage.sql.patterns import like_patterns
from streams.storage.sql.transaction import look_up_named


def _held(probe: str) -> str:
    """Selects the edges that a probe finds and that have held since a revision."""
    selected = f"{DOWNSTREAM} AS below, {UPSTREAM} AS above, e.since, e.asserter_id, e.aspect"
    return f"""
        SELECT {selected}, CAST(NULL AS bigint) AS until FROM edge e {probe}
        UNION ALL SELECT {selected}, e.until FROM past_edge e {probe} AND e.until + 0 >= %(since)s::int8
        OFFSET 0
    """


_IS_NEWS = "e.since >= %(since)s::int8 OR e.until IS NOT NULL"
_INTERVAL = f"""e.since, e.until,
    CASE WHEN {_IS_NEWS} THEN (SELECT urn FROM asserter WHERE id = e.asserter_id) END,
    CASE WHEN {_IS_NEWS} THEN e.aspect END
"""
_EDGES_INTO = f"""
    SELECT wanted.urn COLLATE "C", CASE WHEN %(likes)s::text[] IS NULL OR e.above LIKE ANY (%(likes)s::text[])
        THEN e.above ELSE '{HIDDEN}' END COLLATE "C", {_INTERVAL}
    FROM {WANTED}, LATERAL ({{edges}}) e
    WHERE NOT EXISTS (
        SELECT 1 FROM {{deletions}} WHERE d.urn = e.above AND d.until IS NULL AND d.since < %(since)s::int8
            AND (d.hard OR strpos(d.urn, 'urn:li:dataJob:') = 1) OFFSET 0
    ) ORDER BY wanted.place, 2, 3, e.until IS NULL, 4, 5, 6
"""
_OWNERS = "SELECT id FROM asserter WHERE urn = ANY (%(urns)s::text[]) OFFSET 0"
# One scan of an index for all the keys is quicker than a probe for each.
_DELETIONS = """
    SELECT urn, hard, since, until FROM deletion
    WHERE urn = ANY (%(urns)s::text[]) AND coalesce(until >= %(since)s, true)
"""
_IDS = "SELECT id, urn FROM entity WHERE urn = ANY (%(urns)s::text[]) AND present"
_WAS_REPLACED = "(version > 1 OR rolled_back_by IS NOT NULL)"
_VALUES = f"""
    SELECT entity_id, name, CASE WHEN name = ANY (%(valued)s) THEN value END FROM aspect
    WHERE entity_id = ANY (%(ids)s::int8[]) AND name = ANY (%(names)s)
        AND (name = ANY (%(valued)s) OR revision >= %(since)s AND {_WAS_REPLACED})
"""
_OF_SLOT = "entity_id = e.id AND name = wanted.name"
_VERSIONS = f"""
    SELECT wanted.urn, wanted.name,
        {SELECTED.replace("a.value", "CASE WHEN a.name = ANY (%(valued)s) THEN a.value ELSE '' END")}
    FROM unnest(%(urns)s::text[], %(names)s::text[]) wanted (urn, name),
    LATERAL (SELECT id FROM entity WHERE urn = wanted.urn OFFSET 0) e,
    LATERAL (
        SELECT *, lead(revision) OVER (ORDER BY version) AS replaced
        FROM {rows_of(_OF_SLOT)} kept
    ) a WHERE coalesce(a.replaced >= %(since)s, true) AND (a.replaced IS NOT NULL OR {_WAS_REPLACED}
        OR a.name = ANY (%(valued)s)) ORDER BY a.version
"""
# Stored JSON has no spaces, and a quote inside a string is escaped. Parsing a whole profile costs far more.
_READINGS = """
    SELECT wanted.id, p.* FROM unnest(%(ids)s::int8[]) wanted (id), LATERAL (
        SELECT time, revision / 1000, CASE WHEN %(partitions)s OR strpos(value, '"type":"PARTITION"') = 0
            THEN {part}({part}({part}(value, %(key)s, -1), ',', 1), '}}', 1) ELSE '' END
        FROM {points} WHERE entity_id = wanted.id AND name = %(aspect)s
        ORDER BY entity_id DESC, name DESC, time DESC, point_id DESC LIMIT %(each)s
    ) p
"""
_URN = "(SELECT urn FROM entity WHERE id = m.entity_id)"
_RUNS = f"""
    SELECT wanted.place, coalesce(p.time, 0), m.revision / 1000, p.result,
        CASE WHEN p.result = 'FAILURE' THEN {_URN} END
    FROM {WANTED} CROSS JOIN LATERAL (
        SELECT entity_id, revision FROM {{runs}}
            AND (%(likes)s::text[] IS NULL OR coalesce({_URN}) LIKE ANY (%(likes)s::text[]))
        ORDER BY {{last_first}} LIMIT %(each)s
    ) m LEFT JOIN LATERAL (
        SELECT time, CASE WHEN strpos(value, '"type":"SUCCESS"') > 0 THEN 'SUCCESS'
            WHEN strpos(value, '"type":"FAILURE"') > 0 THEN 'FAILURE'
            WHEN strpos(value, '"status":"STARTED"') > 0 AND EXISTS (
                SELECT 1 FROM aspect WHERE entity_id = m.entity_id AND name = 'dataProcessInstanceProperties'
                    AND strpos(value, '"type":"STREAMING"') > 0 OFFSET 0
            ) THEN 'STREAMING' END AS result
        FROM {{points}} WHERE entity_id = m.entity_id AND name = 'dataProcessInstanceRunEvent'
        ORDER BY entity_id DESC, name DESC, time DESC, point_id DESC LIMIT 1
    ) p ON true
"""


class SqlRecent(GraphRepository, Recent):
    # The function that gives the first (1) or the last (-1) part of a text, between delimiters.
    _PART: str
    # The table of points, to be read by its primary key.
    _POINTS: str
    # These follow FROM, and have a row `m` with an `entity_id` and a `revision` for each entity.
    _RUNS_OF_WANTED: str
    _WITH_ACTIVE_INCIDENTS: str
    # The order of the former by revision, as their index has it.
    _LAST_RUN_FIRST: str

    def edges_into(self, urns: Sequence[str], since: int, patterns: Sequence[str] | None) -> list[HeldEdge]:
        parameters = {"urns": self.terms.urns(urns), "since": since, "likes": like_patterns(patterns)}
        edges = _held(self.terms.at_node(DOWNSTREAM, "wanted.urn", is_lineage=True))
        query = _EDGES_INTO.format(edges=edges, deletions=self.terms.DELETIONS)
        return look_up_named(self.tx, query, parameters)

    def column_edges_of(
        self, owners: Sequence[str], since: int, limit: int, only_lineage: bool = False
    ) -> list[HeldEdge]:
        owned = self.terms.of_owner("owner.id", only_lineage=only_lineage)
        edges = _held(f"{owned} AND {self.terms.USES_COLUMNS}")
        query = f"SELECT e.below, e.above, {_INTERVAL} FROM ({_OWNERS}) owner, LATERAL ({edges}) e"
        return self._rows(f"{query} LIMIT %(limit)s", urns=self.terms.urns(owners), since=since, limit=limit)

    def deletions(self, urns: Sequence[str], since: int) -> list[Deletion]:
        return [Deletion(*row) for row in self._rows(_DELETIONS, urns=self.terms.urns(urns), since=since)]

    def ids(self, urns: Sequence[str]) -> dict[int, str]:
        return dict(self._rows(_IDS, urns=self.terms.urns(urns)))

    def aspects(
        self, ids: Collection[int], valued: Sequence[str], watched: Sequence[str], since: int
    ) -> list[tuple[int, str, str | None]]:
        names = [*valued, *watched]
        return self._rows(
            _VALUES, ids=self.tx.array(list(ids)), names=names, valued=list(valued), since=since
        )

    def versions(
        self, slots: Collection[tuple[str, str]], since: int, valued: Collection[str]
    ) -> dict[tuple[str, str], list[StoredAspect]]:
        urns, names = (self.tx.array([slot[part] for slot in slots]) for part in (0, 1))
        found = defaultdict(list)
        for row in self._rows(_VERSIONS, urns=urns, names=names, since=since, valued=list(valued)):
            found[row[:2]].append(stored_aspect(row))
        return dict(found)

    def readings(
        self, urns_by_id: Mapping[int, str], aspect: str, field: str, each: int, partitions: bool
    ) -> dict[str, list[Reading]]:
        ids, key = self.tx.array(sorted(urns_by_id)), f'"{field}":'
        found: dict[str, list[Reading]] = defaultdict(list)
        query = _READINGS.format(part=self._PART, points=self._POINTS)
        rows = self._rows(query, ids=ids, aspect=aspect, key=key, each=each, partitions=partitions)
        for entity_id, time, stored, number in rows:
            found[urns_by_id[entity_id]].append((time, stored, int(number) if number.isdecimal() else None))
        return dict(found)

    def runs(self, urns: Sequence[str], each: int, patterns: Sequence[str] | None) -> dict[str, list[Run]]:
        found = defaultdict(list)
        query = _RUNS.format(runs=self._RUNS_OF_WANTED, last_first=self._LAST_RUN_FIRST, points=self._POINTS)
        for row in self._rows(query, urns=self.terms.urns(urns), each=each, likes=like_patterns(patterns)):
            found[urns[row[0] - 1]].append(row[1:])
        return dict(found)

    def with_active_incidents(self) -> list[str]:
        return [urn for (urn,) in self._rows(f"SELECT {_URN} FROM {self._WITH_ACTIVE_INCIDENTS}")]

    def _rows(self, query: str, **parameters: object) -> list[Any]:
        return self.tx.fetch(query, parameters)
