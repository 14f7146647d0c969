"""Runs hooks, a bounded transaction at a time, and finds the entities that hold a deleted property's values.

A write queues its hook in its own transaction. A step stores its changes and the hook's new position in one
transaction too, and both are in the journal, so neither a crash nor a restore loses or repeats a step.
"""

import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import orjson

from streams.model.pipeline.hooks import Hook, HookKind
from streams.model.pipeline.write_set import OverBudget
from streams.retry import Stopping, until_available
from streams.rules.curation.hooks import VALUES, take_step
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
        finish(backend, hook, _holders(backend, hook), on_step)
    return bool(hooks)


def finish(backend: Backend, hook: Hook, pages: Iterable[Sequence[str]], on_step: OnStep) -> None:
    """Takes a hook through pages of URNs, which are in order. Workers that do so at once take turns."""
    size = bulk_edits.BATCH_ENTITIES
    for page in pages:
        while page and hook.after < page[-1]:
            outbox.wait_for_room(backend)
            step = _Step(hook, page, size)
            if size > 1:
                step.max_bytes = backend.settings.batch_bytes
            try:
                moved = commit(backend, step)
            except OverBudget:
                size //= 2
                continue
            if moved is None or moved.is_done:
                return
            hook, size = moved, min(size + size // 4 + 1, bulk_edits.BATCH_ENTITIES)
            on_step(step.urns)
    end(backend, hook)


def end(backend: Backend, hook: Hook, fault: str | None = None) -> None:
    """Takes a hook off the queue. A fault is kept as a failure."""
    commit(backend, _Step(hook, (), 0, fault))


def _holders(backend: Backend, hook: Hook) -> Iterator[list[str]]:
    after = hook.after
    while True:
        with backend.storage.unit_of_work() as work:
            page = work.aspects.urns_mentioning(VALUES, orjson.dumps(hook.urn), after, bulk_edits.PAGE)
        yield page
        if len(page) < bulk_edits.PAGE:
            return
        after = page[-1]


class _Step(Write[Hook | None]):
    """Takes a hook through the next URNs of a page. It gives the hook as it then stands, or None if gone."""

    def __init__(self, hook: Hook, page: Sequence[str], size: int, fault: str | None = None) -> None:
        self._hook, self._page, self._size, self._fault = hook, page, size, fault

    def claim(self, work: UnitOfWork) -> Iterable[str]:
        self._stored = work.hooks.lock(self._hook)
        start = bisect_right(self._page, self._stored.after) if self._stored else len(self._page)
        self.urns = self._page[start : start + self._size]
        # With its own entity locked, the form or the property cannot be deleted or defined meanwhile.
        return [self._hook.urn, *self.urns]

    def decide(self, work: UnitOfWork, state: EntityState) -> Hook | None:
        if self._stored is None or (self._page and not self.urns):  # another worker is ahead
            return self._stored
        return take_step(state, self._stored, self.urns, self._fault)
