"""An entity's description: the one that GraphQL and the web page both show."""

from collections.abc import Callable
from functools import cache

from streams.model.curation import description_location
from streams.model.metamodel.registry import EntitySpec
from streams.model.metamodel.schema import Json


def description_of(entity: EntitySpec, aspect_value: Callable[[str], Json | None]) -> str | None:
    """Chooses what a person wrote before what a connector read. `aspect_value` gives the entity's aspects."""

    def value(aspect: str | None) -> Json:
        return (aspect_value(aspect) if aspect else None) or {}

    location, main = description_location(entity), properties_aspect(entity)
    # A custom type may name its main aspect freely.
    names = [main] if main else [name for name in entity.aspects if name.endswith(("Properties", "Info"))]
    ingested = [value(name).get(field) for name in names for field in ("description", "definition")]
    documented = [each["documentation"] for each in value("documentation").get("documentations", ())]
    edited = [value(location[0]).get(location[1])] if location else documented
    return next((text for text in (*edited, *ingested, *documented) if text and isinstance(text, str)), None)


@cache
def properties_aspect(entity: EntitySpec) -> str | None:
    """The name of the type's main aspect, such as `datasetProperties` or `chartInfo`."""
    usual = (f"{entity.name}properties".lower(), f"{entity.name}info".lower())
    return next((name for name in entity.aspects if name.lower() in usual), None)
