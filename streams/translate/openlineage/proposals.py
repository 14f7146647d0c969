"""Collects the proposals that one event gives."""

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal, propose
from streams.model.validation.validator import parse_payload
from streams.translate.openlineage.aspects import Aspects
from streams.translate.openlineage.labels import label_patches
from streams.translate.openlineage.state import AssetState, Point

PIPELINE = "openlineage"

_METADATA = {"pipelineName": PIPELINE}


class Translation(Struct):
    proposals: list[Proposal] = []
    # Points that this event shows to be wrong, such as the success of a run that failed.
    retracted: list[Proposal] = []

    def set(self, urn: str, aspects: Aspects) -> None:
        self.proposals += [set_aspect(urn, name, value) for name, value in aspects.items()]

    def patch(self, urn: str, aspect: str, steps: list[Json]) -> None:
        self.proposals.append(propose(urn, aspect, steps, ChangeType.PATCH, _METADATA))

    def patch_labels(self, urn: str, before: AssetState, after: AssetState) -> None:
        for aspect, steps in label_patches(before.facts, after.facts):
            self.patch(urn, aspect, steps)

    def replace_points(self, old: list[Point], new: list[Point]) -> None:
        self.retracted += [_proposal_of(point) for point in old if point not in new]
        self.proposals += [_proposal_of(point) for point in new if point not in old]


def set_aspect(urn: str, aspect: str, value: Json | None) -> Proposal:
    """The proposal that sets an aspect, or with None deletes it."""
    return propose(urn, aspect, value, ChangeType.DELETE if value is None else ChangeType.UPSERT, _METADATA)


def _proposal_of(point: Point) -> Proposal:
    return set_aspect(point.urn, point.aspect, parse_payload(point.json.encode()))
