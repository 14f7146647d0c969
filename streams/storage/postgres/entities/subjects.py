"""Finds the entities that are about an entity, list it or lie under it, by the index `aspect_by_subject`."""

from collections.abc import Iterable, Sequence

from streams.storage.postgres.bulk import array_of, read_rows
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import storable

_ABOUT = """
    from aspect a
    where a.name in ('assertionInfo', 'incidentInfo', 'dataContractProperties', 'dataProductProperties')
        and subjects_of(a.value) @> array[subject_hash({}.urn)]
"""
# For a row of `entity`. With `exists`, the planner would expect an early match, and might scan for it.
IS_SUBJECT = f"(select count(*) > 0 {_ABOUT.format('entity')})"
_ENTITIES_ABOUT = f"""
    select wanted.urn, array(
        select (select urn from entity where id = a.entity_id) {_ABOUT.format("wanted")}
    ) from unnest(%s::text[]) as wanted (urn)
"""
_NAMING = r"""
    select (select urn from entity where id = entity_id) from aspect
    where name = %(aspect)s and subjects_of(value) && array(select subject_hash(unnest(%(urns)s::text[])))
        and exists (
            select from jsonb_path_query(replace(value, '\u0000', '\u0001')::jsonb, %(path)s::jsonpath) named
            where named #>> '{}' = any(%(urns)s::text[])
        )
"""


def entities_about(tx: Tx, urns: Iterable[str]) -> dict[str, list[str]]:
    wanted = storable(urns)
    return {
        urn: sorted(found) for urn, found in read_rows(tx, _ENTITIES_ABOUT, [array_of(wanted)], len(wanted))
    }


def naming(tx: Tx, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
    json_path = "$" + "".join(f'."{name}"' for name in path) + "[*]"  # which takes a single value too
    rows = tx.execute(_NAMING, {"aspect": aspect, "path": json_path, "urns": storable(urns)})
    return sorted(urn for (urn,) in rows)
