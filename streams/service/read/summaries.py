"""Reads entities' summaries (name, platform and badges), as far as the caller may read them."""

from collections.abc import Iterable

from streams.model.urns.urn import entity_type_of
from streams.projections.search.display_names import display_name
from streams.projections.views.namesakes import qualify
from streams.projections.views.siblings import SIBLINGS
from streams.projections.views.summary import Summary, holders_of, naming_aspects, summary_aspects, summary_of
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from streams.service.read.siblings import groups_of

_BATCH = 2_000


def summaries_of(backend: Backend, authorizer: Authorizer, urns: Iterable[str]) -> dict[str, Summary]:
    """Gives a summary for each URN. That of an entity the caller may not read says only what its URN does."""
    wanted, aspects = list(dict.fromkeys(urns)), summary_aspects(backend.model)
    summaries: dict[str, Summary] = {}
    holders: dict[str, list[str]] = {}
    for start in range(0, len(wanted), _BATCH):
        batch = wanted[start : start + _BATCH]
        entities = get_entities(backend, authorizer.only_readable(batch), aspects)
        groups = groups_of(
            backend, authorizer, [it.urn for it in entities.values() if SIBLINGS in it.aspects]
        )
        if others := {member for group in groups.values() for member in group} - entities.keys():
            entities |= get_entities(backend, others, aspects)
        for urn in batch:
            group = {it: entities[it] for it in groups.get(urn, [urn]) if it in entities}
            summaries[urn] = summary_of(backend.model, urn, group)
            holders[urn] = holders_of(summaries[urn], group[urn].values() if urn in group else {})
    platforms = {it for each in summaries.values() for it in (each.platform, *each.sibling_platforms) if it}
    names = _names(backend, authorizer, platforms, {it for each in holders.values() for it in each})
    for urn, summary in summaries.items():
        summary.platform = summary.platform and names[summary.platform]
        summary.sibling_platforms = [names[it] for it in summary.sibling_platforms]
        summary.context = " / ".join(names[it] for it in holders[urn] if it in names) or None
    qualify(summaries.values())
    return summaries


def _names(
    backend: Backend, authorizer: Authorizer, platforms: set[str], holders: set[str]
) -> dict[str, str]:
    """Names them in one query. A container that cannot be read is left out, since its URN is a hash."""
    model, readable = backend.model, [*platforms, *authorizer.only_readable(holders)]
    found = get_entities(backend, readable, naming_aspects(model)) if readable else {}
    values = {urn: entity.values() for urn, entity in found.items()}
    named = platforms | {urn for urn in holders if urn in found or entity_type_of(urn) != "container"}
    return {urn: display_name(model, urn, values.get(urn, {}).get) for urn in named}
