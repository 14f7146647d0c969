"""Chooses an aspect's differs: the functions that turn its old and new value into change events."""

from functools import cache

from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import Json, Primitive
from streams.projections.events import columns, members, states
from streams.projections.events.records import Differ, Event

PROCESS_RUN = "dataProcessInstanceRunEvent"

_BY_NAME: dict[str, tuple[Differ, ...]] = {
    "applications": (members.applications,),
    "assertionRunEvent": (states.assertion_run,),
    "businessAttributeInfo": (members.labels,),
    "businessAttributes": (members.business_attribute,),
    PROCESS_RUN: (states.process_run,),
    "dataProductProperties": (members.assets,),
    "deprecation": (states.deprecation,),
    "documentation": (members.documentation,),
    "documentInfo": (states.document, members.related_assets, members.related_documents),
    "domains": (members.domains,),
    "editableSchemaMetadata": (columns.edited_schema,),
    "globalTags": (members.tags,),
    "glossaryRelatedTerms": (members.related_terms,),
    "glossaryTerms": (members.terms,),
    "institutionalMemory": (members.links,),
    "ownership": (members.owners,),
    "schemaMetadata": (columns.schema,),
    "status": (states.status,),
    "structuredProperties": (members.properties,),
    "versionProperties": (states.version,),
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
        return (states.existence,)
    return (*_description_differs(spec), *_BY_NAME.get(aspect, ()))


def _description_differs(aspect: AspectSpec) -> list[Differ]:
    """Differs for the aspect's descriptions, found from its schema so that custom types have them too."""
    fields = {} if aspect.is_timeseries else aspect.record.fields
    return [
        states.description_in(name)
        for name in _DESCRIPTION_FIELDS
        if name in fields and fields[name].type == Primitive("string")
    ]
