"""Sightings, usage and rewrites, read from the versions and points that are stored anyway."""

from abc import abstractmethod
from collections.abc import Collection, Iterable

import orjson

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_RUN
from streams.model.pipeline.rewrites import Rewrite
from streams.storage.ports.activity import Activity
from streams.storage.sql.entities.rows import IS_SOFT_DELETE, rows_of, storable
from streams.storage.sql.transaction import (
    Repository,
    Row,
)

# OFFSET 0 keeps the planner to one index probe for each entity, whatever the statistics say.
_WANTED = """
    unnest(%(urns)s::text[]) as wanted (urn),
    lateral (select id from entity where urn = wanted.urn offset 0) e
"""
# `datahub delete` names this run, also when it brings an entity back.
_NO_RUNS = f"('{NO_RUN}', '', '__datahub-delete-cli')"
# An edit that changes nothing is not written, so a value that was seen after it was written was sent again.
_SIGHTING = f"""
    entity_id = e.id and last_seen >= %(since)s and not is_default and name <> 'lineageProvenance' and (
        last_seen > coalesce(written_revision, revision) / 1000
        or strpos(system_metadata, '"appSource":"ui"') = 0 and (
            name <> all(%(edited)s::text[]) or run_id not in {_NO_RUNS}
            or strpos(system_metadata, '"pipelineName":"') > 0
        )
    ) and not {IS_SOFT_DELETE} offset 0
"""
# In a subquery, MySQL reads an index in order only if all of its first columns are named.
_NEWEST = "order by entity_id desc, name desc, time desc limit 1"
_SERIES = "from timeseries_point where entity_id = e.id and name ="
_LATELY = """
    entity_id = busy.entity_id and name = busy.name and version > busy.version - 2 * %(times)s
    and revision > %(start)s
"""
# `aspects` has at least the often changed aspects `a`, and `described` is of the version `v`.
REWRITTEN = f"""
    with busy as (
        select a.entity_id, a.name, a.version, a.revision from {{aspects}}, lateral (
            select revision from aspect_version
            where (entity_id, name, version) = (a.entity_id, a.name, a.version - %(times)s + 1) offset 0
        ) first
        where a.version >= 10 and a.revision > %(start)s and not a.is_default and first.revision > %(start)s
            and %(now)s - a.revision < greatest(%(quiet)s, (a.revision - first.revision) / 2)
        order by a.revision desc limit %(limit)s
    )
    select (select urn from entity where id = busy.entity_id), busy.name, v.version, v.revision, v.actor,
        v.run_id, v.submission, {{described}}
    from busy, lateral {rows_of(_LATELY)} v
"""


class SqlActivity(Repository, Activity):
    def seen_since(
        self, urns: Collection[str], since: int, edited: Collection[str], series: Collection[str]
    ) -> set[str]:
        query = f"""
            select wanted.urn from {_WANTED} where case
                when exists (select 1 from aspect where {_SIGHTING}) then true
                when exists (select 1 from aspect_version where {_SIGHTING}) then true
                else exists (
                    select 1 from unnest(%(series)s::text[]) as series (aspect)
                    where (select last_seen {_SERIES} series.aspect {_NEWEST}) >= %(since)s
                )
            end
        """
        given = {"urns": self._array(urns), "since": since, "edited": list(edited), "series": list(series)}
        return {urn for (urn,) in self.tx.execute(query, given)}

    def points_around(
        self, urns: Collection[str], aspect: str, time: int, signs: Collection[str]
    ) -> dict[str, tuple[Json | None, Json | None]]:
        has_sign, given = self._has_sign(signs)
        query = f"""
            select wanted.urn, (
                select value {_SERIES} %(aspect)s and time >= %(time)s and {has_sign}
                {_NEWEST}
            ), (
                select value from (
                    select value {_SERIES} %(aspect)s and time < %(time)s {_NEWEST}
                ) last where {has_sign}
            ) from {_WANTED}
        """
        rows = self.tx.execute(query, given | {"urns": self._array(urns), "aspect": aspect, "time": time})
        return {urn: (_parsed(after), _parsed(before)) for urn, after, before in rows if after or before}

    def rewritten(
        self, times: int, within: int, quiet: int, limit: int
    ) -> dict[tuple[str, str], list[Rewrite]]:
        now = self.clock()
        given = {"times": times, "now": now, "start": now - within, "quiet": quiet, "limit": limit}
        found: dict[tuple[str, str], list[Rewrite]] = {}
        for urn, name, version, revision, actor, run, submission, pipeline, digest, texts in sorted(
            self._read_rewrites(given), key=lambda row: row[2]
        ):
            rewrite = Rewrite(version, revision, actor, pipeline, run, submission, digest, texts)
            found.setdefault((urn, name), []).append(rewrite)
        return found

    @abstractmethod
    def _has_sign(self, signs: Collection[str]) -> tuple[str, dict[str, object]]:
        """Gives the condition that `value` has a sign, and its parameters."""

    @abstractmethod
    def _read_rewrites(self, parameters: dict[str, int]) -> Iterable[Row]:
        """Runs `REWRITTEN`. A row ends with the `pipeline`, `digest` and `items` of a `Rewrite`."""

    def _array(self, urns: Collection[str]) -> object:
        return self.tx.array(sorted(storable(urns)))  # probes in the index's order are quicker


def _parsed(value: str | None) -> Json | None:
    return orjson.loads(value) if value else None
