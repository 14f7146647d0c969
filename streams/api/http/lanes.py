"""A bounded queue for one kind of request, in which routes take turns."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass

from streams.cancellation import Cancellation
from streams.errors import Unavailable


@dataclass(eq=False)
class Ticket:
    """One request's place in a lane."""

    route: str
    cancellation: Cancellation
    on_admitted: Callable[[], None]
    is_admitted: bool = False


class Lane:
    """Admits `slots` requests at once. Call it only from the event loop."""

    def __init__(self, name: str, slots: int, max_queued: int, wait_seconds: float | None) -> None:
        self._name = name
        self._slots = slots
        # Where a slot can be spared, a flood on one route leaves it to the others.
        self._route_slots = slots - 1 if slots > 2 else slots
        self._max_queued = max_queued
        self.wait_seconds = wait_seconds
        self._running: set[Ticket] = set()
        self._queues: dict[str, deque[Ticket]] = {}  # by route, the next to be served first

    def join(self, ticket: Ticket) -> None:
        """Admits or queues the ticket. Raises `Unavailable` if its route's queue is full."""
        if self.is_full(ticket.route):
            raise self.overloaded()
        self._queues.setdefault(ticket.route, deque()).append(ticket)
        self._admit()

    def leave(self, ticket: Ticket) -> None:
        """Gives up the ticket's slot or its place in the queue, if it has either."""
        if ticket in self._running:
            self._running.remove(ticket)
            self._admit()
        elif ticket in (queue := self._queues.get(ticket.route, deque())):
            queue.remove(ticket)
            if not queue:
                del self._queues[ticket.route]

    def queued(self, route: str) -> Collection[Ticket]:
        return self._queues.get(route, ())

    def is_full(self, route: str) -> bool:
        return len(self.queued(route)) >= self._max_queued

    def running(self, route: str) -> int:
        return sum(it.route == route for it in self._running)

    def overloaded(self) -> Unavailable:
        queued = sum(map(len, self._queues.values()))
        detail = f"it is overloaded with {self._name} ({len(self._running)} running, {queued} queued)"
        awaited = {it.cancellation.waiting_for for it in self._running}
        if len(awaited) == 1 and None not in awaited:
            detail += f", and those running are waiting for {awaited.pop()}"
        return Unavailable("the API", f"{detail}. Nothing was changed")

    def _admit(self) -> None:
        while len(self._running) < self._slots and (
            route := next(filter(self._has_room, self._queues), None)
        ):
            queue = self._queues.pop(route)
            ticket = queue.popleft()
            if queue:
                self._queues[route] = queue
            self._running.add(ticket)
            ticket.is_admitted = True
            ticket.on_admitted()

    def _has_room(self, route: str) -> bool:
        return self.running(route) < self._route_slots
