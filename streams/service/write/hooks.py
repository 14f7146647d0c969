"""Runs hooks, a bounded transaction at a time, and finds the entities that hold a deleted property's values.

A write queues its hook in its own transaction. A step stores its changes and the hook's new position in one
transaction too, and both are in the journal, so neither a crash nor a restore loses or repeats a step.
"""

import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from streams.errors import Refusal
from streams.model.pipeline.hooks import Hook, HookKind
from streams.retry import Stopping, until_available
from streams.rules.aspects.property_values import VALUES
from streams.rules.curation.hooks import take_step
from streams.rules.entity_state import EntityState
from streams.service.backend import Backend
from streams.service.write import bulk_edits, outbox
from streams.service.write.transaction import Write, commit
from streams.storage.ports.unit_of_work import UnitOfWork

POLL_SECONDS = 0.5
_HOOKS_AT_ONCE = 1000

# Is told of the entities of each step that has been committed.
OnStep = Callable[[Sequence[str]], None]


def queued(backend: Backend, kind: HookKind, urn: str | None = None) -> list[Hook]:
    return backend.storage.read(lambda work: work.hooks.queued(kind, _HOOKS_AT_ONCE, urn))


def stop_if(stopping: threading.Event) -> OnStep:
    def check(_: Sequence[str]) -> None:
        if stopping.is_set():
            raise Stopping

    return check


def remove_values_until(backend: Backend, stopping: threading.Event) -> None:
    """Removes the values of deleted properties until told to stop. Every writer runs this."""
    work = partial(remove_values, backend, on_step=stop_if(stopping))
    while not stopping.wait(POLL_SECONDS):
        until_available(work, "the values of a deleted property are waiting", stopping)


def remove_values(backend: Backend, urn: str | None = None, on_step: OnStep = lambda _: None) -> bool:
    """Finishes the queued hooks of one property, or of all, and returns whether there were any."""
    hooks = queued(backend, HookKind.REMOVE_VALUES, urn)
    for hook in hooks:
        finish(backend, hook, bulk_edits.pages_mentioning(backend, VALUES, hook.urn, hook.after), on_step)
    return bool(hooks)


def finish(backend: Backend, hook: Hook, pages: Iterable[Sequence[str]], on_step: OnStep) -> None:
    """Takes a hook through pages of URNs, which are in order. Workers that do so at once take turns."""

    def step(urns: Sequence[str]) -> _Step:
        outbox.wait_for_room(backend)
        return _Step(hook, urns)

    for page in pages:
        for passed in bulk_edits.commit_in_batches(backend, _yet_to_pass(hook, page), step, dry_run=False):
            if passed is None:
                return
            on_step(passed)
    end(backend, hook)


def end(backend: Backend, hook: Hook, fault: Refusal | None = None) -> None:
    """Takes a hook off the queue. A fault is kept as a failure."""
    commit(backend, _Step(hook, (), fault))


def end_those_of_run(backend: Backend, run_id: str) -> None:
    """Stops the assignments of forms that would write under this run id or submission."""
    for hook in queued(backend, HookKind.ASSIGN_FORM):
        if run_id in (hook.system_metadata.get("runId"), hook.origin.submission):
            end(backend, hook)


def _yet_to_pass(hook: Hook, urns: Sequence[str]) -> Sequence[str]:
    return urns[bisect_right(urns, hook.after) :]


class _Step(Write[Sequence[str] | None]):
    """Takes a hook through these URNs, and gives those that it had yet to pass. None if it has ended."""

    def __init__(self, hook: Hook, urns: Sequence[str], fault: Refusal | None = None) -> None:
        self._hook, self._urns, self._fault = hook, urns, fault

    def claim(self, work: UnitOfWork) -> Iterable[str]:
        self._stored = work.hooks.lock(self._hook)
        self._left = _yet_to_pass(self._stored, self._urns) if self._stored else ()
        # With its own entity locked, the form or the property cannot be deleted or defined meanwhile.
        return [self._hook.urn, *self._left]

    def decide(self, work: UnitOfWork, state: EntityState) -> Sequence[str] | None:
        if self._stored is None:
            return None
        if self._urns and not self._left:  # another worker is ahead
            return ()
        return None if take_step(state, self._stored, self._left, self._fault).is_done else self._left
