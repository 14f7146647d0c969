"""The roles, each with offsets of its own, and the kinds of worker that play them."""

import pkgutil
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, cast

from streams.config import Settings
from streams.errors import BadRequest
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.service.backend import Backend
from streams.service.pipeline.failure_policy import Batch

# Runs in a thread of its own until the event is set.
Job: TypeAlias = Callable[[Backend, threading.Event], None]


class Handler(Protocol):
    """A role's module. `handle` claims the fetch's offsets, and is safe to call again."""

    def handle(self, backend: Backend, fetch: Fetch, *read_ahead: object) -> None: ...

    def follow(self, backend: Backend, batch: Batch) -> None:
        """Does the work of `handle` on a fetch or on failures. Only a follower of the change log has this."""

    def read(self, backend: Backend, records: Iterable[KafkaRecord]) -> object:
        """Decodes records for `handle`, ahead of their turn. Only a role that reads ahead has this."""

    def recover(self, backend: Backend) -> None:
        """Rebuilds from the store what lost records would have said. Only an index has this."""


@dataclass(frozen=True)
class Role:
    """Its code is named by paths under `streams.service`, so that a worker imports only its own role's."""

    name: str
    service: str
    topic_kinds: tuple[str, ...]
    # It reads what producers send, writes to the store, and relays the outbox.
    writes: bool = False
    is_index: bool = False
    reads_ahead: bool = False
    # Its batches have so many times the usual number of records, and of bytes.
    batch_factor: int = 1
    bytes_factor: int = 1
    # The setting that turns it on. Such a role has a worker of its own, and starts from the store.
    needs_setting: str | None = None
    # The function that a worker calls before it reads, and the jobs that it runs beside reading.
    prepare: str | None = None
    jobs: tuple[str, ...] = ()
    # Threads that take turns at Python's default of 5 ms evict each other's batch from the CPU's cache.
    switch_seconds: float = 0.05

    def topics(self, backend: Backend) -> list[str]:
        return [getattr(backend.topics, kind) for kind in self.topic_kinds]

    def handler(self) -> Handler:
        return cast(Handler, _imported(f"{self.service}:"))

    def start(self, backend: Backend) -> list[Job]:
        """Prepares what the role needs, and returns its jobs."""
        if self.prepare:
            _imported(self.prepare)(backend)
        return list(map(_imported, self.jobs))


def _imported(path: str) -> Any:
    return pkgutil.resolve_name(f"streams.service.{path}")


_JOBS_OF_WRITING = (
    "pipeline.standby_relay:relay_until",
    "journal.position:keep_until",
    "write.browse_paths:follow_until",
    "write.hooks:remove_values_until",
    "pipeline.loops:measure_until",
    "admin.upgrades:upgrade_data_until",
)

ROLES = {
    role.name: role
    for role in (
        Role(
            "writer",
            "write.writer_role",
            ("proposals", "snapshots"),
            writes=True,
            reads_ahead=True,
            jobs=_JOBS_OF_WRITING,
        ),
        Role(
            "openlineage",
            "integrations.openlineage_role",
            ("openlineage",),
            writes=True,
            jobs=_JOBS_OF_WRITING,
        ),
        Role(
            "search",
            "indexing.search_role",
            ("changes", "timeseries"),
            is_index=True,
            prepare="indexing.search_role:prepare",
            jobs=(
                "indexing.search_index:keep_upgraded_until",
                "indexing.lost_commits:repair_until",
                "indexing.refreshes:refresh_until",
                "curation.form_assignment:assign_until",
            ),
        ),
        Role(
            "graph",
            "indexing.graph_role",
            ("changes",),
            is_index=True,
            jobs=("admin.upgrades:upgrade_edges_until",),
        ),
        Role("events", "events.events_role", ("changes", "timeseries")),
        Role(
            "neo4j",
            "indexing.neo4j.role",
            ("changes",),
            is_index=True,
            reads_ahead=True,
            batch_factor=8,
            bytes_factor=2,
            needs_setting="neo4j_url",
            prepare="indexing.neo4j.role:prepare",
            jobs=("indexing.neo4j.fill:fill_until",),
            switch_seconds=0.001,  # each of its many short statements may wait so long for the reading ahead
        ),
    )
}

# A worker of one of these kinds plays several roles, or none. Any other kind is a role's name.
FOLLOWERS, RELAY = "followers", "relay"
WORKERS: dict[str, list[Role]] = {name: [role] for name, role in ROLES.items()} | {
    FOLLOWERS: [role for role in ROLES.values() if not (role.writes or role.needs_setting)],
    RELAY: [],
}
DEFAULT_WORKERS = ("writer", "openlineage", FOLLOWERS)


def configured_roles(settings: Settings) -> list[Role]:
    """The roles that this deployment has, whether or not it runs their workers."""
    return [it for it in ROLES.values() if not it.needs_setting or getattr(settings, it.needs_setting)]


def roles_of(worker: str) -> list[Role]:
    if worker not in WORKERS:
        raise BadRequest(f'"{worker}" is not a role; a worker is one of {", ".join(WORKERS)}')
    return WORKERS[worker]


def role_named(name: str) -> Role:
    if name not in ROLES:
        raise BadRequest(f'"{name}" is not a role; the roles are {", ".join(ROLES)}')
    return ROLES[name]
