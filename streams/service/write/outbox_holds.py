"""Holds back the outbox's messages that Kafka refuses, and those behind them, while the others go on.

A hold is on one key of a topic, or on the whole topic, and no message is under two. Held messages stay in
their rows, so they keep their order.
"""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from streams.kafka.messages.message import Message
from streams.kafka.messages.refusals import Refused
from streams.service.backend import Backend
from streams.service.write.outbox import row_of, unpack_messages
from streams.storage.ports.pipeline import Hold
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)


def publish_rows(
    backend: Backend, work: UnitOfWork, rows: Mapping[int, Sequence[Message]], now_ms: int
) -> list[int]:
    """Publishes the rows' messages, and returns the ids of the rows that went out whole."""
    holds = work.outbox.holds()
    scopes = {_scope(it) for it in holds}
    free = list(chain.from_iterable(rows.values()))
    if scopes:
        free = [it for it in free if not _is_held(it, scopes)]
    refusals = {id(free[n]): it for n, it in backend.publisher.publish_or_hold(free, now_ms).items()}
    if not (holds or refusals):
        return list(rows)

    whole: list[int] = []
    added: dict[object, Hold] = {}
    for row_id, messages in rows.items():
        if left := [it for it in messages if id(it) in refusals or _is_held(it, scopes)]:
            work.outbox.hold_row(row_id, row_of(left))
        else:
            whole.append(row_id)
        for message in left:
            if refused := refusals.get(id(message)):
                hold = _hold(message, row_id, refused)
                added.setdefault(_scope(hold), hold)
    for topic, new in by_topic(added.values()).items():
        log.error("the outbox holds messages back: %s; %s", new[0].cause, new[0].cure)
        work.outbox.set_holds(topic, _merged([*new, *(it for it in holds if it.topic == topic)]))
    return whole


def retry_held(backend: Backend, work: UnitOfWork) -> None:
    """Tries one held message of each topic. Unless it is refused as before, the topic's holds are lifted."""
    for topic, holds in by_topic(work.outbox.holds()).items():
        hold = random.choice(holds)  # a limit may have been raised enough for some only
        row = work.outbox.read(hold.first_row)
        messages = unpack_messages(row.messages) if row else []
        if first := next((it for it in messages if _is_held(it, {_scope(hold)})), None):
            refused = backend.publisher.publish_or_hold([first], work.journal.current_clock() // 1000).get(0)
            if refused is None:
                work.outbox.hold_row(hold.first_row, row_of([it for it in messages if it is not first]))
            elif refused.cause == hold.cause:
                continue
        work.outbox.lift_holds(topic)


def by_topic(holds: Iterable[Hold]) -> dict[str, list[Hold]]:
    grouped = defaultdict(list)
    for hold in holds:
        grouped[hold.topic].append(hold)
    return grouped


def _hold(message: Message, row_id: int, refused: Refused) -> Hold:
    key = None if refused.topic_wide else message.key
    return Hold(message.topic, key, refused.topic_wide, row_id, refused.cause, refused.cure)


def _merged(holds: list[Hold]) -> list[Hold]:
    """Lets a hold on the whole topic take the place of those on its keys."""
    if wide := next((it for it in holds if it.is_topic_wide), None):
        return [wide._replace(first_row=min(it.first_row for it in holds))]
    return holds


def _scope(hold: Hold) -> object:
    return hold.topic if hold.is_topic_wide else (hold.topic, hold.key)


def _is_held(message: Message, scopes: set[object]) -> bool:
    return message.topic in scopes or (message.topic, message.key) in scopes
