"""A proposal in the JSON of DataHub's files and Rest.li requests, in both directions."""

from typing import Any

import orjson

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import JSON_TYPE, PATCH_TYPE, ChangeType, Proposal
from streams.model.text import quoted
from streams.model.validation.counts import has_more_values
from streams.translate.datahub.fields import expect, invalid, optional, payload_of, text_map
from streams.translate.datahub.system_metadata import system_metadata_of

_CHANGE_TYPES = {each.value: each for each in ChangeType}


def proposal_of_json(record: object) -> Proposal:
    """Reads a proposal. Raises `Refusal` for what Avro could not carry; the URN and value go unchecked."""
    fields: Json = expect(dict, record, "proposal")
    change_type = _change_type(fields.get("changeType"))
    payload, content_type = _generic_aspect(fields.get("aspect"), "aspect")
    headers = fields.get("headers")
    return Proposal(
        expect(str, fields.get("entityType"), "entityType"),
        optional(str, fields.get("entityUrn"), "entityUrn"),
        change_type,
        optional(str, fields.get("aspectName"), "aspectName"),
        payload,
        content_type or _implied_content_type(change_type),
        system_metadata_of(fields.get("systemMetadata")),
        None if headers is None else text_map(headers, "headers"),
        _generic_aspect(fields.get("entityKeyAspect"), "entityKeyAspect")[0],
    )


def json_of_proposal(proposal: Proposal) -> Json:
    """The record that a file sink would write. A payload that is not JSON is given as text."""
    is_implied = proposal.content_type == _implied_content_type(proposal.change_type)
    fields = {
        "entityType": proposal.entity_type,
        "entityUrn": proposal.urn,
        "entityKeyAspect": _as_text(proposal.key_payload, JSON_TYPE),
        "changeType": proposal.change_type.value,
        "aspectName": proposal.aspect,
        "aspect": (_as_json if is_implied else _as_text)(proposal.payload, proposal.content_type),
        "systemMetadata": proposal.system_metadata,
        "headers": proposal.headers,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _change_type(value: object) -> ChangeType:
    if found := _CHANGE_TYPES.get(expect(str, value, "changeType")):
        return found
    raise invalid("changeType", f"{quoted(value)} is not one of {', '.join(_CHANGE_TYPES)}")


def _implied_content_type(change_type: ChangeType) -> str:
    return PATCH_TYPE if change_type is ChangeType.PATCH else JSON_TYPE


def _generic_aspect(value: object, path: str) -> tuple[bytes | None, str | None]:
    if value is None:
        return None, None
    fields: Json = expect(dict, value, path)
    if "json" in fields:
        return payload_of(fields["json"]), None
    if not isinstance(fields.get("value"), str):
        raise invalid(path, 'expected {"json": <the value>}, or {"value": <JSON text>, "contentType": ...}')
    content_type = optional(str, fields.get("contentType"), f"{path}.contentType")
    return fields["value"].encode(errors="surrogatepass"), content_type


def _as_text(payload: bytes | None, content_type: str) -> Json | None:
    if payload is None:
        return None
    return {"value": payload.decode(errors="backslashreplace"), "contentType": content_type}


def _as_json(payload: bytes | None, content_type: str) -> Json | None:
    if has_more_values(payload or b""):
        return _as_text(payload, content_type)
    try:
        value: Any = orjson.loads(payload or b"")
        orjson.dumps([[[[value]]]])  # its parser takes deeper nesting than its writer
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return _as_text(payload, content_type)
    return {"json": value}
