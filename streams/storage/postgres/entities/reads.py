"""Reading entities and their versions."""

from collections.abc import Collection, Iterable

from streams.model.pipeline.records import Entity, StoredAspect
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import SELECTED, stored_aspect

_NAMED = "(%(names)s::text[] is null or a.name = any(%(names)s))"

# `offset 0` keeps each look-up on its index, whatever the planner believes of a growing table.
_ENTITIES = """
    select e.* from unnest(%b::text[]) as wanted (urn),
    lateral (select id, urn, type, revision, present from entity where urn = wanted.urn offset 0) e
    where e.revision > 0
"""
_ASPECTS = f"""
    select a.entity_id, a.name, {SELECTED} from unnest(%(ids)b::bigint[]) as wanted (id),
    lateral (select * from aspect a where entity_id = wanted.id and {_NAMED} offset 0) a
"""
# Steps from one aspect's name to the one before, so that a long series is not read through.
_LATEST_POINTS = f"""
    with recursive a as (
        select p.* from unnest(%(ids)b::bigint[]) as wanted (id), lateral (
            select * from timeseries_point where entity_id = wanted.id
            order by name desc, time desc, point_id desc limit 1) p
        union all
        select p.* from a, lateral (
            select * from timeseries_point where entity_id = a.entity_id and name < a.name
            order by name desc, time desc, point_id desc limit 1) p
    )
    select a.entity_id, a.name, {SELECTED} from a where {_NAMED}
"""


def read_entities(
    tx: Tx, urns: Iterable[str], aspects: Collection[str] | None = None, latest_points: bool = False
) -> dict[str, Entity]:
    """Leaves out URNs that were never written. A hard-deleted entity is there, with no aspects.

    Use a snapshot where the revision must agree with the aspects.
    """
    heads = tx.execute(_ENTITIES, [_storable(urns)], binary=True).fetchall()
    entities = {
        entity_id: Entity(urn, entity_type, revision, {})
        for entity_id, urn, entity_type, revision, _ in heads
    }
    wanted = {
        "ids": [head[0] for head in heads if head[4]],
        "names": None if aspects is None else list(aspects),
    }
    if wanted["ids"]:
        for query in (_ASPECTS, _LATEST_POINTS) if latest_points else (_ASPECTS,):
            for row in tx.execute(query, wanted, binary=True).fetchall():
                entities[row[0]].aspects[row[1]] = stored_aspect(row)
    return {entity.urn: entity for entity in entities.values()}


def present_urns(tx: Tx, urns: Iterable[str]) -> set[str]:
    """Those that exist. A soft-deleted entity does."""
    return {urn for _, urn, _, _, present in tx.execute(_ENTITIES, [_storable(urns)], binary=True) if present}


def scan_urns(
    tx: Tx, after: str, limit: int, entity_type: str | None = None, tombstones: bool = True
) -> list[str]:
    """The next URNs in byte order; begin with `after=""`."""
    prefix = "urn:" if entity_type is None else f"urn:li:{entity_type}:"
    rows = tx.execute(
        """
        select urn from entity where urn > %s and urn >= %s and urn < %s and revision > 0 and (present or %s)
        order by urn limit %s
        """,
        [after or "", prefix, prefix_end(prefix), tombstones, limit],
    )
    return [urn for (urn,) in rows]


def read_versions(tx: Tx, urn: str, aspects: Collection[str] | None = None) -> dict[str, list[StoredAspect]]:
    """Each aspect's kept versions, oldest first, ending with the current one."""
    rows = tx.execute(
        f"""
        select a.name, {SELECTED} from (select * from aspect_version union all select * from aspect) a
        where entity_id = (select id from entity where urn = any(%(urns)s::text[])) and {_NAMED}
        order by a.name, a.version
        """,
        {"urns": _storable([urn]), "names": None if aspects is None else list(aspects)},
        binary=True,
    )
    versions: dict[str, list[StoredAspect]] = {}
    for row in rows:
        versions.setdefault(row[0], []).append(stored_aspect(row))
    return versions


def prefix_end(prefix: str) -> str:
    """The least text that is above everything with this prefix."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)


def _storable(urns: Iterable[str]) -> list[str]:
    # No entity has NUL in its URN, and PostgreSQL would refuse the question.
    return [urn for urn in dict.fromkeys(urns) if "\0" not in urn]
