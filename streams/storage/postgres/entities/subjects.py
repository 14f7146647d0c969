"""Finds the assertions, incidents and contracts about an entity, by the index `aspect_by_subject`."""

from collections.abc import Iterable

from streams.storage.postgres.bulk import array_of, read_rows
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import storable

_ABOUT = r"""
    from aspect a where a.name in ('assertionInfo', 'incidentInfo', 'dataContractProperties')
        and subjects_of(a.value) @> jsonb_build_array(replace({}.urn, '\u0000', '\u0001'))
"""
# For a row of `entity`. With `exists`, the planner would expect an early match, and might scan for it.
IS_SUBJECT = f"(select count(*) > 0 {_ABOUT.format('entity')})"
_ENTITIES_ABOUT = f"""
    select wanted.urn, array(
        select (select urn from entity where id = a.entity_id) {_ABOUT.format("wanted")}
    ) from unnest(%s::text[]) as wanted (urn)
"""


def entities_about(tx: Tx, urns: Iterable[str]) -> dict[str, list[str]]:
    wanted = storable(urns)
    return {
        urn: sorted(found) for urn, found in read_rows(tx, _ENTITIES_ABOUT, [array_of(wanted)], len(wanted))
    }
