"""The queries for what a run wrote."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from streams.model.pipeline.records import StoredAspect
from streams.model.pipeline.runs import Footprint, Mark, Run, Writer
from streams.storage.ports.history import Runs
from streams.storage.sql.entities.reader import COLUMNS_OF_WANTED, bounds_of
from streams.storage.sql.entities.rows import IS_SOFT_DELETE, SELECTED, rows_of, stored_aspect
from streams.storage.sql.entities.saving import RUN_ENTITY
from streams.storage.sql.transaction import (
    MAX_ROWS,
    Repository,
)

BY_RUN = "((run_id = %(run)s or submission = %(run)s) is true)"

_EVERY_TABLE = ("aspect", "aspect_version", "timeseries_point")
_OF_RUN = "run_id = %(run)s or submission = %(run)s"
_SHOWN = f"""(%(include_soft)s or (
    select {IS_SOFT_DELETE} from aspect where entity_id = wanted.id and name = 'status'
) is not true)"""


class SqlRuns(Repository, Runs):
    # Selects `with_soft`, `run_id`, `count` and `newest`, as `run_count` will hold them for the changed runs.
    _CHANGED: str
    # What follows `run_entity,` for each `listed.id` of a row.
    _LISTED: str

    def page(self, offset: int, limit: int, include_soft: bool) -> list[Run]:
        query = f"""
            with changed as (select * from ({self._CHANGED}) c where with_soft = %(include_soft)s)
            select run_id, count, newest / 1000 from (
                select * from changed where count > 0
                union all (
                    select with_soft, run_id, count, newest from run_count
                    where with_soft = %(include_soft)s and run_id not in (select run_id from changed)
                    order by newest desc, run_id limit %(end)s
                )
            ) counted order by newest desc, run_id limit %(limit)s offset %(offset)s
        """
        page = {"offset": offset, "limit": limit, "end": min(offset + limit, MAX_ROWS)}
        return [Run(*row) for row in self.tx.execute(query, page | {"include_soft": include_soft})]

    def is_known(self, run: str) -> bool:
        query = f"select 1 from run_entity where {_OF_RUN} limit 1"
        return self.tx.execute(query, {"run": run}).rowcount > 0

    def current_aspects(
        self, run: str, offset: int, limit: int, include_soft: bool
    ) -> list[tuple[str, str, StoredAspect]]:
        query = f"""
            select (select urn from entity where id = a.entity_id), a.name, {SELECTED} from (
                select a.* from unnest(%(ids)s::bigint[]) with ordinality as wanted (id, place), lateral (
                    select * from aspect where entity_id = wanted.id and {BY_RUN} offset 0
                ) a
                where {_SHOWN} order by place, name limit %(limit)s offset %(offset)s
            ) a order by a.entity_id, a.name
        """
        wanted = {"run": run, "offset": offset, "limit": limit, "include_soft": include_soft}
        rows = []
        for ids in self._ever_more_entities(run):
            rows = self.tx.fetch(query, wanted | {"ids": self.tx.array(ids)})
            if len(rows) == limit:
                break
        return [(row[0], row[1], stored_aspect(row)) for row in rows]

    def _ever_more_entities(self, run: str) -> Iterator[list[int]]:
        """Yields the lowest ids of the entities that the run changed, more each time, and at last all."""
        most = 64
        while True:
            ids, has_all_rows = self._first_ids(run, most)
            yield ids
            if has_all_rows and len(ids) < most:
                return
            most *= 8

    @abstractmethod
    def _first_ids(self, run: str, most: int) -> tuple[list[int], bool]:
        """Gives up to `most` of the run's lowest entity ids, and whether all of its rows were looked at."""

    def entities(self, run: str, columns: bool, after: int, limit: int) -> dict[int, str]:
        query = f"""
            select e.* from (
                select distinct listed.id from run_entity, {self._LISTED}
                where ({_OF_RUN}) and listed.id > %(after)s order by listed.id
            ) changed,
            lateral (
                select id, urn from entity
                where id = changed.id and present and (type = 'schemaField') = %(columns)s offset 0
            ) e order by changed.id limit %(limit)s
        """
        wanted = {"run": run, "columns": columns, "after": after, "limit": limit}
        return dict(self.tx.fetch(query, wanted))

    def compact(self, before: int, limit: int) -> int | None:
        old = "where written_at < to_timestamp(%s / 1e6) order by written_at limit %s"
        query = f"select cardinality(entity_ids) from run_entity {old}"
        sizes = [size for (size,) in self.tx.execute(query, [before, limit])]
        count = sum(total - size < limit for total, size in zip(accumulate(sizes), sizes, strict=True))
        if not (taken := self.tx.take("run_entity", old, [before, count], "run_id, submission, entity_ids")):
            return None
        listed = {(run, submission, each) for run, submission, ids in taken for each in ids}
        query = f"""
            select distinct a.* from unnest(%b::bigint[]) as e (id),
            lateral {rows_of("entity_id = e.id", "run_id, submission, entity_id", _EVERY_TABLE)} a
        """
        kept = defaultdict(list)
        for row in self.tx.fetch(query, [sorted({it[2] for it in listed})]):
            if row in listed:
                kept[row[:2]].append(row[2])
        self.tx.insert_rows(
            "run_entity", RUN_ENTITY, [(*run, sorted(ids), len(ids)) for run, ids in kept.items()]
        )
        return len(taken) - len(kept)

    def footprints(self, run: str, urns_by_id: Mapping[int, str]) -> dict[str, Footprint]:
        found = {urn: Footprint() for urn in urns_by_id.values()}
        wanted = {"run": run, "ids": list(urns_by_id)}
        among = "entity_id = any(%(ids)b::bigint[])"
        mark = f"entity_id, name, version, {BY_RUN}, is_default, coalesce(written_revision, revision)"
        for entity_id, name, version, is_own, is_default, written in sorted(
            self.tx.fetch(rows_of(among, mark), wanted), key=lambda row: row[2]
        ):
            marks = found[urns_by_id[entity_id]].versions.setdefault(name, [])
            marks.append(Mark(version, bool(is_own), is_default, written))
        points = f"""
            select entity_id, count(case when {BY_RUN} then 1 end),
                count(distinct case when not {BY_RUN} then name end)
            from timeseries_point where {among} group by entity_id
        """
        for entity_id, own, others in self.tx.fetch(points, wanted):
            footprint = found[urns_by_id[entity_id]]
            footprint.points, footprint.others_elsewhere = own, others
        columns = self._columns(list(found))
        others_rows = rows_of(f"{among} and not {BY_RUN}", "entity_id, name", _EVERY_TABLE)
        query = f"select entity_id, count(distinct name) from {others_rows} a group by entity_id"
        for column, others in self.tx.fetch(query, {"run": run, "ids": list(columns)}) if columns else ():
            found[columns[column]].others_elsewhere += others
        return found

    def first_other_writers(self, run: str, urns: Sequence[str]) -> dict[str, Writer]:
        if not urns:
            return {}
        query = "select id, urn from entity where urn = any(%b::text[])"
        own: dict[int, str] = dict(self.tx.fetch(query, [list(urns)]))
        others = f"entity_id = e.id and not {BY_RUN} and not is_default"
        query = f"""
            select e.id, first.* from unnest(%(ids)b::bigint[]) as e (id), lateral (
                select * from {rows_of(others, "actor, run_id, submission, revision", _EVERY_TABLE)} a
                order by revision limit 1
            ) first order by first.revision desc
        """
        found = {}
        # The last one stays: the oldest write to the entity itself, or else to any column.
        for owners in (self._columns(urns), own):
            for entity_id, *writer in self.tx.fetch(query, {"run": run, "ids": list(owners)}):
                found[owners[entity_id]] = Writer(*writer)
        return found

    def _columns(self, urns: Sequence[str]) -> dict[int, str]:
        """Gives the parent of each column that was ever an entity, by the column's id."""
        return dict(self.tx.fetch(f"select c.id, wanted.urn from {COLUMNS_OF_WANTED}", bounds_of(urns)))
