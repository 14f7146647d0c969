"""Finds aspects by what their values hold, with the table `aspect_mark`."""

from collections.abc import Iterable, Sequence

import orjson

from streams.storage.mysql.entities.marks import Kind, marked, texts_at
from streams.storage.sql.entities.lookups import ABOUT, Lookups
from streams.storage.sql.entities.rows import SELECTED, storable
from streams.storage.sql.transaction import Repository, Row

_MARKING = """
    unnest(%s::text[]) as wanted (urn) straight_join aspect_mark m on {}
    straight_join entity e on id = entity_id
"""
_SUBJECTS = _MARKING.format(marked(Kind.SUBJECT, "wanted.urn"))
_NEWEST_POINTS = f"""
    select a.time, a.point_id, {SELECTED} from (
        select entity_id, name, time, point_id, row_number() over (
            partition by field order by time desc, point_id desc
        ) as place from (
            select entity_id, name, time, point_id, sha2(json_extract(value, %s), 256) as field
            from timeseries_point where entity_id = %s and name = %s
                and concat_ws(' ', time, point_id) <> all(%s)
        ) points
    ) newest join timeseries_point a using (entity_id, name, time, point_id) where place = 1
"""


class MysqlLookups(Repository, Lookups):
    IS_SUBJECT = (
        f"exists (select 1 from aspect_mark m where {marked(Kind.SUBJECT, 'entity.urn')} and name in {ABOUT})"
    )
    AMONG_URNS = "in (select id from entity where urn = any(%s::text[]))"
    CHILDREN = f"select entity_id from aspect_mark m where {marked(Kind.CONTAINER, 'below.urn')}"
    PIPELINE_NAME = "nullif(json_extract({}, '$.pipelineName'), cast('null' as json))"

    def entities_about(self, urns: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {urn: [] for urn in storable(urns)}
        query = f"select wanted.urn, e.urn from {_SUBJECTS} where name in {ABOUT}"
        for urn, other in sorted(self.tx.fetch(query, [list(found)])):
            found[urn].append(other)
        return found

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        query = f"""
            select urn, textsend(value)
            from (select distinct id, e.urn from {_SUBJECTS} where name = %s) marking
            straight_join aspect on entity_id = id and name = %s
        """
        wanted, rows = set(urns), self.tx.stream(query, [storable(urns), aspect, aspect])
        return sorted(urn for urn, json in rows if not wanted.isdisjoint(texts_at(orjson.loads(json), path)))

    def naming_as_sibling(self, urn: str) -> list[str]:
        query = f"select e.urn from {_MARKING.format(marked(Kind.SIBLING, 'wanted.urn'))}"
        return [other for (other,) in self.tx.execute(query, [[urn]])]

    def newest_points(
        self, entity_id: int, name: str, path: Sequence[str], left_out: Sequence[Row]
    ) -> list[Row]:
        json_path = "$" + "".join(f'."{field}"' for field in path)
        keys = [f"{time} {point_id}" for time, point_id in left_out]
        return self.tx.fetch(_NEWEST_POINTS, [json_path, entity_id, name, keys])
