"""Legacy snapshots: each aspect in one becomes an UPSERT."""

from typing import Any

from streams.model.limits import MAX_SNAPSHOT_ASPECTS
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json, payload_name
from streams.model.pipeline.records import ChangeType, Proposal
from streams.model.text import quoted
from streams.model.validation.counts import too_many
from streams.translate.datahub.avro_values import payload_value
from streams.translate.datahub.batches import take_batch
from streams.translate.datahub.fields import expect, invalid, payload_of, too_deep
from streams.translate.datahub.system_metadata import system_metadata_of


def proposals_of_event(model: Model, event: Json) -> list[Proposal]:
    """The proposals in a MetadataChangeEvent, from a file or from fastavro with `return_named_type`."""
    return proposals_of_snapshot(model, event.get("proposedSnapshot"), event.get("systemMetadata"))


def proposals_of_snapshot(model: Model, snapshot: object, system_metadata: object = None) -> list[Proposal]:
    """One UPSERT for each aspect. Raises `Refusal` for a wrong outline; a wrong aspect fails later."""
    snapshot_name, body = _named(snapshot, "proposedSnapshot")
    fields: Json = expect(dict, body, "proposedSnapshot")
    urn = expect(str, fields.get("urn"), "proposedSnapshot.urn")
    aspects: list[Any] = expect(list, fields.get("aspects"), "proposedSnapshot.aspects")
    if len(aspects) > MAX_SNAPSHOT_ASPECTS:
        raise too_many("the snapshot", MAX_SNAPSHOT_ASPECTS, "aspects")
    entity_type = _entity_type(model, snapshot_name)
    try:
        shared = system_metadata_of(system_metadata)
        payloads = [_aspect(model, aspect, index) for index, aspect in enumerate(aspects)]
    except RecursionError:
        raise too_deep() from None
    proposals = (
        Proposal(entity_type, urn, ChangeType.UPSERT, name, payload, system_metadata=shared)
        for name, payload in payloads
    )
    return take_batch(proposals, "the snapshot")


def _entity_type(model: Model, snapshot_name: str) -> str:
    named = snapshot_name.rpartition(".")[2].removesuffix("Snapshot")
    entity = model.find_entity(named)
    return entity.name if entity else named


def _aspect(model: Model, member: object, index: int) -> tuple[str, bytes]:
    record_name, value = _named(member, f"proposedSnapshot.aspects[{index}]")
    spec = model.aspects_by_record.get(payload_name(record_name))
    payload = payload_of(payload_value(spec.record if spec else None, value))
    return spec.name if spec else record_name, payload


def _named(member: object, path: str) -> tuple[str, Any]:
    if isinstance(member, tuple):
        return member[0], member[1]
    if isinstance(member, dict) and len(member) == 1:
        return next(iter(member.items()))
    raise invalid(path, f"expected an object whose one key names a type, not {quoted(member)}")
