"""Proposals from the entities in a request to DataHub's OpenAPI v3."""

from collections.abc import Iterator

from streams.model.metamodel.registry import EntitySpec
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import JSON_TYPE, PATCH_TYPE, ChangeType, Proposal
from streams.translate.datahub.batches import take_batch
from streams.translate.datahub.fields import expect, invalid, payload_of, text_map
from streams.translate.datahub.system_metadata import system_metadata_of

# A scroll can put this beside an entity's aspects, and its reply should be fit to send back.
_NOT_ASPECTS = ("urn", "scrollId")


def proposals_of_entities(entity: EntitySpec, elements: object, change_type: ChangeType) -> list[Proposal]:
    """The proposals in `[{"urn": ..., "<aspect>": {"value": ...}}]`, in which a URN may repeat."""
    return take_batch(_proposals(entity, elements, change_type))


def _proposals(entity: EntitySpec, elements: object, change_type: ChangeType) -> Iterator[Proposal]:
    for index, element in enumerate(expect(list, elements, "the body")):
        fields: Json = expect(dict, element, f"[{index}]")
        urn = expect(str, fields.get("urn"), f"[{index}].urn")
        yield from (
            proposal_of_envelope(entity, urn, name, envelope, change_type)
            for name, envelope in fields.items()
            if name not in _NOT_ASPECTS and envelope is not None
        )


def proposal_of_envelope(
    entity: EntitySpec, urn: str, aspect: str, envelope: object, change_type: ChangeType
) -> Proposal:
    fields: Json = expect(dict, envelope, aspect)
    if fields.get("value") is None:
        raise invalid(aspect, 'expected {"value": <the aspect>}')
    return Proposal(
        entity.name,
        urn,
        change_type,
        aspect_named(entity, aspect) or aspect,
        payload_of(fields["value"]),
        PATCH_TYPE if change_type is ChangeType.PATCH else JSON_TYPE,
        system_metadata_of(fields.get("systemMetadata")),
        text_map(fields["headers"], f"{aspect}.headers") if fields.get("headers") else None,
    )


def aspect_named(entity: EntitySpec, name: str) -> str | None:
    """Finds an aspect's name in any letter case, as OpenAPI's routes allow."""
    if name in entity.aspects:
        return name
    return next((known for known in entity.aspects if known.lower() == name.lower()), None)
