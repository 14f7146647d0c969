"""The queries for what a run wrote."""

from collections.abc import Mapping, Sequence

from streams.model.pipeline.records import StoredAspect
from streams.model.pipeline.runs import Footprint, Mark, Run, Writer
from streams.model.urns.urn import COLUMN_PREFIX
from streams.storage.ports.history import Runs
from streams.storage.postgres.database import Repository
from streams.storage.postgres.entities.rows import SELECTED, stored_aspect

BY_RUN = "((run_id = %(run)s or submission = %(run)s) is true)"

_ENTITY_IDS = (
    "select distinct unnest(entity_ids) from run_entity where run_id = %(run)s or submission = %(run)s"
)
_SHOWN = """(%(include_soft)s or not exists (
    select from aspect s
    where s.entity_id = a.entity_id and s.name = 'status' and s.value like '%%"removed":true%%'
))"""


class PostgresRuns(Repository, Runs):
    def page(self, offset: int, limit: int, include_soft: bool) -> list[Run]:
        query = f"""
            select run_id, count(*), max(revision) / 1000 from {_rows_of("aspect", "timeseries_point")} a
            where {_SHOWN} group by run_id order by max(revision) desc, run_id
            offset %(offset)s limit %(limit)s
        """
        rows = self.tx.execute(query, {"offset": offset, "limit": limit, "include_soft": include_soft})
        return [Run(*row) for row in rows]

    def is_known(self, run: str) -> bool:
        query = "select from run_entity where run_id = %(run)s or submission = %(run)s limit 1"
        return self.tx.execute(query, {"run": run}).rowcount > 0

    def current_aspects(
        self, run: str, offset: int, limit: int, include_soft: bool
    ) -> list[tuple[str, str, StoredAspect]]:
        query = f"""
            select e.urn, a.name, {SELECTED} from (
                select * from aspect a where entity_id in ({_ENTITY_IDS}) and {BY_RUN} and {_SHOWN}
                order by entity_id, name offset %(offset)s limit %(limit)s
            ) a join entity e on e.id = a.entity_id order by a.entity_id, a.name
        """
        rows = self.tx.execute(
            query, {"run": run, "offset": offset, "limit": limit, "include_soft": include_soft}, binary=True
        )
        return [(row[0], row[1], stored_aspect(row)) for row in rows]

    def entities(self, run: str, columns: bool, after: int, limit: int) -> dict[int, str]:
        query = f"""
            select e.* from (select * from ({_ENTITY_IDS}) ids (id) where id > %(after)s order by id) changed,
            lateral (
                select id, urn from entity
                where id = changed.id and present and (type = 'schemaField') = %(columns)s offset 0
            ) e order by changed.id limit %(limit)s
        """
        wanted = {"run": run, "columns": columns, "after": after, "limit": limit}
        return dict(self.tx.execute(query, wanted, binary=True).fetchall())

    def compact(self, before: int, limit: int) -> int | None:
        # One statement, so a rollback finds each entity in either the old rows or the new.
        query = f"""
            with oldest as (
                select ctid, written_at, cardinality(entity_ids) as size from run_entity
                where written_at < to_timestamp(%(before)s / 1e6)
                order by written_at limit %(limit)s for update skip locked
            ), taken as (
                delete from run_entity where ctid = any(array(
                    select ctid from (
                        select ctid, sum(size) over (order by written_at, ctid) - size as before from oldest
                    ) sized where before < %(limit)s
                )) returning run_id, submission, entity_ids
            ), listed as (
                select run_id, submission, unnest(entity_ids) as id from taken
            ), needed as (
                select * from listed
                intersect
                select a.* from (select distinct id from listed) e, lateral (
                    select run_id, submission, entity_id
                    from {_rows_of("aspect", "aspect_version", "timeseries_point")} a
                    where entity_id = e.id offset 0
                ) a
            ), kept as (
                insert into run_entity (run_id, submission, entity_ids, changes)
                select run_id, submission, array_agg(id order by id), count(*) from needed group by 1, 2
                returning 1
            )
            select nullif(count(*), 0) - (select count(*) from kept) from taken
        """
        shrunk: int | None = self.scalar(query, {"before": before, "limit": limit})
        return shrunk

    def footprints(self, run: str, urns_by_id: Mapping[int, str]) -> dict[str, Footprint]:
        found = {urn: Footprint() for urn in urns_by_id.values()}
        wanted = {"run": run, "ids": list(urns_by_id), "prefix": COLUMN_PREFIX}
        marks = f"""
            select entity_id, name, version, {BY_RUN}, is_default, coalesce(written_revision, revision)
            from {_rows_of("aspect", "aspect_version")} a
            where entity_id = any(%(ids)b::bigint[]) order by version
        """
        for entity_id, name, *mark in self.tx.execute(marks, wanted, binary=True).fetchall():
            found[urns_by_id[entity_id]].versions.setdefault(name, []).append(Mark(*mark))
        # "-" is the character after ",", so the range holds the URNs of the entity's columns.
        elsewhere = f"""
            select e.id, points.own, points.others + (
                select count(distinct (c.id, a.name)) from entity c,
                lateral (
                    select name from {_rows_of("aspect", "aspect_version", "timeseries_point")} a
                    where entity_id = c.id and not {BY_RUN} offset 0
                ) a
                where c.urn >= %(prefix)s || e.urn || ',' and c.urn < %(prefix)s || e.urn || '-'
            ) from entity e, lateral (
                select count(*) filter (where {BY_RUN}) own,
                    count(distinct name) filter (where not {BY_RUN}) others
                from timeseries_point where entity_id = e.id
            ) points where e.id = any(%(ids)b::bigint[])
        """
        for entity_id, points, others in self.tx.execute(elsewhere, wanted, binary=True).fetchall():
            footprint = found[urns_by_id[entity_id]]
            footprint.points, footprint.others_elsewhere = points, others
        return found

    def first_other_writers(self, run: str, urns: Sequence[str]) -> dict[str, Writer]:
        query = f"""
            select wanted.urn, first.* from unnest(%(urns)b::text[]) as wanted (urn), lateral (
                select actor, run_id, submission, a.revision from entity e, lateral (
                    select * from {_rows_of("aspect", "aspect_version", "timeseries_point")} a
                    where entity_id = e.id and not {BY_RUN} and not is_default order by revision limit 1
                ) a
                where e.urn = wanted.urn
                   or e.urn >= %(prefix)s || wanted.urn || ',' and e.urn < %(prefix)s || wanted.urn || '-'
                order by e.urn <> wanted.urn, a.revision limit 1
            ) first
        """
        rows = (
            self.tx.execute(query, {"run": run, "urns": list(urns), "prefix": COLUMN_PREFIX}) if urns else ()
        )
        return {urn: Writer(*writer) for urn, *writer in rows}


def _rows_of(*tables: str) -> str:
    columns = "entity_id, name, version, revision, written_revision, actor, run_id, submission, is_default"
    return f"({' union all '.join(f'select {columns} from {table}' for table in tables)})"
