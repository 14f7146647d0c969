"""Commits a person's edit and indexes it before returning: people look at once for what they have done."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from streams.errors import Unavailable
from streams.rules.entity_state import EntityState
from streams.service.backend import Backend
from streams.service.indexing.freshness import make_searchable
from streams.service.indexing.verify_edges import index_now, is_current
from streams.service.write.transaction import edit

T = TypeVar("T")

# Indexing the edges costs more than the edit, so those of a larger one are left to the graph role.
_MOST_WITH_EDGES = 250


def edit_and_index(backend: Backend, urns: Sequence[str], change: Callable[[EntityState], T]) -> T:
    """Does what `edit` does. Then it indexes every entity that changed, and the edges of those in `urns`."""

    def noting_changes(state: EntityState) -> tuple[T, set[str], set[str]]:
        return change(state), {each.urn for each in state.writes.changes}, set(filter(state.exists, urns))

    # Behind a backlog the edges wait their turn, to keep their history whole.
    with_edges = len(urns) <= _MOST_WITH_EDGES and is_current(backend, urns)
    result, changed, present = edit(backend, urns, noting_changes)
    if with_edges and changed:
        with suppress(Unavailable):
            index_now(backend, sorted(changed.intersection(urns)))
    try_to_make_searchable(backend, sorted(changed | present))
    return result


def try_to_make_searchable(backend: Backend, urns: Sequence[str]) -> None:
    """In an outage it does nothing, and the search role catches up later."""
    with suppress(Unavailable):
        make_searchable(backend, urns)
