"""Reads entities' summaries (name, platform and badges), as far as the caller may read them."""

from collections.abc import Iterable

from streams.projections.search.display_names import display_name
from streams.projections.views.siblings import SIBLINGS
from streams.projections.views.summary import Summary, summary_aspects, summary_of
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from streams.service.read.siblings import groups_of

_BATCH = 2_000


def summaries_of(backend: Backend, authorizer: Authorizer, urns: Iterable[str]) -> dict[str, Summary]:
    """Gives a summary for each URN. That of an entity the caller may not read says only what its URN does."""
    wanted, aspects = list(dict.fromkeys(urns)), summary_aspects(backend.model)
    summaries: dict[str, Summary] = {}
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
    platforms = {it for each in summaries.values() for it in (each.platform, *each.sibling_platforms) if it}
    names = _platform_names(backend, platforms)
    for summary in summaries.values():
        summary.platform = summary.platform and names[summary.platform]
        summary.sibling_platforms = [names[it] for it in summary.sibling_platforms]
    return summaries


def _platform_names(backend: Backend, urns: set[str]) -> dict[str, str]:
    found = get_entities(backend, urns, ["dataPlatformInfo"]) if urns else {}
    values = {urn: entity.values() for urn, entity in found.items()}
    return {urn: display_name(backend.model, urn, values.get(urn, {}).get) for urn in urns}
