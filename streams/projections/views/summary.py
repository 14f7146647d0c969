"""An entity's summary: the name and badges shown wherever the web page mentions it."""

from msgspec import Struct

from streams.errors import Refusal
from streams.model.metamodel.registry import Model
from streams.model.pipeline.records import Entity
from streams.model.urns.platforms import platform_of
from streams.model.urns.urn import parse_urn
from streams.projections.search.display_names import display_name, name_locations


class Summary(Struct, kw_only=True):
    urn: str
    type: str
    name: str
    # The name in its URN, where that says more.
    path: str | None = None
    # A URN here; the summaries service puts the platform's name in its place.
    platform: str | None = None
    environment: str | None = None
    subtype: str | None = None
    exists: bool = False
    removed: bool = False
    deprecated: bool = False


def summary_aspects(model: Model) -> set[str]:
    """The aspects that can hold a name or a badge. A schema or a lineage, which can be large, is not read."""
    naming = {entity.key.name for entity in model.entities.values()}
    naming |= {aspect for entity in model.entities.values() for aspect, _ in name_locations(entity)}
    return naming | {"status", "subTypes", "deprecation", "dataPlatformInstance"}


def summary_of(model: Model, urn: str, entity: Entity | None) -> Summary:
    """Summarises an entity from its aspects or, if it is not stored, from its URN alone."""
    try:
        parsed = parse_urn(urn)
    except Refusal:
        return Summary(urn=urn, type="", name=urn)
    values = entity.values() if entity else {}
    spec = model.find_entity(parsed.type)
    environment = dict(zip(spec.key.record.fields if spec else (), parsed.parts, strict=False)).get("origin")
    name, own_name = display_name(model, urn, values.get), display_name(model, urn)
    return Summary(
        urn=urn,
        type=parsed.type,
        name=name,
        path=own_name if environment and own_name != name else None,
        platform=platform_of(urn, values.get("dataPlatformInstance", {}).get("platform")),
        environment=environment,
        subtype=next(iter(values.get("subTypes", {}).get("typeNames", ())), None),
        exists=entity is not None,
        removed=bool(values.get("status", {}).get("removed")),
        deprecated=bool(values.get("deprecation", {}).get("deprecated")),
    )
