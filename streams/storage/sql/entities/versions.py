"""The versions of aspects: reading them, and pruning old ones."""

from collections.abc import Collection

from streams.model.pipeline.records import Change, StoredAspect
from streams.storage.ports.history import Versions
from streams.storage.sql.entities.lookups import Lookups
from streams.storage.sql.entities.rows import (
    NAMED,
    SELECTED,
    SLOT,
    rows_of,
    storable,
    stored_aspect,
)
from streams.storage.sql.transaction import (
    Repository,
    Tx,
)

_EXPIRED = """
    select entity_id, name, version from aspect_version v
    where entity_id = any(%(ids)b::bigint[]) and exists (
        select 1 from aspect a where (a.entity_id, a.name) = (v.entity_id, v.name)
        and v.version < a.version - %(keep)s::bigint
        and coalesce(
            (select revision from aspect_version
             where (entity_id, name, version) = (v.entity_id, v.name, v.version + 1)),
            a.revision
        ) < %(replaced_before)s::bigint
    )
"""

_OLD = """
    from unnest(%b::bigint[], %b::text[], %b::bigint[]) as wanted (entity_id, name, version)
    join aspect_version a using (entity_id, name, version)
"""

_WRITTEN = "coalesce(written_revision, revision)"
_NEAREST = f"""
    select e.urn, a.name, {SELECTED} from entity e cross join lateral (
        select name,
            coalesce(max(case when written <= %(revision)s then version end), min(version)) as version
        from {rows_of(f"entity_id = e.id and {NAMED}", f"name, version, {_WRITTEN} as written")} kept
        group by name
    ) nearest cross join lateral
        {rows_of("entity_id = e.id and name = nearest.name and version = nearest.version")} a
    where e.urn = any(%(urns)s::text[])
"""
_ONE = f"""
    select {SELECTED} from (
        select entity_id, name, case when %s::int8 > 0 then %s::int8 else version + %s::int8 end as version
        from aspect where entity_id = (select id from entity where urn = %s) and name = %s
    ) wanted cross join lateral
        {rows_of("entity_id = wanted.entity_id and name = wanted.name and version = wanted.version")} a
"""


class SqlVersions(Repository, Versions):
    def __init__(self, tx: Tx, lookups: Lookups) -> None:
        super().__init__(tx)
        self._lookups = lookups

    def read_all(self, urn: str, aspects: Collection[str] | None = None) -> dict[str, list[StoredAspect]]:
        query = f"""
            select a.name, {SELECTED}
            from entity e cross join lateral {rows_of(f"entity_id = e.id and {NAMED}")} a
            where e.urn = any(%(urns)s::text[]) order by a.name, a.version
        """
        rows = self.tx.fetch(
            query, {"urns": storable([urn]), "names": None if aspects is None else list(aspects)}
        )
        versions: dict[str, list[StoredAspect]] = {}
        for row in rows:
            versions.setdefault(row[0], []).append(stored_aspect(row))
        return versions

    def read_one(self, urn: str, aspect: str, version: int) -> StoredAspect | None:
        return next(map(stored_aspect, self.tx.look_up(_ONE, [version, version, version, urn, aspect])), None)

    def read_nearest(
        self, urns: Collection[str], aspects: Collection[str], revision: int
    ) -> dict[tuple[str, str], StoredAspect]:
        asked = {"urns": storable(urns), "names": list(aspects), "revision": revision}
        return {(row[0], row[1]): stored_aspect(row) for row in self.tx.fetch(_NEAREST, asked)}

    def read_old(self, wanted: Collection[tuple[int, str, int]]) -> dict[tuple[int, str], StoredAspect]:
        if not wanted:
            return {}
        query = f"select a.entity_id, a.name, {SELECTED} {_OLD}"
        rows = self.tx.fetch(query, _columns(wanted))
        return {(row[0], row[1]): stored_aspect(row) for row in rows}

    def size_of_old(self, wanted: Collection[tuple[int, str, int]]) -> int:
        query = f"select coalesce(sum(octet_length(value)), 0) {_OLD}"
        return int(self.scalar(query, _columns(wanted))) if wanted else 0

    def replaced_by(self, change: Change) -> StoredAspect | None:
        # Numbers are used again after a delete or a rollback, so the time and the run must agree too.
        metadata = change.system_metadata or {}
        version, run = int(metadata.get("version", 0)) - 1, metadata.get("lastRunId")
        query = f"""
            select {SELECTED} from entity e join aspect_version a on a.entity_id = e.id
            where e.urn = %s and a.name = %s and a.version = %s and a.revision < %s and a.run_id = %s
        """
        rows = self.tx.fetch(query, [change.urn, change.aspect, version, change.revision, run])
        return next(map(stored_aspect, rows), None)

    def with_several_writers(self, urns: Collection[str], aspects: Collection[str]) -> list[tuple[str, str]]:
        old, new = (self._lookups.PIPELINE_NAME.format(f"{it}.system_metadata") for it in "va")
        query = f"""
            select e.urn, a.name from entity e join aspect a on a.entity_id = e.id
            where e.urn = any(%s) and a.name = any(%s) and exists (
                select 1 from aspect_version v where (v.entity_id, v.name) = (a.entity_id, a.name) and (
                    strpos(a.system_metadata, '"appSource":"ui"') > 0
                    or not ({old} is not distinct from {new})
                )
            )
        """
        return self.tx.execute(query, [list(urns), list(aspects)]).fetchall()

    def entities_after(self, after: int, limit: int) -> dict[int, str]:
        query = """
            select id, urn from (
                select distinct entity_id from aspect_version where entity_id > %s order by 1 limit %s
            ) page join entity on id = entity_id
        """
        return dict(self.tx.execute(query, [after, limit]).fetchall())

    def expire(self, ids: list[int], keep: int, replaced_before: int, dry_run: bool) -> int:
        keys = self.tx.fetch(_EXPIRED, {"ids": ids, "keep": keep, "replaced_before": replaced_before})
        if not dry_run:
            self.tx.delete_rows("aspect_version", SLOT | {"version": "int8"}, keys)
        return len(keys)


def _columns(rows: Collection[tuple[int, str, int]]) -> list[list[object]]:
    return [list(column) for column in zip(*rows, strict=True)]
