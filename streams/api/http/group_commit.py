"""Lets small writes that are queued on one route share a slot, a thread and a transaction.

No write waits for others to arrive. A group is only a first try: if one of its writes is refused or
cancelled, or it is slow, nothing has changed, and each write queues again to be done alone.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from fastapi import Request

from streams.api.http.lanes import Ticket
from streams.api.http.scheduler import QUICK_SECONDS, Job, Kind
from streams.cancellation import Cancellation

Part = TypeVar("Part")

MAX_WRITES = 32


async def run(
    request: Request, alone: Callable[[], None], part: Part, together: Callable[[Sequence[Part]], bool]
) -> None:
    """Does a write, alone or as a part. `together` does all of its parts, or none and returns False."""
    with closing(_Write(request, alone, part, together)) as write:
        await write.run()


@dataclass(eq=False, kw_only=True)
class _Member(Ticket):
    part: Any
    group: Future[bool] | None = None


class _Write(Job[None]):
    def __init__(
        self, request: Request, alone: Callable[[], None], part: Any, together: Callable[[Any], bool]
    ) -> None:
        super().__init__(request, Kind.WRITE, alone)
        self._together = together
        self._ticket = _Member(self._ticket.route, self._ticket.cancellation, self._wake, part=part)

    async def run(self) -> None:
        member = self._ticket
        assert isinstance(member, _Member)
        self._lane.join(member)
        if not member.is_admitted:
            await self._sleep(self._lane.wait_seconds)
        if not member.group:
            self._check_admitted()
            self._lead(member)
        if member.group:
            if await self._is_done_in(member.group):
                return
            if self._has_ended:
                raise self._reason()
            self._lane.leave(member)
            self._ticket, self._result = Ticket(member.route, Cancellation(), self._wake), None
            self._lane.join(self._ticket)
        await self._run_in_turn()

    def _lead(self, leader: _Member) -> None:
        """Starts a group in this write's slot, if others are queued."""
        queued = [it for it in self._lane.queued(leader.route) if isinstance(it, _Member)][: MAX_WRITES - 1]
        if queued:
            parts = [it.part for it in (leader, *queued)]
            leader.group = self._scheduler.start(leader, partial(self._together, parts))
            for other in queued:
                self._lane.leave(other)
                other.group, other.cancellation = leader.group, leader.cancellation
                other.on_admitted()

    async def _is_done_in(self, group: Future[bool]) -> bool:
        """Waits for the group. After False it has changed nothing, and never will."""
        self._follow(group)
        if not group.done() and not self._has_ended:
            await self._sleep(QUICK_SECONDS)
        if self._ticket.cancellation.cancel():
            return False
        while not group.done():
            self._lane.leave(self._ticket)
            await self._sleep(None)
        return group.result()
