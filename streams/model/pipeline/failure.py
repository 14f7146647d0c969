"""A record that was refused, with all that is needed to look at it and to send it again."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streams.errors import Cause, Refusal
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import Origin, Proposal
from streams.model.text import printable

# A Kafka header in which a producer may say where in its own source a record came from.
POSITION_HEADER = "streams-position"

# What is kept of a record that is not kept whole.
CUT_BYTES = 64 * 1024

_MAX_TEXT_LENGTH = 3000


class Failure(Struct, frozen=True):
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    # None if the bytes gave none. One record of a snapshot or an OpenLineage event gives several.
    proposal: Proposal | None
    cause: Cause
    # These are cut short and escaped, so that they can always be stored and shown.
    reason: str
    urn: str | None
    aspect: str | None
    run_id: str | None
    position: str | None
    origin: Origin
    role: str = "writer"
    # Kept only for a record of the change log. A writer's failure has what it needs of them in `origin`.
    headers: list[tuple[str, bytes]] | None = None
    # Whether `key` and `value` are only the first `CUT_BYTES` of the record's.
    is_cut: bool = False


def failure_of(record: KafkaRecord, proposal: Proposal | None, origin: Origin, refusal: Refusal) -> Failure:
    return Failure(
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        key=record.key,
        value=record.value,
        proposal=proposal and _packable(proposal),
        cause=refusal.cause,
        reason=_storable(refusal.reason) or "",
        urn=_storable(proposal and proposal.urn),
        aspect=_storable(proposal and proposal.aspect),
        run_id=_storable(proposal and (proposal.system_metadata or {}).get("runId")),
        position=_storable((dict(record.headers).get(POSITION_HEADER) or b"").decode(errors="replace"))
        or None,
        origin=origin,
    )


def change_failure_of(
    role: str, record: KafkaRecord, aspect: str | None, origin: Origin, refusal: Refusal
) -> Failure:
    """Makes the failure of a record of the change log, whose key is its entity's URN."""
    return replace(
        failure_of(record, None, origin, refusal),
        urn=_storable((record.key or b"").decode(errors="replace")) or None,
        aspect=_storable(aspect) or None,
        role=role,
        headers=[(name, value or b"") for name, value in record.headers],
    )


def cut_to_size(failures: Iterable[Failure], max_record_bytes: int) -> Iterator[Failure]:
    """Cuts a record that is over the limit, and a snapshot that its first failure already holds whole."""
    seen: set[tuple[str, int, int]] = set()
    for it in failures:
        source, size = (it.topic, it.partition, it.offset), max(len(it.key or b""), len(it.value or b""))
        if size > (CUT_BYTES if source in seen else max_record_bytes):
            key, value = (each and each[:CUT_BYTES] for each in (it.key, it.value))
            yield replace(it, key=key, value=value, is_cut=True)
        else:
            yield it
        seen.add(source)


def _packable(proposal: Proposal) -> Proposal | None:
    try:
        msgspec.msgpack.decode(msgspec.msgpack.encode(proposal), type=Proposal)
    except (OverflowError, ValueError, TypeError, RecursionError):
        return None  # the record's own bytes are kept all the same
    return proposal


def _storable(text: object) -> str | None:
    return printable(text[:_MAX_TEXT_LENGTH]) if isinstance(text, str) else None
