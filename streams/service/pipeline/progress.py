"""Measures each role's lag, and waits until there is none."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple, TypeVar

from streams.errors import StreamsError
from streams.model.pipeline.fetch import PartitionId
from streams.model.pipeline.hooks import HookKind
from streams.retry import Stopping, until_available
from streams.service.backend import Backend
from streams.service.journal.roll_forward import ensure_current
from streams.service.pipeline.heartbeat import SILENT_SECONDS
from streams.service.pipeline.roles import ROLES, Role
from streams.storage.ports.queues import HookBacklog
from streams.storage.ports.unit_of_work import UnitOfWork

T = TypeVar("T")

_POLL_SECONDS = 0.05


class WaitTimedOut(StreamsError):
    """A wait ran out of time. The message names the stage that was still busy."""


class PartitionLag(NamedTuple):
    topic: str
    partition: int
    offset: int
    end: int

    @property
    def lag(self) -> int:
        return max(self.end - self.offset, 0)


def partition_lags(backend: Backend, role: Role) -> list[PartitionLag]:
    ends = _end_offsets(backend, [role])
    stored = _stored(backend, role)
    return [PartitionLag(it.topic, it.partition, stored.get(it, 0), end) for it, end in sorted(ends.items())]


def lags_by_group(backend: Backend, topic_kind: str) -> dict[str, list[PartitionLag]]:
    """The lag on one topic, for each consumer group that reads it."""
    topic = getattr(backend.topics, topic_kind)
    return {
        backend.group(role.name): [each for each in partition_lags(backend, role) if each.topic == topic]
        for role in ROLES.values()
        if topic_kind in role.topic_kinds
    }


def wait_until_idle(
    backend: Backend, timeout: float | None = 300, roles: Collection[str] = tuple(ROLES)
) -> None:
    """Waits until all that had been published is stored, in the change log, and read by the roles.

    What is published meanwhile is not waited for. Only the writers' stages and hooks cause further changes,
    so one pass is enough.
    """
    wait = _Waiter(timeout)
    chosen = [ROLES[name] for name in roles]
    _pass_writers(backend, wait, chosen)
    if any(role.writes for role in chosen):
        _pass_hooks(backend, wait, HookKind.REMOVE_VALUES, "a writer, to remove a deleted property's values")
        if "search" in roles:
            _pass_hooks(backend, wait, HookKind.ASSIGN_FORM, "the search role, to assign a form")
    _pass_followers(backend, wait, chosen)


def wait_until_searchable(backend: Backend, stopping: threading.Event) -> None:
    """Waits until all proposals that had been published are in search. It does not wait for hooks."""
    wait, chosen = _Waiter(None, stopping), [ROLES["writer"], ROLES["search"]]
    _pass_writers(backend, wait, chosen)
    _pass_followers(backend, wait, chosen)


def wait_for_index_upgrade(backend: Backend, timeout: float | None) -> None:
    """Returns once no search index is being rebuilt in a new format."""
    from streams.service.indexing.search_index import is_upgrading

    _Waiter(timeout).until(lambda: "the search role to rebuild its index" if is_upgrading(backend) else None)


def wait_for_index_check(backend: Backend, timeout: float | None) -> None:
    """Returns once a running search role has checked its index after the last roll-forward."""

    def stage(work: UnitOfWork) -> str | None:
        state, roles = work.journal.state(), {it.role for it in work.workers.live(SILENT_SECONDS)}
        is_due = state.search_term != state.term and "search" in roles
        return "the search role to check its index against the store" if is_due else None

    _Waiter(timeout).until(lambda: backend.storage.run(stage))


def _pass_writers(backend: Backend, wait: "_Waiter", roles: list[Role]) -> None:
    wait.ask(lambda: ensure_current(backend))
    if writing := [role for role in roles if role.writes]:
        _pass_topics(backend, wait, writing)
        queued = wait.ask(lambda: backend.storage.run(lambda work: work.browse_paths.causes()))
        wait.until(lambda: _paths_stage(backend, queued))


def _pass_hooks(backend: Backend, wait: "_Waiter", kind: HookKind, stage: str) -> None:
    def backlog() -> HookBacklog:
        return backend.storage.read(lambda work: work.hooks.backlog())[kind]

    if last := wait.ask(backlog).last:
        wait.until(lambda: stage if 0 < backlog().first <= last else None)


def _pass_followers(backend: Backend, wait: "_Waiter", roles: list[Role]) -> None:
    last_id = wait.ask(lambda: backend.storage.run(lambda work: work.outbox.backlog()).last_id or 0)
    wait.until(lambda: _outbox_stage(backend, last_id))
    _pass_topics(backend, wait, [role for role in roles if not role.writes])
    if ROLES["search"] in roles:
        from streams.service.indexing.search_index import refresh

        wait.ask(lambda: refresh(backend))


def _pass_topics(backend: Backend, wait: "_Waiter", roles: list[Role]) -> None:
    ends = wait.ask(lambda: _end_offsets(backend, roles)) if roles else {}
    for role in roles:
        wait.until(lambda role=role: _role_stage(backend, role, ends))  # type: ignore[misc]


def _role_stage(backend: Backend, role: Role, ends: Mapping[PartitionId, int]) -> str | None:
    stored, topics = _stored(backend, role), role.topics(backend)
    left = sum(max(end - stored.get(each, 0), 0) for each, end in ends.items() if each.topic in topics)
    return f"the {role.name} role, which has {left} records to read" if left else None


def _paths_stage(backend: Backend, queued: range) -> str | None:
    is_pending = backend.storage.run(lambda work: work.browse_paths.is_pending(queued))
    return "a writer, to bring browse paths up to date" if is_pending else None


def _outbox_stage(backend: Backend, last_id: int) -> str | None:
    backlog = backend.storage.run(lambda work: work.outbox.backlog())
    if backlog.first_id is None or backlog.first_id > last_id:
        return None
    return f"the outbox, which has {backlog.messages} messages for a writer to send"


def _end_offsets(backend: Backend, roles: Iterable[Role]) -> dict[PartitionId, int]:
    topics = backend.admin.describe({topic for role in roles for topic in role.topics(backend)})
    return backend.admin.ends_by_id(topics.values())


def _stored(backend: Backend, role: Role) -> dict[PartitionId, int]:
    return backend.storage.run(lambda work: work.offsets.read(backend.group(role.name)))


class _Waiter:
    def __init__(self, timeout: float | None, stopping: threading.Event | None = None) -> None:
        self._timeout, self._stopping = timeout, stopping
        self._started = time.monotonic()

    def until(self, busy_stage: Callable[[], str | None]) -> None:
        while stage := self.ask(busy_stage):
            self._check(stage)
            time.sleep(_POLL_SECONDS)

    def ask(self, question: Callable[[], T]) -> T:
        """Waits out an outage like any other stage."""
        return until_available(question, None, on_outage=lambda it: self._check(f"an outage to end: {it}"))

    def _check(self, stage: str) -> None:
        if self._stopping and self._stopping.is_set():
            raise Stopping
        if self._timeout is not None and time.monotonic() - self._started > self._timeout:
            raise WaitTimedOut(f"after {self._timeout:g} s, still waiting for {stage}; see `streams status`")
