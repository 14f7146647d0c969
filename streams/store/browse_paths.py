"""The queue of entities whose derived browse path, or whose descendants' paths, may be out of date."""

from collections.abc import Sequence

from streams.db.bulk import array_of, prefer_indexes
from streams.db.database import Tx

# Of an entity aliased `e`.
_HAS_DERIVED_PATH = """
    (select is_default from aspect where entity_id = e.id and name = 'browsePathsV2')
"""
_MATTERS = f"(e.type = 'container' or {_HAS_DERIVED_PATH})"

_TAKE = rf"""
    with taken as (
        delete from outdated_path where id = any(array(
            select id from outdated_path order by cause, id limit %(limit)s for update skip locked
        )) returning cause, entity_id, via, last_child
    ), children as (
        select cause, taken.entity_id as parent, via, child.entity_id as child
        from taken join entity e on e.id = taken.entity_id, lateral (
            select entity_id from aspect
            where name = 'container' and entity_id > last_child
              and hashtextextended(replace(value, '\u0000', '\u0001')::jsonb ->> 'container', 0)
                = hashtextextended(replace(e.urn, '\u0000', '\u0001'), 0)
            order by entity_id limit %(limit)s
        ) child
        where e.type = 'container' and cardinality(via) < %(depth)s
    ), queued as (
        insert into outdated_path (cause, entity_id, via, last_child)
        select cause, child, via || parent, 0 from children join entity e on e.id = child
        where child <> all(via || parent) and {_MATTERS}
        union all
        select cause, parent, via, max(child) from children
        group by cause, parent, via having count(*) = %(limit)s
    )
    select urn, last_child = 0 and {_HAS_DERIVED_PATH} from taken join entity e on e.id = entity_id
"""


def enqueue(tx: Tx, entity_ids: Sequence[int]) -> None:
    """Call it once the transaction's aspects are saved."""
    if entity_ids:
        query = f"select id from entity e where id = any(%s::bigint[]) and {_MATTERS}"
        tx.execute(f"insert into outdated_path (entity_id) {query}", [array_of(entity_ids)])


def take(tx: Tx, limit: int, depth: int) -> list[str] | None:
    """Removes the oldest entries, and queues the next page of each container's children.

    Returns those of the entities that have a derived path, or None if there was nothing to take.
    """
    prefer_indexes(tx)
    rows = tx.execute(_TAKE, {"limit": limit, "depth": depth}).fetchall()
    return sorted({urn for urn, is_derived in rows if is_derived}) if rows else None


def causes(tx: Tx) -> range:
    """From the first to the last of the changes that are still being followed."""
    [(first, last)] = tx.execute("select min(cause), max(cause) from outdated_path")
    return range(first, last + 1) if first else range(0)
