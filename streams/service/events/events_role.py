"""The events role: turns the change log into events on PlatformEvent_v1, at least once."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import orjson
from msgspec.structs import replace

from streams.errors import Refusal
from streams.kafka.messages.changes import decode_change, peek
from streams.kafka.messages.events import marked_as_clipped, write_events
from streams.kafka.messages.message import Message
from streams.model.metamodel.schema import Json
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.model.pipeline.records import Change, ChangeType
from streams.projections.events import platform_events
from streams.projections.events.differs import PROCESS_RUN
from streams.projections.events.platform_events import PlatformEvent
from streams.projections.events.value_differs import run_parents
from streams.service.backend import Backend
from streams.service.lineage.impact import schema_impact_events
from streams.service.read.entities import get_entities

log = logging.getLogger(__name__)

_RESTATE = ChangeType.RESTATE
_IMPACT_EVENT = "schemaImpactEvent"
_RUN_RELATIONSHIPS = "dataProcessInstanceRelationships"
# Any entity's URN fits, and so does the key that is made from this much in the smallest message.
_CLIPPED_KEY_CHARACTERS = 2500


def handle(backend: Backend, fetch: Fetch) -> None:
    """Publishes a fetch's events and then moves the offsets, so a crash may repeat but not lose one."""
    if changes := list(_changes(backend, _unconsumed(backend, fetch))):
        backend.publisher.publish(event_messages(backend, changes))
    backend.storage.run(lambda work: work.offsets.claim(fetch))


def event_messages(backend: Backend, changes: Sequence[Change]) -> Iterator[Message]:
    model, topic, limit = backend.model, backend.topics.events, backend.settings.max_message_bytes
    frame, parents = backend.schemas.frame(topic), _run_parents(backend, changes)
    for change in changes:
        events = platform_events.platform_events_of(model, change, parents.get((change.urn, change.aspect)))
        impacts = [(_IMPACT_EVENT, change.urn, it) for _, it in schema_impact_events(backend, [change])]
        for event in chain(events, impacts):
            name, urn, payload = event
            [message] = write_events(topic, frame, change.revision, [(name, urn, orjson.dumps(payload))])
            yield message if message.size() <= limit else _clipped(topic, frame, change, event, limit)


def _clipped(topic: str, frame: bytes, change: Change, event: PlatformEvent, limit: int) -> Message:
    name, urn, payload = event
    shorter = name, urn[:_CLIPPED_KEY_CHARACTERS], platform_events.clipped(payload, limit // 2)
    return marked_as_clipped(write_events(topic, frame, change.revision, [shorter])[0])


def _unconsumed(backend: Backend, fetch: Fetch) -> list[KafkaRecord]:
    """Claims the fetch and rolls that back, so that a stale one publishes nothing out of order."""
    with backend.storage.unit_of_work(discard=True) as work:
        return work.offsets.claim(fetch)


def _changes(backend: Backend, records: Iterable[KafkaRecord]) -> Iterator[Change]:
    markers, schemas = platform_events.event_markers(backend.model), backend.schemas
    for record in records:
        head = peek(record)
        if head is None or (text := markers.get(head.aspect)) is None:
            continue
        if text not in (record.value or b"") and not head.previous_omitted:
            continue
        try:
            change = decode_change(schemas, record, head)
        except Refusal as refusal:
            log.warning("skipped %s:%d at %d: %s", record.topic, record.partition, record.offset, refusal)
            continue
        if change.change_type is _RESTATE:
            continue
        if not change.previous_omitted:
            yield change
        elif whole := _with_previous(backend, change):
            yield whole


def _with_previous(backend: Backend, change: Change) -> Change | None:
    with backend.storage.unit_of_work() as work:
        previous = work.versions.replaced_by(change)
    if previous is None:
        log.warning("no events for %s of %s: its old value is no longer kept", change.aspect, change.urn)
        return None
    return replace(change, previous_json=previous.json, previous_omitted=False)


def _run_parents(backend: Backend, changes: Sequence[Change]) -> dict[tuple[str, str], Json]:
    runs = {change.urn for change in changes if change.aspect == PROCESS_RUN}
    entities = get_entities(backend, runs, [_RUN_RELATIONSHIPS]) if runs else {}
    return {
        (urn, PROCESS_RUN): run_parents(stored.value())
        for urn, entity in entities.items()
        for stored in entity.aspects.values()
    }
