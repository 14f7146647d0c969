"""Reads the files of a plan, within its limits."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from streams.model.pipeline.records import Proposal
from streams.model.queries.plan import PlanLimits, RefusedRecord, over_limit
from streams.rules.proposals.system_metadata import check_aspect_size
from streams.service.backend import Backend
from streams.service.files.load import Load, Problem
from streams.service.files.sources import Source


class Entry(NamedTuple):
    # How many records come before its own.
    number: int
    position: str
    proposal: Proposal


class Contents(NamedTuple):
    records: int
    entries: deque[Entry]
    # Each after the number of its record.
    refused: list[tuple[int, RefusedRecord]]


def read_files(backend: Backend, sources: Sequence[Source], limits: PlanLimits) -> Contents:
    """Reads every record before any is checked, so that too many are refused early."""
    entries, refused, size = deque[Entry](), list[tuple[int, RefusedRecord]](), 0

    def check_count() -> None:
        if len(entries) + len(refused) > limits.proposals:
            raise over_limit("proposals", limits.proposals)

    def refuse(problem: Problem) -> None:
        refused.append((load.records - 1, RefusedRecord(*problem)))
        check_count()

    def accept(proposal: Proposal, position: str) -> Entry:
        check_aspect_size(len(proposal.payload or b""), backend.settings)
        return Entry(load.records, position, proposal)

    load = Load(sources, refuse)
    for entry in load.read(backend.model, backend.settings, accept, "planned"):
        entries.append(entry)
        check_count()
        size += len(entry.proposal.payload or b"")
        if size > limits.value_bytes:
            raise over_limit("bytes of aspects", limits.value_bytes)
    return Contents(load.records, entries, refused)
