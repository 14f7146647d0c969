"""Writes proposals in DataHub's emit modes: synchronous, asynchronous, or waiting for the indexes."""

from collections.abc import Mapping, Sequence

from fastapi import Request

from streams.model.pipeline.records import Proposal
from streams.service.auth.guarded_services import GuardedServices
from streams.service.pipeline.trace import new_trace_id

_SYNC_INDEX_HEADER = "x-datahub-sync-index-update"


def write_for(
    services: GuardedServices, request: Request, proposals: Sequence[Proposal], asynchronous: bool = False
) -> dict[str, str]:
    """Stores or queues the proposals, and returns the reply's headers, which name the trace."""
    trace_id = new_trace_id(len(proposals) if asynchronous else 0)
    if asynchronous:
        services.enqueue(proposals, trace_id)
    else:
        services.store_now(proposals, trace_id)
        everywhere = _asks_for_indexes(request.headers)
        if urns := {
            it.urn for it in proposals if it.urn and (everywhere or _asks_for_indexes(it.headers or {}))
        }:
            services.wait_for_indexes(sorted(urns))
    return {"traceparent": f"00-{trace_id}-{trace_id[16:]}-01"}


def _asks_for_indexes(headers: Mapping[str, str]) -> bool:
    return any(
        name.lower() == _SYNC_INDEX_HEADER and value.lower() == "true" for name, value in headers.items()
    )
