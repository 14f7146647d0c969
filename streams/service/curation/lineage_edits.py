"""Adds and removes lineage edges by hand."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from streams.errors import Unavailable
from streams.model.pipeline.records import Origin
from streams.model.queries.lineage import Link
from streams.model.urns.columns import entity_of
from streams.model.urns.identity import UrnRule, check_mention
from streams.rules.lineage.edge_locations import locate_edge
from streams.rules.lineage.manual import edit_by_hand
from streams.service.backend import Backend
from streams.service.indexing.verify_edges import index_now, is_current
from streams.service.write.transaction import edit


def edit_lineage(
    backend: Backend,
    add: Sequence[Link],
    remove: Sequence[Link],
    origin: Origin,
    authorize: Callable[[str], None] | None = None,
) -> int:
    """Makes all of the edits or none, and returns how many edges changed.

    `authorize` is called for both ends of every edge before anything is read, and refuses by raising.
    """
    for urn in dict.fromkeys(urn for link in (*add, *remove) for urn in (link.upstream, link.downstream)):
        check_mention(backend.model, urn, UrnRule())
        check_mention(backend.model, entity_of(urn), UrnRule())
        if authorize is not None:
            authorize(urn)
    owners = sorted({locate_edge(link).owner for link in (*add, *remove)})
    ends = {entity_of(urn) for link in add for urn in (link.upstream, link.downstream)}
    was_current = is_current(backend, owners)
    changed = edit(backend, {*owners, *ends}, lambda state: edit_by_hand(state, add, remove, origin))
    # People look at once. Behind a backlog the edit waits its turn, to keep the history whole.
    if changed and was_current:
        with suppress(Unavailable):
            index_now(backend, owners)
    return changed
