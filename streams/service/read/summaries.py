"""Reads entities' summaries (name, platform and badges), as far as the caller may read them."""

from collections.abc import Iterable

from streams.projections.search.display_names import display_name
from streams.projections.views.summary import Summary, summary_aspects, summary_of
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities

_BATCH = 2_000


def summaries_of(backend: Backend, authorizer: Authorizer, urns: Iterable[str]) -> dict[str, Summary]:
    """Gives a summary for each URN. That of an entity the caller may not read says only what its URN does."""
    wanted, aspects = list(dict.fromkeys(urns)), summary_aspects(backend.model)
    summaries: dict[str, Summary] = {}
    for start in range(0, len(wanted), _BATCH):
        batch = wanted[start : start + _BATCH]
        entities = get_entities(backend, authorizer.only_readable(batch), aspects)
        summaries |= {urn: summary_of(backend.model, urn, entities.get(urn)) for urn in batch}
    names = _platform_names(backend, {summary.platform for summary in summaries.values() if summary.platform})
    for summary in summaries.values():
        summary.platform = summary.platform and names[summary.platform]
    return summaries


def _platform_names(backend: Backend, urns: set[str]) -> dict[str, str]:
    found = get_entities(backend, urns, ["dataPlatformInfo"]) if urns else {}
    values = {urn: entity.values() for urn, entity in found.items()}
    return {urn: display_name(backend.model, urn, values.get(urn, {}).get) for urn in urns}
