"""Applies people's edits of entities, and creates their tags, terms and domains."""

from collections.abc import Sequence
from contextlib import suppress

from streams.errors import BadRequest, Unavailable
from streams.model.curation import MAX_TARGETS, Edit, Target
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, propose
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.urns.identity import UrnRule, check_mention, identify
from streams.rules import curation
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.indexing.freshness import make_searchable
from streams.service.read.entities import existing_urns
from streams.service.write.proposals import write
from streams.service.write.transaction import edit


def curate(backend: Backend, authorizer: Authorizer, targets: Sequence[Target], change: Edit) -> None:
    """Edits all of the targets or none. They are locked meanwhile, so edits made at once all stay."""
    if len(targets) > MAX_TARGETS:
        raise BadRequest(f"one edit can have {MAX_TARGETS} resources, and this has {len(targets)}")
    stored = [Target(identify(backend.model, each.urn)[0], each.column) for each in targets]
    urns = sorted({each.urn for each in stored})
    origin = authorizer.origin(Privilege.WRITE, urns)
    edit(backend, urns, lambda state: curation.curate(state, stored, change, origin))
    _try_to_index(backend, urns)


def create(
    backend: Backend, authorizer: Authorizer, urn: str, aspect: str, value: Json, parent: str | None
) -> str:
    """Creates an entity and returns its URN. Refuses one that exists, and a parent that does not."""
    urn, _ = identify(backend.model, urn)
    origin = authorizer.origin(Privilege.WRITE, [urn])
    if parent is not None:
        check_mention(backend.model, parent, UrnRule())
        # A refusal would tell a token what exists beyond its limit.
        if origin.may_change(parent, Privilege.READ) and not existing_urns(backend, [parent]):
            raise BadRequest(f"the parent {quoted(parent)} does not exist")
    write(backend, [propose(urn, aspect, value, ChangeType.CREATE_ENTITY)], origin)
    _try_to_index(backend, [urn])
    return urn


def _try_to_index(backend: Backend, urns: Sequence[str]) -> None:
    # People search at once for what they have just done. In an outage the search role catches up later.
    with suppress(Unavailable):
        make_searchable(backend, urns)
