"""The entity types, entities and aspects that a request names, checked against the model."""

from collections.abc import Iterable

from fastapi import Request

from streams.api.http.inputs import decode_urn, raw_tail
from streams.errors import BadRequest, Refusal
from streams.model.metamodel.registry import AspectSpec, EntitySpec, Model
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.urns.identity import identify
from streams.service.auth.guarded_services import GuardedServices
from streams.translate.datahub.openapi import aspect_named


def entity(
    services: GuardedServices, privilege: Privilege | None, text: str, of_type: EntitySpec | None = None
) -> tuple[str, EntitySpec]:
    """The URN as it is stored, and its type, once the caller is known to hold the privilege over it."""
    try:
        urn, spec = identify(services.model, text)
    except Refusal as refusal:
        raise BadRequest(refusal.reason) from None
    if of_type not in (None, spec):
        raise BadRequest(f"{quoted(urn)} is a {spec.name}, which is not the entity type in the path")
    if privilege:
        services.authorizer.require(privilege, [urn])
    return urn, spec


def readable(
    services: GuardedServices, text: str, of_type: EntitySpec | None = None
) -> tuple[str, EntitySpec]:
    return entity(services, Privilege.READ, text, of_type)


def in_path(
    services: GuardedServices, privilege: Privilege | None, request: Request
) -> tuple[str, EntitySpec, str | None]:
    """Reads `{entity_type}/{urn}` and an optional `/{aspect}`. A URN's own slashes may be unencoded."""
    spec = services.model.entity_named(request.path_params["entity_type"])
    raw = raw_tail(request)
    head, _, last = raw.rpartition("/")
    ends_in_aspect = head and (
        aspect_named(spec, last) or (head.endswith(")") and ")" not in last) or not raw.startswith("urn:")
    )
    urn, _ = entity(services, privilege, decode_urn(head if ends_in_aspect else raw), spec)
    return urn, spec, aspect(spec, last).name if ends_in_aspect else None


def aspect(spec: EntitySpec, name: str) -> AspectSpec:
    try:
        return spec.aspect(aspect_named(spec, name) or name)
    except Refusal as refusal:
        raise BadRequest(refusal.reason) from None


def aspect_names(model: Model, names: Iterable[str]) -> list[str] | None:
    """The model's spellings of the names, or None for all. One that only a newer client knows is dropped."""
    wanted = {name.lower() for name in names}
    return [name for name in model.aspects if name.lower() in wanted] if wanted else None
