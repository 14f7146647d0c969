"""Patches for tags and owners, so that those which other writers gave stay."""

from collections.abc import Iterator
from typing import NamedTuple

from streams.model.metamodel.schema import Json
from streams.translate import naming
from streams.translate.openlineage.facts import Facts, fact


class Label(NamedTuple):
    """How the elements of `globalTags` or `ownership` are keyed in a patch."""

    # The list in the aspect, and the fact that holds its URNs.
    name: str
    field: str
    # The rest of an element's key: what events give, and what they leave out.
    given: dict[str, str]
    absent: tuple[str, ...]

    def add(self, urn: str) -> Json:
        path = naming.pointer(self.name, urn, *self.given.values())
        return {"op": "add", "path": path, "value": {self.field: urn, **self.given}}

    def remove(self, urn: str) -> Json:
        """The operation that removes a label. It names the whole key, so one with an attribution stays."""
        step = self.add(urn)
        return step | {"op": "remove", "path": step["path"] + "/" * len(self.absent)}

    def held_in(self, aspect: Json) -> set[str]:
        """The URNs of the elements that have the key which events would give them."""
        return {
            element[self.field]
            for element in aspect.get(self.name, ())
            if self.given.items() <= element.items() and element.keys().isdisjoint(self.absent)
        }


# By aspect.
LABELS = {
    "globalTags": Label("tags", "tag", {}, ("attribution",)),
    "ownership": Label("owners", "owner", {"type": "TECHNICAL_OWNER"}, ("typeUrn", "attribution")),
}


def labels_in(facts: Facts) -> frozenset[str]:
    return frozenset(urn for label in LABELS.values() for urn in fact(facts, label.name, []))


def label_patches(before: Facts, after: Facts) -> Iterator[tuple[str, list[Json]]]:
    for aspect, label in LABELS.items():
        old, new = fact(before, label.name, []), fact(after, label.name, [])
        if patch := [label.remove(urn) for urn in old if urn not in new] + list(map(label.add, new)):
            yield aspect, patch
