"""Measures each role's lag, and waits until there is none."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import StrEnum, auto
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec import Struct

from streams.errors import StreamsError
from streams.model.pipeline.fetch import PartitionId
from streams.model.pipeline.hooks import HookKind
from streams.retry import Stopping, until_available
from streams.service.backend import Backend
from streams.service.journal.roll_forward import ensure_current
from streams.service.pipeline.heartbeat import SILENT_SECONDS
from streams.service.pipeline.roles import ROLES, Role, configured_roles, role_named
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


class Stage(StrEnum):
    """The steps from a proposal to a search result, in their order."""

    JOURNAL = auto()
    INPUTS = auto()
    BROWSE_PATHS = auto()
    REMOVED_VALUES = auto()
    FORMS = auto()
    OUTBOX = auto()
    CHANGES = auto()
    REFRESH = auto()
    NEO4J_FILL = auto()


class Mark(Struct, frozen=True, omit_defaults=True):
    """The work that a stage had when a wait reached it: the ends of topics, or a range of a queue's ids."""

    ends: list[tuple[PartitionId, int]] = []
    first: int = 0
    last: int = 0


class Wait(Struct, frozen=True):
    """What is left of a wait. It holds all its state, so any process can take it on."""

    roles: list[str]
    stages: list[Stage]
    # Of the first stage.
    mark: Mark | None = None
    busy: str | None = None


_HOOKS = {
    Stage.REMOVED_VALUES: (HookKind.REMOVE_VALUES, "a writer, to remove a deleted property's values"),
    Stage.FORMS: (HookKind.ASSIGN_FORM, "the search role, to assign a form"),
}


def partition_lags(backend: Backend, role: Role) -> list[PartitionLag]:
    ends = _end_offsets(backend, [role])
    stored = _stored(backend, role)
    return [PartitionLag(it.topic, it.partition, stored.get(it, 0), end) for it, end in sorted(ends.items())]


def lags_by_group(backend: Backend, topic_kind: str) -> dict[str, list[PartitionLag]]:
    """The lag on one topic, for each consumer group that reads it."""
    topic = getattr(backend.topics, topic_kind)
    return {
        backend.group(role.name): [each for each in partition_lags(backend, role) if each.topic == topic]
        for role in configured_roles(backend.settings)
        if topic_kind in role.topic_kinds
    }


def wait_until_idle(
    backend: Backend, timeout: float | None = 300, roles: Collection[str] | None = None
) -> None:
    """Waits until all that had been published is stored, in the change log, and read by the roles.

    What is published meanwhile is not waited for. Only the writers' stages and hooks cause further changes,
    so one pass is enough.
    """
    if roles is None:
        roles = [it.name for it in configured_roles(backend.settings)]
    follow(partial(advance, backend), _wait_for(roles), timeout)


def wait_until_searchable(backend: Backend, stopping: threading.Event) -> None:
    """Waits until all proposals that had been published are in search. It does not wait for hooks."""
    wait = Wait(["writer", "search"], [it for it in Stage if it not in (*_HOOKS, Stage.NEO4J_FILL)])
    follow(partial(advance, backend), wait, None, stopping)


def advance(backend: Backend, wait: Wait | None) -> Wait:
    """Passes the stages that are done, and gives the rest of the wait. It does not block.

    None begins a wait for the writers, and for each other role that has a worker: a deployment may lack one.
    """
    if wait is None:
        workers = backend.storage.run(lambda work: work.workers.live(SILENT_SECONDS))
        wait = _wait_for({"writer", *(worker.role for worker in workers)} & ROLES.keys())
    roles, mark = [role_named(name) for name in wait.roles], wait.mark
    for number, stage in enumerate(wait.stages):
        mark = mark or _begin(backend, stage, roles)
        if busy := _busy(backend, stage, roles, mark):
            return Wait(wait.roles, wait.stages[number:], mark, busy)
        mark = None
    return Wait(wait.roles, [])


def follow(
    step: Callable[[Wait | None], Wait],
    wait: Wait | None,
    timeout: float | None,
    stopping: threading.Event | None = None,
    poll_seconds: float = _POLL_SECONDS,
) -> None:
    """Takes steps until the wait is over, also through an outage. Raises `WaitTimedOut`."""

    def busy_stage() -> str | None:
        nonlocal wait
        return (wait := step(wait)).busy

    _Waiter(timeout, stopping).until(busy_stage, poll_seconds)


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


def _wait_for(roles: Collection[str]) -> Wait:
    writes, searches = any(ROLES[name].writes for name in roles), "search" in roles
    applies = dict.fromkeys((Stage.INPUTS, Stage.BROWSE_PATHS, Stage.REMOVED_VALUES), writes)
    applies |= {Stage.FORMS: writes and searches, Stage.REFRESH: searches, Stage.NEO4J_FILL: "neo4j" in roles}
    return Wait(list(roles), [stage for stage in Stage if applies.get(stage, True)])


def _begin(backend: Backend, stage: Stage, roles: list[Role]) -> Mark:
    """Notes the work that the stage has now. A stage that is only one step is done here."""
    match stage:
        case Stage.JOURNAL:
            ensure_current(backend)
        case Stage.INPUTS | Stage.CHANGES if readers := _readers(stage, roles):
            # Acknowledged records can be behind an open transaction, or in one that Kafka has yet to close.
            return Mark(list(_end_offsets(backend, readers, uncommitted=True).items()))
        case Stage.BROWSE_PATHS:
            queued = backend.storage.run(lambda work: work.browse_paths.causes())
            return Mark(first=queued.start, last=queued.stop - 1)
        case Stage.REMOVED_VALUES | Stage.FORMS:
            return Mark(last=backend.storage.read(lambda work: work.hooks.backlog())[_HOOKS[stage][0]].last)
        case Stage.OUTBOX:
            return Mark(last=backend.storage.run(lambda work: work.outbox.backlog()).last_id or 0)
        case Stage.REFRESH:
            from streams.service.indexing.search_index import refresh

            refresh(backend)
    return Mark()


def _busy(backend: Backend, stage: Stage, roles: list[Role], mark: Mark) -> str | None:
    """Names what still has some of the marked work to do."""
    match stage:
        case Stage.INPUTS | Stage.CHANGES:
            busy = (_role_stage(backend, role, dict(mark.ends)) for role in _readers(stage, roles))
            return next(filter(None, busy), None)
        case Stage.BROWSE_PATHS:
            return _paths_stage(backend, range(mark.first, mark.last + 1))
        case Stage.REMOVED_VALUES | Stage.FORMS if mark.last:
            kind, worker = _HOOKS[stage]
            first = backend.storage.read(lambda work: work.hooks.backlog())[kind].first
            return worker if 0 < first <= mark.last else None
        case Stage.OUTBOX:
            return _outbox_stage(backend, mark.last)
        case Stage.NEO4J_FILL if backend.settings.neo4j_url:
            from streams.service.indexing.neo4j.fill import why_unfilled

            return "the neo4j role, to fill Neo4j from the store" if why_unfilled(backend) else None
    return None


def _readers(stage: Stage, roles: list[Role]) -> list[Role]:
    return [role for role in roles if role.writes == (stage is Stage.INPUTS)]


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


def _end_offsets(
    backend: Backend, roles: Iterable[Role], uncommitted: bool = False
) -> dict[PartitionId, int]:
    topics = backend.admin.describe({topic for role in roles for topic in role.topics(backend)})
    return backend.admin.ends_by_id(topics.values(), uncommitted)


def _stored(backend: Backend, role: Role) -> dict[PartitionId, int]:
    return backend.storage.run(lambda work: work.offsets.read(backend.group(role.name)))


class _Waiter:
    def __init__(self, timeout: float | None, stopping: threading.Event | None = None) -> None:
        self._timeout, self._stopping = timeout, stopping
        self._started = time.monotonic()

    def until(self, busy_stage: Callable[[], str | None], poll_seconds: float = _POLL_SECONDS) -> None:
        while stage := self.ask(busy_stage):
            self._check(stage)
            time.sleep(poll_seconds)

    def ask(self, question: Callable[[], T]) -> T:
        """Waits out an outage like any other stage."""
        return until_available(question, None, on_outage=lambda it: self._check(f"an outage to end: {it}"))

    def _check(self, stage: str) -> None:
        if self._stopping and self._stopping.is_set():
            raise Stopping
        if self._timeout is not None and time.monotonic() - self._started > self._timeout:
            raise WaitTimedOut(f"after {self._timeout:g} s, still waiting for {stage}; see `streams status`")
