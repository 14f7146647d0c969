"""Writes to the real store, without a topic."""

from streams.service.write.proposals import apply_all, check_proposal, urns_of
from streams.service.write.transaction import edit


def write_each(backend, proposals, origin):
    """Commits one transaction in which a refused proposal fails alone, as in the writer's batches."""
    checked = [check_proposal(backend.model, proposal) for proposal in proposals]
    return edit(backend, urns_of(checked), lambda state: apply_all(state, [(it, origin) for it in checked]))
