"""Deletes an entity that people curate, and the references to it."""

from functools import partial

from streams.model.privileges import Privilege
from streams.model.urns.identity import UrnRule, check_mention, identify
from streams.rules.lifecycle import curated
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.indexing.indexed_edits import edit_and_index, try_to_make_searchable
from streams.service.lifecycle.references import delete_references
from streams.service.write import hooks


def delete_curated(
    backend: Backend, authorizer: Authorizer, urn: str, types: tuple[str, ...], with_references: bool
) -> None:
    """Erases an entity of one of the types. It is safe to repeat, which finishes an interrupted clean-up.

    A reference can be in any entity, so `with_references` needs `delete` with no limit on URNs.
    """
    stored = identify(backend.model, urn)[0]
    origin = authorizer.origin(Privilege.DELETE, None if with_references else [stored])
    check_mention(backend.model, stored, UrnRule(types))
    is_gone = edit_and_index(backend, [stored], lambda state: curated.delete_curated(state, stored, origin))
    if "structuredProperty" in types:  # a worker would do it too, but after the reply
        hooks.remove_values(backend, stored, partial(try_to_make_searchable, backend))
    if is_gone and with_references and (cleaned := delete_references(backend, stored, origin).related):
        try_to_make_searchable(backend, sorted({each.entity for each in cleaned}))
