"""Finds the tags, terms, owners and domains that an edit adds and that were only ever mentioned."""

from collections.abc import Sequence

from streams.model.curation import ChangeOwners, Relabel, SetDomain, Step
from streams.model.queries.graph import EdgeFilter
from streams.rules.curation.apply import added_by
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.lineage.relationships import scroll_edges
from streams.service.read.entities import existing_urns


def only_mentioned(backend: Backend, authorizer: Authorizer, steps: Sequence[Step]) -> set[str]:
    """Those that are not stored, though an entity which the caller may read has them."""
    edits = (it for step in steps for it in step.edits if isinstance(it, Relabel | ChangeOwners | SetDomain))
    named = {urn for edit in edits for urn, _ in added_by(edit) if authorizer.can_read(urn)}
    found = set()
    for urn in sorted(named.difference(existing_urns(backend, named) if named else ())):
        among = authorizer.limited(EdgeFilter(destinations=(urn,)))
        if not scroll_edges(backend, among, 1, None).relationships:
            break  # the edit will be refused for this one
        found.add(urn)
    return found
