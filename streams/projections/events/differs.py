"""Chooses an aspect's differs: the functions that turn its old and new value into change events."""

from functools import cache

from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import Json, Primitive
from streams.projections.events import schema_differs, set_differs, value_differs
from streams.projections.events.records import Differ, Event

PROCESS_RUN = "dataProcessInstanceRunEvent"

_BY_NAME: dict[str, tuple[Differ, ...]] = {
    "applications": (set_differs.applications,),
    "assertionRunEvent": (value_differs.assertion_run,),
    "businessAttributeInfo": (set_differs.labels,),
    "businessAttributes": (set_differs.business_attribute,),
    PROCESS_RUN: (value_differs.process_run,),
    "dataProductProperties": (set_differs.assets,),
    "deprecation": (value_differs.deprecation,),
    "documentation": (set_differs.documentation,),
    "documentInfo": (value_differs.document, set_differs.related_assets, set_differs.related_documents),
    "domains": (set_differs.domains,),
    "editableSchemaMetadata": (schema_differs.edited_schema,),
    "globalTags": (set_differs.tags,),
    "glossaryRelatedTerms": (set_differs.related_terms,),
    "glossaryTerms": (set_differs.terms,),
    "institutionalMemory": (set_differs.links,),
    "ownership": (set_differs.owners,),
    "schemaMetadata": (schema_differs.schema,),
    "status": (value_differs.status,),
    "structuredProperties": (set_differs.properties,),
    "versionProperties": (value_differs.version,),
}
_DESCRIPTION_FIELDS = ("description", "definition")


def events_between(model: Model, urn: str, aspect: str, before: Json, after: Json) -> list[Event]:
    """The change events between two values of an aspect. An absent value is an empty object."""
    return [event for differ in differs_of(model, aspect) for event in differ(urn, before, after)]


@cache
def differs_of(model: Model, aspect: str) -> tuple[Differ, ...]:
    """The aspect's differs. There are none where no change of it can give an event."""
    spec = model.aspects.get(aspect)
    if spec is None:
        return ()
    if spec.is_key:
        return (value_differs.existence,)
    return (*_description_differs(spec), *_BY_NAME.get(aspect, ()))


def _description_differs(aspect: AspectSpec) -> list[Differ]:
    """Differs for the aspect's descriptions, found from its schema so that custom types have them too."""
    fields = {} if aspect.is_timeseries else aspect.record.fields
    return [
        value_differs.description_in(name)
        for name in _DESCRIPTION_FIELDS
        if name in fields and fields[name].type == Primitive("string")
    ]
