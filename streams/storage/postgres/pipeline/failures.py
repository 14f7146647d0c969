"""Keeps refused records."""

from collections.abc import Sequence

import msgspec

from streams.model.grants import encode_grants
from streams.model.pipeline.failure import Failure
from streams.storage.postgres.bulk import copy_rows
from streams.storage.postgres.database import Tx

_COLUMNS = {
    "id": "int8",
    "revision": "int8",
    "topic": "text",
    "partition": "int4",
    "source_offset": "int8",
    **dict.fromkeys(("key", "value", "proposal", "grants"), "bytea"),
    **dict.fromkeys(
        ("cause", "reason", "urn", "aspect", "run_id", "position", "submission", "actor"), "text"
    ),
}


def add_failures(tx: Tx, failures: Sequence[tuple[Failure, int]]) -> list[int]:
    """Takes each with its entity's revision at that moment, and returns their ids."""
    if not failures:
        return []
    drawn = tx.execute("select nextval('failure_id_seq') from generate_series(1, %s)", [len(failures)])
    ids = [failure_id for (failure_id,) in drawn]
    copy_rows(
        tx, "failure", _COLUMNS, (_row(each, *failure) for each, failure in zip(ids, failures, strict=True))
    )
    return ids


def count_failures(tx: Tx) -> int:
    return int(tx.execute("select count(*) from failure where replayed_at is null").fetchall()[0][0])


def _row(failure_id: int, it: Failure, revision: int) -> tuple[object, ...]:
    return (
        *(failure_id, revision, it.topic, it.partition, it.offset),
        *(it.key, it.value, _packed(it), encode_grants(it.origin.grants)),
        *(
            it.cause.value,
            it.reason,
            it.urn,
            it.aspect,
            it.run_id,
            it.position,
            it.origin.submission,
            it.origin.actor,
        ),
    )


def _packed(failure: Failure) -> bytes | None:
    try:
        return msgspec.msgpack.encode(failure.proposal) if failure.proposal else None
    except (OverflowError, UnicodeError, TypeError):
        return None  # the record's own bytes are kept all the same
