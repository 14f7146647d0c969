"""Bounds the proposals that one request or snapshot expands to."""

from collections.abc import Iterable

import orjson

from streams.model.limits import MAX_BATCH_ENVELOPE_BYTES, MAX_BATCH_ITEMS
from streams.model.pipeline.records import Proposal
from streams.model.validation.counts import too_many


def take_batch(proposals: Iterable[Proposal], what: str = "the request") -> list[Proposal]:
    """Lists the proposals, and raises `Refusal` at the first one past a limit.

    An entity's URN and system metadata are sent once, but each of its aspects is stored with a copy.
    """
    taken: list[Proposal] = []
    size = 0
    for proposal in proposals:
        taken.append(proposal)
        size += len(proposal.entity_type) + len(proposal.urn or "") + _metadata_bytes(proposal)
        if len(taken) > MAX_BATCH_ITEMS:
            raise too_many(what, MAX_BATCH_ITEMS, "proposals")
        if size > MAX_BATCH_ENVELOPE_BYTES:
            things = "bytes of URNs and system metadata, counted once an aspect"
            raise too_many(what, MAX_BATCH_ENVELOPE_BYTES, things)
    return taken


def _metadata_bytes(proposal: Proposal) -> int:
    try:
        return len(orjson.dumps(proposal.system_metadata))
    except orjson.JSONEncodeError:
        return 0  # it fails alone, when it is checked
