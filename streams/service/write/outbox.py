"""Puts a transaction's messages and its journal entry into the outbox, as one row."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import cramjam
import msgspec

from streams.errors import Unavailable
from streams.kafka.messages.changes import ChangeWriter, change_writer
from streams.kafka.messages.message import Message
from streams.model.pipeline.journal import Redo
from streams.model.pipeline.records import Change
from streams.service.backend import Backend
from streams.storage.ports.pipeline import OutboxRow
from streams.storage.ports.unit_of_work import UnitOfWork

_NOTHING = Redo()
_decode_messages = msgspec.msgpack.Decoder(list[Message]).decode
_decode_redo = msgspec.msgpack.Decoder(Redo).decode


@dataclass
class Outgoing:
    """What a transaction sends to Kafka. Whatever it stores and leaves out of `redo`, a restore loses."""

    time: int  # µs
    messages: list[Message] = field(default_factory=list)
    redo: Redo = field(default_factory=Redo)


def prepare(backend: Backend) -> None:
    """Learns the schema ids, so that no write waits for a registry while it holds locks."""
    _change_writers(backend)


def wait_for_room(backend: Backend) -> None:
    """Raises `Unavailable` while the outbox is over its limit, which slows the writer to Kafka's rate."""
    prepare(backend)
    backlog = backend.storage.run(lambda work: work.outbox.backlog())
    if backlog.size > backend.settings.outbox_max_bytes:
        raise Unavailable("the outbox", f"{backlog.messages} messages are waiting for Kafka")


def change_messages(backend: Backend, changes: Sequence[Change]) -> list[Message]:
    aspects, (versioned, timeseries) = backend.model.aspects, _change_writers(backend)
    writers = [timeseries if aspects[it.aspect].is_timeseries else versioned for it in changes]
    return list(map(ChangeWriter.message, writers, changes))


def enqueue(work: UnitOfWork, outgoing: Outgoing) -> None:
    if outgoing.messages or outgoing.redo != _NOTHING:
        messages, redo = map(msgspec.msgpack.encode, (outgoing.messages, outgoing.redo))
        count, size = len(outgoing.messages), len(messages) + len(redo)
        work.outbox.append(
            OutboxRow(_compressed(messages), count, size, os.urandom(16), outgoing.time, _compressed(redo))
        )


def unpack_messages(packed: bytes) -> list[Message]:
    return _decode_messages(cramjam.lz4.decompress_block(packed))


def unpack_redo(packed: bytes) -> Redo:
    return _decode_redo(cramjam.lz4.decompress_block(packed))


def _compressed(encoded: bytes) -> bytes:
    return bytes(cramjam.lz4.compress_block(encoded))


def _change_writers(backend: Backend) -> list[ChangeWriter]:
    topics, limit = backend.topics, backend.settings.max_message_bytes
    return [change_writer(backend.schemas, topic, limit) for topic in (topics.changes, topics.timeseries)]
