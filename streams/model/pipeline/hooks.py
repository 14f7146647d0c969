"""A hook: work on any number of entities, which one write causes and later transactions do."""

from enum import StrEnum

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin

FILTER, DEFINITION = "dynamicFormAssignment", "propertyDefinition"


class HookKind(StrEnum):
    ASSIGN_FORM = "assign-form"
    REMOVE_VALUES = "remove-values"


class Hook(Struct, frozen=True, omit_defaults=True):
    """A hook, and how far it has got. It is a stored format: add a field only with a default."""

    # The first two identify it: the time of the causing transaction in µs, with its place among that one's
    # hooks, and the form or the property.
    cause: tuple[int, int]
    urn: str
    kind: HookKind
    # Its changes are made under this actor, and within this token's limit.
    origin: Origin
    system_metadata: Json = {}
    # The revision of the filter that was sent. Another filter has a hook of its own.
    filter_revision: int = 0
    # It goes through entities in the order of their URNs, and has passed this one.
    after: str = ""
    is_done: bool = False
