"""A person's additions and removals of lineage, as writes to the catalogue."""

from collections import defaultdict
from collections.abc import Sequence

from streams.errors import Cause, NotFound, Refusal
from streams.model.columns import entity_of
from streams.model.lineage import Link
from streams.model.records import Origin, propose
from streams.model.schema import Json
from streams.rules.catalogue import Catalogue
from streams.rules.decide import apply
from streams.rules.lineage.edits import Edit, edited, recorded
from streams.rules.lineage.merge import BY_HAND, PROVENANCE
from streams.rules.lineage.places import EMPTY, place_of


def edit_by_hand(catalogue: Catalogue, add: Sequence[Link], remove: Sequence[Link], origin: Origin) -> int:
    """Returns how many edges changed. One that is in both lists ends up removed."""
    wanted = dict.fromkeys(add, True) | dict.fromkeys(remove, False)
    by_aspect = defaultdict(list)
    for link, adds in wanted.items():
        place = place_of(link)
        # An edge to something never ingested can be removed, but not added.
        for urn in map(entity_of, (link.upstream, link.downstream) if adds else (place.owner,)):
            if not catalogue.exists(urn):
                raise NotFound(f"{urn} does not exist")
        by_aspect[place.owner, place.aspect].append(Edit(link, adds, origin.actor, catalogue.now))
    return sum(
        _edit_aspect(catalogue, urn, aspect, edits, origin) for (urn, aspect), edits in by_aspect.items()
    )


def _edit_aspect(catalogue: Catalogue, urn: str, aspect: str, edits: Sequence[Edit], origin: Origin) -> int:
    stored = catalogue.aspect(urn, aspect)
    if stored is None and aspect not in EMPTY and any(edit.adds for edit in edits):
        raise Refusal(Cause.BROKEN_RULE, f"{urn} has no {aspect}, which is where its lineage is kept")
    value = stored.value() if stored else EMPTY.get(aspect, {})
    made = []
    for edit in edits:
        if (after := edited(value, edit)) is not value:
            value = after
            made.append(edit)
    if made:
        noted = catalogue.aspect(urn, PROVENANCE)
        _write(catalogue, urn, PROVENANCE, recorded(noted.value() if noted else {}, made), origin)
        _write(catalogue, urn, aspect, value, origin)
    return len(made)


def _write(catalogue: Catalogue, urn: str, aspect: str, value: Json, origin: Origin) -> None:
    outcome = apply(catalogue, propose(urn, aspect, value, system_metadata=BY_HAND), origin)
    if outcome.refusal is not None:
        raise outcome.refusal
