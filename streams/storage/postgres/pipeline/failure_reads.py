"""Finds refused records. One that has been replayed is no longer listed, but can still be read by its id."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from streams.model.grants import decode_grants
from streams.model.pipeline.records import Proposal
from streams.model.privileges import Grants
from streams.model.text import printable
from streams.storage.postgres.database import Tx

_MAX_ID = 2**63 - 1


class Selection(Struct, frozen=True):
    """Failures that meet every condition that is given."""

    ids: Sequence[int] = ()
    run: str | None = None  # a run id or a submission id
    reason: str | None = None  # a cause, or part of a reason in any case
    cause: str | None = None
    urn: str | None = None


class FailureRow(Struct, frozen=True):
    id: int
    cause: str
    reason: str
    urn: str | None
    aspect: str | None
    run_id: str | None
    submission: str | None
    position: str | None
    actor: str
    topic: str
    partition: int
    offset: int
    failed_at: int
    replayed_at: int | None


class KeptFailure(Struct, frozen=True):
    row: FailureRow
    key: bytes | None
    value: bytes | None
    proposal: Proposal | None
    revision: int
    grants: Grants | None


class CauseGroup(Struct, frozen=True):
    cause: str
    count: int
    latest_id: int
    latest_reason: str


_ROW = """
    id, cause, reason, urn, aspect, run_id, submission, position, actor, topic, partition, source_offset,
    (extract(epoch from failed_at) * 1000)::int8, (extract(epoch from replayed_at) * 1000)::int8
"""
_KEPT = f"{_ROW}, key, value, proposal, revision, grants"
_SELECTED = """
    replayed_at is null
    and (%(ids)s::int8[] is null or id = any (%(ids)s))
    and (%(run)s::text is null or submission = %(run)s or run_id = %(run)s)
    and (%(reason)s::text is null or cause = %(reason)s or strpos(lower(reason), lower(%(reason)s)) > 0)
    and (%(cause)s::text is null or cause = %(cause)s)
    and (%(urn)s::text is null or urn = %(urn)s)
"""


def group_by_cause(tx: Tx, selection: Selection) -> list[CauseGroup]:
    rows = tx.execute(
        f"""
        select cause, count, id, reason
        from (select count(*), max(id) as id from failure where {_SELECTED} group by cause) as grouped
        join failure using (id) order by count desc, cause
        """,
        _parameters(selection),
    )
    return [CauseGroup(*row) for row in rows]


def list_rows(tx: Tx, selection: Selection, start: int, count: int, newest_first: bool) -> list[FailureRow]:
    rows = tx.execute(
        f"select {_ROW} from failure where {_SELECTED} order by id {'desc' if newest_first else ''}"
        " offset %(start)s limit %(count)s",
        _parameters(selection) | {"start": min(start, _MAX_ID), "count": min(count, _MAX_ID)},
    )
    return [FailureRow(*row) for row in rows]


def read_failure(tx: Tx, failure_id: int) -> KeptFailure | None:
    row = tx.execute(f"select {_KEPT} from failure where id = %s", [failure_id], binary=True).fetchone()
    return _kept(row) if row else None


def last_failure_id(tx: Tx) -> int:
    return int(tx.execute("select coalesce(max(id), 0) from failure").fetchall()[0][0])


def read_batch(tx: Tx, selection: Selection, after: int, last: int, max_bytes: int) -> list[KeptFailure]:
    """The next ones in order, with their bytes."""
    rows = tx.execute(
        f"""
        with next as (
            select id, coalesce(length(value), 0) + coalesce(length(proposal), 0) as size from failure
            where {_SELECTED} and id > %(after)s and id <= %(last)s order by id limit 1000
        ), sized as (select id, sum(size) over (order by id) - size as before from next)
        select {_KEPT} from sized join failure using (id) where before < %(max_bytes)s order by id
        """,
        _parameters(selection) | {"after": after, "last": last, "max_bytes": max_bytes},
        binary=True,
    )
    return [_kept(row) for row in rows]


def mark_replayed(tx: Tx, ids: Sequence[int]) -> set[int]:
    """Returns those that no other replay took first."""
    rows = tx.execute(
        "update failure set replayed_at = now() where id = any (%s::int8[])"
        " and replayed_at is null returning id",
        [list(ids)],
    )
    return {failure_id for (failure_id,) in rows}


def last_changes(tx: Tx, slots: Sequence[tuple[str, str, bool]], ignored_submission: str) -> list[int]:
    """For each URN, aspect and whether the whole entity counts: the revision of its last change, or 0."""
    if not slots:
        return []
    rows = tx.execute(
        """
        select coalesce(case
            when slot.whole or not entity.present then entity.revision
            when not aspect.is_default and aspect.submission is distinct from %s then aspect.revision
        end, 0)
        from unnest(%s::text[], %s::text[], %s::bool[]) with ordinality as slot (urn, name, whole, place)
        left join entity on entity.urn = slot.urn
        left join aspect on aspect.entity_id = entity.id and aspect.name = slot.name
        order by place
        """,
        [ignored_submission, *map(list, zip(*slots, strict=True))],
    )
    return [revision for (revision,) in rows]


def _parameters(selection: Selection) -> dict[str, Any]:
    texts = {name: getattr(selection, name) for name in ("run", "reason", "cause", "urn")}
    ids = [each for each in selection.ids if 0 < each <= _MAX_ID] if selection.ids else None
    return {"ids": ids} | {name: text and printable(text) for name, text in texts.items()}


def _kept(row: Sequence[Any]) -> KeptFailure:
    *listed, key, value, packed, revision, grants = row
    proposal = msgspec.msgpack.decode(packed, type=Proposal) if packed else None
    return KeptFailure(FailureRow(*listed), key, value, proposal, revision, decode_grants(grants))
