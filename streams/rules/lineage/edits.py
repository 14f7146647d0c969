"""People's edits of lineage: making them, and making them again after an ingestion."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streams.errors import Refusal
from streams.model.lineage import Link
from streams.model.schema import Json
from streams.rules.lineage.places import ColumnEdge, EntityEdge, is_manual, place_of, target_of


class Edit(NamedTuple):
    link: Link
    adds: bool
    actor: str
    time: int

    def as_json(self) -> Json:
        action = "ADDED" if self.adds else "REMOVED"
        link = {"upstream": self.link.upstream, "downstream": self.link.downstream}
        return link | {"action": action, "actor": self.actor, "time": self.time}


def edited(value: Json, edit: Edit) -> Json:
    """The same object if the edit has nothing to do."""
    place = place_of(edit.link)
    if place.is_in(value) == edit.adds:
        return value
    return (
        place.added_to(value, {"time": edit.time, "actor": edit.actor})
        if edit.adds
        else place.removed_from(value)
    )


def recorded(provenance: Json, edits: Iterable[Edit]) -> Json:
    """Each edit replaces the earlier one of its edge."""
    entries = [*provenance.get("edits", ()), *(edit.as_json() for edit in edits)]
    return provenance | {
        "edits": list({(each["upstream"], each["downstream"]): each for each in entries}.values())
    }


def with_edits(value: Json, urn: str, aspect: str, provenance: Json) -> Json:
    for _, edit, _ in _edits_of(urn, aspect, provenance):
        value = edited(value, edit)
    return value


def without_undone(provenance: Json, urn: str, aspect: str, value: Json) -> Json:
    """Forgets the edits that the value goes against, so that they do not come back later."""
    undone = [
        entry for entry, edit, place in _edits_of(urn, aspect, provenance) if place.is_in(value) != edit.adds
    ]
    if not undone:
        return provenance
    return provenance | {"edits": [entry for entry in provenance["edits"] if entry not in undone]}


def with_marked_edges(value: Json, previous: Json, fields: Iterable[str]) -> Json:
    """Keeps edges that have DataHub's manual mark, as those of a migrated catalogue do with no provenance."""
    for field in fields:
        if marked := [item for item in previous.get(field, ()) if is_manual(item)]:
            present = set(map(target_of, value.get(field, ())))
            if lost := [item for item in marked if target_of(item) not in present]:
                value = value | {field: [*value.get(field, ()), *lost]}
    return value


def _edits_of(
    urn: str, aspect: str, provenance: Json
) -> Iterator[tuple[Json, Edit, EntityEdge | ColumnEdge]]:
    for entry in provenance.get("edits", ()):
        link = Link(entry["upstream"], entry["downstream"])
        try:
            place = place_of(link)
        except Refusal:  # anyone can write the aspect, and a stray entry must not block lineage
            continue
        if (place.owner, place.aspect) == (urn, aspect):
            yield entry, Edit(link, entry["action"] == "ADDED", entry["actor"], entry["time"]), place
