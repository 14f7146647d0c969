"""The state of the pipeline, for `streams status` and the web page."""

import re

from msgspec import Struct

from streams.service.backend import Backend
from streams.service.pipeline.progress import partition_lags
from streams.service.pipeline.roles import ROLES

# Workers report every two seconds.
_SILENT_SECONDS = 8


class RoleStatus(Struct, frozen=True):
    role: str
    group: str
    topics: list[str]
    lag: int
    # The sum of its offsets; two readings give a rate.
    consumed: int


class PipelineStatus(Struct, frozen=True):
    endpoints: dict[str, str]
    workers: list[dict[str, object]]
    roles: list[RoleStatus]
    outbox_messages: int
    outbox_oldest_seconds: float
    failed: int
    lost: list[dict[str, object]]


def pipeline_status(backend: Backend) -> PipelineStatus:
    with backend.storage.unit_of_work() as work:
        workers, backlog = work.workers.live(_SILENT_SECONDS), work.outbox.backlog()
        failed, lost = work.failures.count(), work.offsets.recent_lost_ranges()
    roles = []
    for role in ROLES.values():
        lags = partition_lags(backend, role)
        lag, consumed = sum(it.lag for it in lags), sum(it.offset for it in lags)
        roles.append(RoleStatus(role.name, backend.group(role.name), role.topics(backend), lag, consumed))
    return PipelineStatus(
        endpoints=_endpoints(backend),
        workers=[worker._asdict() for worker in workers],
        roles=roles,
        outbox_messages=backlog.messages,
        outbox_oldest_seconds=backlog.oldest_seconds,
        failed=failed,
        lost=[it._asdict() for it in lost],
    )


def _endpoints(backend: Backend) -> dict[str, str]:
    settings = backend.settings
    api = f"http://{settings.api_host}:{settings.api_port}"
    return {
        "api": api,
        "kafka": settings.kafka_bootstrap,
        "schema_registry": _without_credentials(settings.registry_url or f"{api}/schema-registry/api/"),
        "database": backend.storage.address(),
        "search": _without_credentials(settings.search_url),
    }


def _without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)
