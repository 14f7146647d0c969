"""Lists and shows refused records."""

from base64 import b64encode
from typing import Any

import orjson
from msgspec import Struct, structs

from streams.errors import NotFound
from streams.model.metamodel.schema import Json
from streams.service.backend import Backend
from streams.service.pipeline.roles import role_named
from streams.storage.ports.failures import CauseGroup, FailureRow, KeptFailure, Selection
from streams.translate.datahub.proposals import json_of_proposal

__all__ = ["FailurePage", "Selection", "find_failure", "list_failures"]


class FailurePage(Struct, frozen=True):
    total: int
    groups: list[CauseGroup]  # of all that were selected, the largest first
    results: list[FailureRow]


def list_failures(
    backend: Backend, selection: Selection, start: int = 0, count: int = 100, newest_first: bool = True
) -> FailurePage:
    if selection.role is not None:
        role_named(selection.role)
    with backend.storage.snapshot() as work:
        groups = work.failures.group_by_cause(selection)
        rows = work.failures.page(selection, start, count, newest_first)
    return FailurePage(sum(group.count for group in groups), groups, rows)


def find_failure(backend: Backend, failure_id: int) -> Json:
    """Reads a failure, with `proposal` as `ingest` takes it, and the Kafka value as `bytes` in base64.

    `text` is that value where it gave no proposal and is plain text. `is_cut` says that the value
    is only the record's beginning.
    """
    kept = backend.storage.run(lambda work: work.failures.read(failure_id))
    if kept is None:
        raise NotFound(f"there is no failure with the id {failure_id}")
    return structs.asdict(kept.row) | {
        "proposal": _proposal(kept),
        "text": None if kept.proposal else _text(kept.value),
        "bytes": None if kept.value is None else b64encode(kept.value).decode(),
        "is_cut": kept.is_cut,
    }


def _proposal(kept: KeptFailure) -> Any:
    # Another producer's schema may have put bytes in the system metadata.
    return kept.proposal and orjson.loads(orjson.dumps(json_of_proposal(kept.proposal), default=repr))


def _text(value: bytes | None) -> str | None:
    try:
        return value.decode() if value and b"\0" not in value else None
    except UnicodeDecodeError:
        return None
