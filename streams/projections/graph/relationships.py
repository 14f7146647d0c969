"""Compiles the schemas' `Relationship` annotations into readers of edges."""

from dataclasses import dataclass
from functools import cache

from streams.model.metamodel.annotations import EACH, EACH_KEY, Annotated, Path, find_annotated
from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import Array, Json
from streams.model.queries.graph import Flow

ATTRIBUTES = ("via", "properties", "createdOn", "createdActor", "updatedOn", "updatedActor")

# DataHub's schema has a process consume its outputs, which turns their lineage round.
_CORRECTIONS: dict[tuple[str, Path], Json] = {
    ("dataProcessInfo", ("outputs", EACH)): {"name": "Produces", "isUpstream": False},
}


@dataclass(frozen=True)
class Relation:
    """One annotated field. A holder is the record that has both a destination and its attributes."""

    name: str
    flow: Flow
    destination_types: tuple[str, ...]
    to_holders: Path
    to_destinations: Path
    # Paths from the holder, in the order of ATTRIBUTES. Empty where the annotation names none.
    attributes: tuple[Path | None, ...]
    # JSON text without this has no such edge, and need not be parsed.
    marker: bytes


@cache
def relations_of(aspect: AspectSpec) -> tuple[Relation, ...]:
    return tuple(_compile(aspect, found) for found in find_annotated(aspect.record, "Relationship"))


@cache
def lineage_flows(model: Model, source_type: str) -> dict[tuple[str, str], Flow]:
    """The flow of a type's lineage edges, by relationship name and destination type, from all its fields."""
    entity = model.find_entity(source_type)
    flows = {
        (relation.name, destination_type): relation.flow
        for aspect in (entity.aspects.values() if entity else ())
        for relation in relations_of(aspect)
        if relation.flow
        for destination_type in relation.destination_types
    }
    if source_type == "schemaField":
        flows["DownstreamOf", "schemaField"] = Flow.TO_SOURCE
    return flows


def _compile(aspect: AspectSpec, found: Annotated) -> Relation:
    annotation = found.annotation | _CORRECTIONS.get((aspect.name, found.path), {})
    path = (*found.path, EACH) if isinstance(found.type, Array) else found.path
    named = {key: tuple(annotation[key].strip("/").split("/")) for key in ATTRIBUTES if key in annotation}
    shared = min((_shared_length(path, other) for other in named.values()), default=0)
    flow = Flow.TO_SOURCE if annotation.get("isUpstream", True) else Flow.TO_DESTINATION
    last_field = next(step for step in reversed(path) if step not in (EACH, EACH_KEY))
    return Relation(
        name=annotation["name"],
        flow=flow if annotation.get("isLineage") else Flow.NONE,
        destination_types=tuple(annotation.get("entityTypes", ())),
        to_holders=path[:shared],
        to_destinations=path[shared:],
        attributes=tuple(named[key][shared:] if key in named else None for key in ATTRIBUTES if named),
        marker=f'"{last_field}"'.encode(),
    )


def _shared_length(left: Path, right: Path) -> int:
    return next((n for n, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), len(left))
