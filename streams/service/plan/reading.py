"""Reads the files of a plan, within its limits."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import orjson
from msgspec.structs import replace

from streams.errors import BadRequest
from streams.model.pipeline.records import Proposal
from streams.model.queries.plan import PlanLimits, RefusedRecord, over_limit
from streams.model.validation.counts import most_values
from streams.rules.proposals.system_metadata import check_aspect_size
from streams.service.backend import Backend
from streams.service.files.load import Load, Problem
from streams.service.files.sources import Source

_PARSED_VALUE_BYTES = 100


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


def trimmed(json: bytes) -> bytes:
    """A copy that is fit to be held. What orjson writes keeps a buffer of 4 KiB, however short it is."""
    return bytes(memoryview(json))


def read_files(backend: Backend, sources: Sequence[Source], limits: PlanLimits) -> Contents:
    """Reads every record before any is checked, so that too many are refused early."""
    entries, refused = deque[Entry](), list[tuple[int, RefusedRecord]]()
    size = envelopes = 0

    def check_count() -> None:
        if len(entries) + len(refused) > limits.proposals:
            raise over_limit("proposals", limits.proposals)

    def refuse(problem: Problem) -> None:
        refused.append((load.records - 1, RefusedRecord(*problem)))
        check_count()

    def accept(proposal: Proposal, position: str) -> Entry:
        check_aspect_size(len(proposal.payload or b""), backend.settings)
        payload = proposal.payload and trimmed(proposal.payload)
        return Entry(load.records, position, replace(proposal, payload=payload))

    load = Load(sources, refuse)
    for entry in load.read(backend.model, backend.settings, accept, "planned"):
        entries.append(entry)
        check_count()
        size += len(entry.proposal.payload or b"")
        if size > limits.value_bytes:
            raise over_limit("bytes of aspects", limits.value_bytes)
        envelopes += _envelope_bytes(entry.proposal)
        if envelopes > limits.envelope_bytes:
            raise over_limit("bytes of URNs, headers and system metadata", limits.envelope_bytes)
    if not entries and not refused:  # a recipe that fails leaves `[]` in its file
        raise BadRequest("the files hold no record to plan; did the recipe that wrote them fail?")
    return Contents(load.records, entries, refused)


def _envelope_bytes(proposal: Proposal) -> int:
    """Estimates the memory of all but the aspect. It is held parsed, where a short value takes much more."""
    text = orjson.dumps([proposal.system_metadata, proposal.headers])
    names = proposal.entity_type, proposal.urn, proposal.aspect, proposal.content_type, proposal.key_payload
    return len(text) + _PARSED_VALUE_BYTES * most_values(text) + sum(len(it or "") for it in names)
