"""Finds aspects by what their values hold, with indexes on expressions."""

from collections.abc import Iterable, Sequence

from streams.storage.postgres.transaction import array_of
from streams.storage.sql.entities.lookups import ABOUT, Lookups
from streams.storage.sql.entities.rows import SELECTED, storable
from streams.storage.sql.transaction import Repository, Row, read_rows

_ABOUT = f"from aspect a where a.name in {ABOUT} and subjects_of(a.value) @> array[subject_hash({{}}.urn)]"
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
_NEWEST_POINTS = rf"""
    select a.time, a.point_id, {SELECTED} from (
        select distinct on (field) entity_id, name, time, point_id from timeseries_point,
            lateral (select replace(value, '\u0000', '\u0001')::jsonb #> %s::text[]) as parsed (field)
        where entity_id = %s and name = %s
            and (time, point_id) not in (select * from unnest(%s::bigint[], %s::text[]))
        order by field, time desc, point_id desc
    ) newest join timeseries_point a using (entity_id, name, time, point_id)
"""


class PostgresLookups(Repository, Lookups):
    # With `exists`, the planner would expect an early match, and might scan for it.
    IS_SUBJECT = f"(select count(*) > 0 {_ABOUT.format('entity')})"
    # An array is probed in the index's order, three times as fast as a probe for each URN.
    AMONG_URNS = "= any(array(select id from entity where urn = any(%s::text[])))"
    CHILDREN = r"""
        select entity_id from aspect where name = 'container'
            and hashtextextended(replace(value, '\u0000', '\u0001')::jsonb ->> 'container', 0)
                = hashtextextended(replace(below.urn, '\u0000', '\u0001'), 0)
    """
    PIPELINE_NAME = r"""substring({} from '"pipelineName":("(?:[^"\\]|\\.)*")')"""

    def entities_about(self, urns: Iterable[str]) -> dict[str, list[str]]:
        wanted = storable(urns)
        rows = read_rows(self.tx, _ENTITIES_ABOUT, [array_of(wanted)], len(wanted))
        return {urn: sorted(found) for urn, found in rows}

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        json_path = "$" + "".join(f'."{name}"' for name in path) + "[*]"  # which takes a single value too
        rows = self.tx.execute(_NAMING, {"aspect": aspect, "path": json_path, "urns": storable(urns)})
        return sorted(urn for (urn,) in rows)

    def naming_as_sibling(self, urn: str) -> list[str]:
        query = r"""
            select urn from aspect join entity on id = entity_id
            where name = 'siblings' and (replace(value, '\u0000', '\u0001')::jsonb -> 'siblings')
                @> jsonb_build_array(replace(%s, '\u0000', '\u0001'))
        """
        return [other for (other,) in self.tx.execute(query, [urn])]

    def newest_points(
        self, entity_id: int, name: str, path: Sequence[str], left_out: Sequence[Row]
    ) -> list[Row]:
        times, ids = (array_of([it[at] for it in left_out]) for at in (0, 1))
        return self.tx.look_up(_NEWEST_POINTS, [array_of(path), entity_id, name, times, ids])
