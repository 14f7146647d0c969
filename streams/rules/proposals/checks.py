"""Checks a proposal as far as that is possible without the store."""

from functools import lru_cache

import orjson
from msgspec import Struct

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_RUN_ID_LENGTH
from streams.model.metamodel.registry import AspectSpec, EntitySpec, Model
from streams.model.metamodel.schema import Json
from streams.model.patching import parse_patch
from streams.model.pipeline.records import JSON_TYPE, ChangeType, Proposal
from streams.model.text import quoted
from streams.model.urns.identity import identify, urn_of
from streams.model.validation.validator import canonical_json, parse_payload, validate
from streams.rules.proposals.conditions import Conditions, parse_conditions

# More than half of what connectors send is small values that repeat, such as a status or a container.
_REPEATED_BYTES = 400
# Looking up an enum's member costs as much as a call.
_UPSERT = ChangeType.UPSERT


class Request(Struct, frozen=True, gc=False):
    """A proposal that has passed the checks."""

    proposal: Proposal
    urn: str
    entity: EntitySpec
    aspect: AspectSpec
    # Canonical, and not kept parsed: a batch of parsed values is many times larger.
    # None for a patch, a delete and a bare restate.
    json: bytes | None
    system_metadata: Json
    conditions: Conditions | None
    unknown_fields: int

    def value(self) -> Json:
        return orjson.loads(self.json or b"{}")  # type: ignore[no-any-return]


def check(model: Model, proposal: Proposal) -> Request:
    """Validates a proposal and makes its value canonical. Raises a `Refusal` that names the wrong field."""
    urn, entity = identify_proposal(model, proposal)
    if proposal.aspect is None:
        raise _invalid(f"aspectName: missing; to delete the whole entity, name its key, {entity.key.name}")
    aspect = entity.aspect(proposal.aspect)
    is_plain = proposal.change_type is _UPSERT and proposal.content_type == JSON_TYPE
    if not is_plain:
        _check_change_type(proposal, aspect)
    metadata = _system_metadata(model, proposal.system_metadata) if proposal.system_metadata else {}
    conditions = parse_conditions(proposal.headers) if proposal.headers else None
    payload = (is_plain and proposal.payload) or _payload(proposal)
    if payload is None:
        return Request(proposal, urn, entity, aspect, None, metadata, conditions, 0)
    canonical = _recent_canonical if len(payload) <= _REPEATED_BYTES else _canonical
    json, unknown_fields = canonical(model, aspect, payload)
    return Request(proposal, urn, entity, aspect, json, metadata, conditions, unknown_fields)


def _canonical(model: Model, aspect: AspectSpec, payload: bytes) -> tuple[bytes, int]:
    checked = validate(model, aspect, parse_payload(payload))
    return canonical_json(checked.value), checked.unknown_fields


_recent_canonical = lru_cache(maxsize=512)(_canonical)


def identify_proposal(model: Model, proposal: Proposal) -> tuple[str, EntitySpec]:
    text = proposal.urn if proposal.urn is not None else _urn_from_key(model, proposal)
    try:
        urn, entity = identify(model, text)
    except Refusal as refusal:
        raise Refusal(refusal.cause, f"entityUrn: {refusal.reason}") from None
    if proposal.entity_type != entity.name and proposal.entity_type.lower() != entity.name.lower():
        raise _invalid(
            f"entityType: {quoted(proposal.entity_type)} is not the type of the URN, {entity.name}"
        )
    return urn, entity


def _urn_from_key(model: Model, proposal: Proposal) -> str:
    if proposal.key_payload is None:
        raise _invalid("entityUrn: missing, and there is no entityKeyAspect")
    entity = model.find_entity(proposal.entity_type)
    if entity is None:
        raise _invalid(f"entityType: {quoted(proposal.entity_type)} is not an entity type")
    try:
        return urn_of(validate(model, entity.key, parse_payload(proposal.key_payload)).value, entity)
    except Refusal as refusal:
        raise _invalid(f"entityKeyAspect: {refusal.reason}") from None


def _check_change_type(proposal: Proposal, aspect: AspectSpec) -> None:
    if aspect.is_timeseries and proposal.change_type is not ChangeType.UPSERT:
        raise _invalid(f"changeType: {aspect.name} is a timeseries aspect, and takes only UPSERT")
    if aspect.is_key and proposal.change_type is ChangeType.PATCH:
        raise _invalid(f"changeType: {aspect.name} follows from the URN, and cannot be patched")


def _payload(proposal: Proposal) -> bytes | None:
    """The whole value that the proposal gives, if it gives one."""
    change_type = proposal.change_type
    if change_type is ChangeType.DELETE or (change_type is ChangeType.RESTATE and proposal.payload is None):
        return None
    if proposal.payload is None:
        raise _invalid(f"aspect: missing, and {change_type} needs one")
    if change_type is ChangeType.PATCH:
        # Java clients label a patch application/json, so its type is not checked.
        parse_patch(proposal.payload)
        return None
    if proposal.content_type != JSON_TYPE:
        raise _invalid(f"aspect.contentType: {quoted(proposal.content_type)} is not {JSON_TYPE}")
    return proposal.payload


def _system_metadata(model: Model, given: Json) -> Json:
    try:
        checked = validate(model, model.aspects["systemMetadata"], given)
        metadata = checked.value
        if checked.unknown_fields:  # another schema may have put anything in them
            orjson.dumps(metadata)
    except (Refusal, orjson.JSONEncodeError) as error:
        raise _invalid(f"systemMetadata.{error}") from None
    run_id = metadata.get("runId", "")
    if len(run_id) > MAX_RUN_ID_LENGTH or "\0" in run_id:
        raise _invalid(f"systemMetadata.runId: the limit is {MAX_RUN_ID_LENGTH} characters, none of them NUL")
    return metadata


def _invalid(reason: str) -> Refusal:
    return Refusal(Cause.INVALID_PROPOSAL, reason)
