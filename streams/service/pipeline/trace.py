"""Traces what became of the proposals of one HTTP request."""

import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from streams.errors import BadRequest, Unavailable
from streams.model.pipeline.receipt import Detail
from streams.model.pipeline.records import Entity, Status
from streams.model.text import printable, quoted
from streams.service.backend import Backend
from streams.service.indexing.freshness import make_searchable
from streams.service.indexing.verify_edges import is_current
from streams.service.read.entities import get_entities
from streams.service.write.submit import new_submission_id, receipt_of

_COUNT_DIGITS = 6
_TRACE_ID = re.compile(r"(?:00-)?([0-9a-f]{32})(?:-[0-9a-f]{16}-[0-9a-f]{2})?")


class WriteStatus(StrEnum):
    PENDING = "PENDING"
    ACTIVE_STATE = "ACTIVE_STATE"
    HISTORIC_STATE = "HISTORIC_STATE"  # applied, and since replaced
    NO_OP = "NO_OP"
    ERROR = "ERROR"
    UNKNOWN = "UNKNOWN"


class Trace(NamedTuple):
    stored: WriteStatus
    indexed: WriteStatus
    message: str | None = None


_PENDING = Trace(WriteStatus.PENDING, WriteStatus.PENDING)
_UNKNOWN = Trace(WriteStatus.UNKNOWN, WriteStatus.UNKNOWN, "this trace has no such write, or it has expired")
_IN_STORE = (WriteStatus.ACTIVE_STATE, WriteStatus.HISTORIC_STATE, WriteStatus.NO_OP)


def new_trace_id(queued: int) -> str:
    """Makes a submission id that ends in the number of proposals queued, to tell when all are done."""
    return f"{new_submission_id()[:-_COUNT_DIGITS]}{queued:0{_COUNT_DIGITS}x}"


def trace_writes(
    backend: Backend, text: str, asked: Mapping[str, Sequence[str]]
) -> dict[tuple[str, str], Trace]:
    """Gives each URN's and aspect's status. `text` is a trace id, or a whole `traceparent` header."""
    if (match := _TRACE_ID.fullmatch(text)) is None:
        raise BadRequest(f"{quoted(text)} is not a trace id")
    trace_id = match[1]
    receipt = receipt_of(backend, trace_id)
    details: defaultdict[tuple[str | None, str | None], list[Detail]] = defaultdict(list)
    for detail in receipt.details:
        details[detail.urn, detail.aspect].append(detail)
    waiting = receipt.total < int(trace_id[-_COUNT_DIGITS:], 16) and not _has_expired(backend, trace_id)
    names = {name for each in asked.values() for name in each if name in backend.model.aspects}
    entities = {} if waiting else get_entities(backend, asked, names)
    traces = {
        (urn, aspect): _in_store(
            trace_id, details[printable(urn), printable(aspect)], entities.get(urn), aspect, waiting
        )
        for urn, aspects in asked.items()
        for aspect in aspects
    }
    stored = {key: trace for key, trace in traces.items() if trace.stored in _IN_STORE}
    if stored and _is_indexed(backend, sorted({urn for urn, _ in stored})):
        traces |= {key: trace._replace(indexed=trace.stored) for key, trace in stored.items()}
    return traces


def _in_store(
    trace_id: str, details: Sequence[Detail], entity: Entity | None, aspect: str, waiting: bool
) -> Trace:
    if reasons := [detail.reason or "" for detail in details if detail.status is Status.FAILED]:
        return Trace(WriteStatus.ERROR, WriteStatus.ERROR, "; ".join(reasons))
    if waiting:
        return _PENDING
    current = entity.aspects.get(aspect) if entity else None
    if current and current.submission == trace_id:
        return _PENDING._replace(stored=WriteStatus.ACTIVE_STATE)
    if any(detail.status is Status.APPLIED for detail in details):
        return _PENDING._replace(stored=WriteStatus.HISTORIC_STATE if current else WriteStatus.ACTIVE_STATE)
    return _PENDING._replace(stored=WriteStatus.NO_OP) if details else _UNKNOWN


def _is_indexed(backend: Backend, urns: Sequence[str]) -> bool:
    if not is_current(backend, urns):
        return False
    try:
        make_searchable(backend, urns)
    except Unavailable:
        return False
    return True


def _has_expired(backend: Backend, trace_id: str) -> bool:
    return time.time() - int(trace_id[:16], 16) / 1e6 > backend.settings.receipt_days * 86_400
