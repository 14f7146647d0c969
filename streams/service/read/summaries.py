"""Names for URNs, as far as the caller may read them."""

from collections.abc import Iterable

from streams.model.privileges import Caller
from streams.projections.views.names import display_name
from streams.projections.views.summary import Card, card_aspects, card_of
from streams.service.backend import Backend
from streams.service.read.entities import get_entities

__all__ = ["Card", "cards_of"]

_BATCH = 2_000


def cards_of(backend: Backend, caller: Caller, urns: Iterable[str]) -> dict[str, Card]:
    """One for each URN. Where the caller may not read the entity, it tells no more than the URN does."""
    wanted, aspects = list(dict.fromkeys(urns)), card_aspects(backend.model)
    cards: dict[str, Card] = {}
    for start in range(0, len(wanted), _BATCH):
        batch = wanted[start : start + _BATCH]
        entities = get_entities(backend, filter(caller.can_read, batch), aspects)
        cards |= {urn: card_of(backend.model, urn, entities.get(urn)) for urn in batch}
    names = _platform_names(backend, {card.platform for card in cards.values() if card.platform})
    for card in cards.values():
        card.platform = card.platform and names[card.platform]
    return cards


def _platform_names(backend: Backend, urns: set[str]) -> dict[str, str]:
    found = get_entities(backend, urns, ["dataPlatformInfo"]) if urns else {}
    values = {urn: entity.values() for urn, entity in found.items()}
    return {urn: display_name(backend.model, urn, values.get(urn, {}).get) for urn in urns}
