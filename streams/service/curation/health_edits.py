"""Changes assertions, incidents and contracts. The caller needs the privilege over each, and its subjects."""

from collections.abc import Sequence
from uuid import uuid4

from streams.errors import BadRequest
from streams.model.curation import MAX_TARGETS
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.urns.identity import identify
from streams.model.urns.urn import escape_part, make_urn
from streams.projections.health.subjects import ASSERTION_INFO, subjects_in
from streams.rules.health import assertions, contracts, incidents
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.indexing.indexed_edits import edit_and_index


def upsert_assertion(
    backend: Backend, authorizer: Authorizer, urn: str | None, info: Json, platform: str
) -> str:
    """Returns the assertion's URN, which is a new one if none is given."""
    named = urn or _new_urn("assertion")
    own, origin = _authorized(backend, authorizer, "assertion", named, subjects_in(ASSERTION_INFO, info))
    edit_and_index(
        backend, [own], lambda state: assertions.upsert_assertion(state, own, info, platform, origin)
    )
    return own


def report_result(backend: Backend, authorizer: Authorizer, urn: str, result: Json, time: int | None) -> None:
    urn, origin = _authorized(backend, authorizer, "assertion", urn)
    edit_and_index(backend, [urn], lambda state: assertions.report_result(state, urn, result, time, origin))


def delete_assertion(backend: Backend, authorizer: Authorizer, urn: str) -> None:
    urn, origin = _authorized(backend, authorizer, "assertion", urn, privilege=Privilege.DELETE)
    edit_and_index(backend, [urn], lambda state: assertions.delete_assertion(state, urn, origin))


def raise_incident(backend: Backend, authorizer: Authorizer, given: Json) -> str:
    urn, origin = _authorized(
        backend, authorizer, "incident", _new_urn("incident"), given.get("entities", ())
    )
    edit_and_index(backend, [urn], lambda state: incidents.raise_incident(state, urn, given, origin))
    return urn


def update_incident(backend: Backend, authorizer: Authorizer, urn: str, given: Json) -> None:
    urn, origin = _authorized(backend, authorizer, "incident", urn, given.get("entities", ()))
    edit_and_index(backend, [urn], lambda state: incidents.update_incident(state, urn, given, origin))


def upsert_contract(
    backend: Backend,
    authorizer: Authorizer,
    urn: str | None,
    new_id: str | None,
    properties: Json,
    status: str,
) -> str:
    """Returns the contract's URN. `new_id` counts only if the dataset has none."""
    dataset, origin = _authorized(backend, authorizer, "dataset", properties["entity"])
    named = _authorized(backend, authorizer, "dataContract", urn)[0] if urn else None
    new_urn = identify(backend.model, _new_urn("dataContract", new_id))[0]
    return edit_and_index(
        backend,
        [dataset],
        lambda state: contracts.upsert_contract(state, named, new_urn, properties, status, origin),
    )


def _new_urn(entity_type: str, name: str | None = None) -> str:
    return make_urn(entity_type, escape_part(name or str(uuid4())))


def _authorized(
    backend: Backend,
    authorizer: Authorizer,
    entity_type: str,
    urn: str,
    subjects: Sequence[str] = (),
    privilege: Privilege = Privilege.WRITE,
) -> tuple[str, Origin]:
    """Checks the URN, and the privilege over it and its new subjects. The rules check the stored subjects."""
    stored, entity = identify(backend.model, urn)
    origin = authorizer.origin(privilege, [stored, *subjects])
    if entity.name != entity_type:
        raise BadRequest(f"{quoted(stored)} is of the type {entity.name}, and not {entity_type}")
    if len(subjects) > MAX_TARGETS:
        raise BadRequest(f"an {entity_type} can have {MAX_TARGETS} resources, and this has {len(subjects)}")
    return stored, origin
