"""The table of refused records."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from streams.model.pipeline.failure import CUT_BYTES, Failure
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import Proposal
from streams.model.privileges import decode_grants, encode_grants
from streams.model.text import printable
from streams.storage.ports.failures import CauseGroup, FailureRow, Failures, KeptFailure, Selection, Tally
from streams.storage.sql.transaction import MAX_ROWS, Repository, Row, Tx, arrays_of, quoted, unnest

_ID = {"id": "int8"}
_SOURCE = {"topic": "text", "partition": "int4", "source_offset": "int8"}
_COLUMNS = {
    "revision": "int8",
    **_SOURCE,
    **dict.fromkeys(("key", "value", "proposal", "grants"), "bytea"),
    **dict.fromkeys(
        ("cause", "reason", "urn", "aspect", "run_id", "position", "submission", "actor"), "text"
    ),
    "role": "text",
    "headers": "bytea",
    "is_cut": "bool",
}


_ROW = """
    id, cause, reason, urn, aspect, run_id, submission, position, actor, topic, "partition", source_offset,
    cast(extract(epoch from failed_at) * 1000 as bigint),
    cast(extract(epoch from replayed_at) * 1000 as bigint), role
"""
_KEPT = f'{_ROW}, "key", value, proposal, revision, grants, headers, is_cut'
_SELECTED = """
    replayed_at is null
    and (%(ids)s::int8[] is null or id = any (%(ids)s))
    and (%(run)s::text is null or submission = %(run)s or run_id = %(run)s)
    and (%(reason)s::text is null or cause = %(reason)s or strpos(lower(reason), lower(%(reason)s)) > 0)
    and (%(cause)s::text is null or cause = %(cause)s)
    and (%(urn)s::text is null or urn = %(urn)s)
    and (%(role)s::text is null or role = %(role)s)
"""


class SqlFailures(Repository, Failures):
    def add(self, failures: Sequence[tuple[Failure, int]]) -> list[int]:
        return (
            self.tx.insert_numbered("failure", _COLUMNS, [_row(*it) for it in failures]) if failures else []
        )

    def put(self, failures: Sequence[tuple[int, Failure, int]]) -> None:
        if failures:
            self.tx.delete_rows("failure", _ID, [it[:1] for it in failures])
            self.tx.insert_rows("failure", _ID | _COLUMNS, ((it[0], *_row(*it[1:])) for it in failures))
            self.tx.skip_used_ids("failure")

    def settle(
        self, repeats: Iterable[KafkaRecord], failures: Sequence[tuple[Failure, int]]
    ) -> tuple[Sequence[tuple[Failure, int]], list[int]]:
        earlier = _earlier_failures(self.tx, repeats)
        new, recurring = [], []
        for it, revision in failures:
            if ids := earlier.get((it.topic, it.partition, it.offset, it.urn, it.aspect, it.reason)):
                recurring.append((ids.pop(), revision))
            else:
                new.append((it, revision))
        self.tx.update_rows("failure", _ID, {"revision": "int8"}, recurring)
        self.remove(cured := [failure_id for ids in earlier.values() for failure_id in ids])
        return new, cured

    def remove(self, ids: Sequence[int]) -> None:
        self.tx.delete_rows("failure", _ID, self._lock_listed(ids))

    def remove_of_entities(self, role: str, urns: Sequence[str]) -> None:
        query = "select id from failure where role = %s and urn = any (%s::text[]) and replayed_at is null"
        self.remove([failure_id for (failure_id,) in self.tx.execute(query, [role, list(urns)])])

    def tally(self, recent_seconds: float) -> list[Tally]:
        query = """
            select role, cause, count(*),
                count(case when failed_at > now() - make_interval(secs => %s) then 1 end)
            from failure where replayed_at is null group by 1, 2 order by 1, 2
        """
        return [Tally(*row) for row in self.tx.execute(query, [recent_seconds])]

    def count(self) -> int:
        return int(self.scalar("select count(*) from failure where replayed_at is null"))

    def group_by_cause(self, selection: Selection) -> list[CauseGroup]:
        query = f"""
            select cause, count, id, reason
            from (select count(*) as count, max(id) as id from failure where {_SELECTED} group by cause) g
            join failure using (id) order by count desc, cause
        """
        rows = self.tx.execute(query, _parameters(selection))
        return [CauseGroup(*row) for row in rows]

    def page(self, selection: Selection, start: int, count: int, newest_first: bool) -> list[FailureRow]:
        rows = self.tx.execute(
            f"select {_ROW} from failure where {_SELECTED} order by id {'desc' if newest_first else ''}"
            " limit %(count)s offset %(start)s",
            _parameters(selection) | {"start": min(start, MAX_ROWS), "count": min(count, MAX_ROWS)},
        )
        return [FailureRow(*row) for row in rows]

    def read(self, failure_id: int) -> KeptFailure | None:
        query = f"select {_KEPT} from failure where id = %s"
        return next(map(_kept, self.tx.fetch(query, [failure_id])), None)

    def last_id(self) -> int:
        return int(self.scalar("select coalesce(max(id), 0) from failure"))

    def read_batch(self, selection: Selection, after: int, last: int, max_bytes: int) -> list[KeptFailure]:
        query = f"""
            with page as (
                select id, coalesce(length(value), 0) + coalesce(length(proposal), 0) as size from failure
                where {_SELECTED} and id > %(after)s and id <= %(last)s order by id limit 1000
            ), sized as (select id, sum(size) over (order by id) - size as size_before from page)
            select {_KEPT} from sized join failure using (id) where size_before < %(max_bytes)s order by id
        """
        page = {"after": after, "last": last, "max_bytes": max_bytes}
        return [_kept(row) for row in self.tx.fetch(query, _parameters(selection) | page)]

    def mark_replayed(self, ids: Sequence[int]) -> set[int]:
        listed = [failure_id for (failure_id,) in self._lock_listed(ids)]
        self.tx.execute("update failure set replayed_at = write_time() where id = any (%s::int8[])", [listed])
        return set(listed)

    def _lock_listed(self, ids: Sequence[int]) -> list[Row]:
        rows = self.tx.lock_rows("failure", _ID, [(it,) for it in sorted(set(ids))], "id, replayed_at")
        return [(failure_id,) for failure_id, replayed_at in rows if replayed_at is None]


def _row(it: Failure, revision: int) -> tuple[object, ...]:
    return (
        *(revision, it.topic, it.partition, it.offset),
        *(
            it.key,
            it.value,
            it.proposal and msgspec.msgpack.encode(it.proposal),
            encode_grants(it.origin.grants),
        ),
        *(it.cause.value, it.reason, it.urn, it.aspect, it.run_id, it.position),
        *(it.origin.submission, it.origin.actor),
        *(it.role, msgspec.msgpack.encode(it.headers) if it.headers else None, it.is_cut),
    )


def _earlier_failures(tx: Tx, records: Iterable[KafkaRecord]) -> dict[tuple[object, ...], list[int]]:
    values = {(it.topic, it.partition, it.offset): it.value for it in records}
    found: dict[tuple[object, ...], list[int]] = {}
    if values:
        query = f"""
            select id, value, is_cut, {quoted(_SOURCE)}, urn, aspect, reason
            from {unnest("wanted", _SOURCE)} join failure using ({quoted(_SOURCE)})
        """
        for failure_id, value, is_cut, *key in tx.fetch(query, arrays_of(tx, values)):
            read = values[key[0], key[1], key[2]]
            # An older topic of the same name had other records at these offsets.
            if value == (read[:CUT_BYTES] if read and is_cut else read):
                found.setdefault(tuple(key), []).append(failure_id)
    return found


def _parameters(selection: Selection) -> dict[str, Any]:
    texts = {name: getattr(selection, name) for name in ("run", "reason", "cause", "urn", "role")}
    ids = [each for each in selection.ids if 0 < each <= MAX_ROWS] if selection.ids else None
    return {"ids": ids} | {name: text and printable(text) for name, text in texts.items()}


def _kept(row: Sequence[Any]) -> KeptFailure:
    *listed, key, value, packed, revision, grants, packed_headers, is_cut = row
    proposal = msgspec.msgpack.decode(packed, type=Proposal) if packed else None
    headers = msgspec.msgpack.decode(packed_headers, type=list[tuple[str, bytes]]) if packed_headers else []
    return KeptFailure(
        FailureRow(*listed), key, value, proposal, revision, decode_grants(grants), headers, is_cut
    )
