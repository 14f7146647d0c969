"""A change event, in the words of DataHub's timeline."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import TypeAlias

from msgspec import Struct

from streams.model.metamodel.schema import Json


class Category(StrEnum):
    TECHNICAL_SCHEMA = "TECHNICAL_SCHEMA"
    DOCUMENTATION = "DOCUMENTATION"
    TAG = "TAG"
    GLOSSARY_TERM = "GLOSSARY_TERM"
    OWNERSHIP = "OWNERSHIP"
    DOMAIN = "DOMAIN"
    STRUCTURED_PROPERTY = "STRUCTURED_PROPERTY"
    APPLICATION = "APPLICATION"
    ASSET_MEMBERSHIP = "ASSET_MEMBERSHIP"
    BUSINESS_ATTRIBUTE = "BUSINESS_ATTRIBUTE"
    VERSIONING = "VERSIONING"
    PARENT = "PARENT"
    RELATED_ENTITIES = "RELATED_ENTITIES"
    DEPRECATION = "DEPRECATION"
    LIFECYCLE = "LIFECYCLE"
    RUN = "RUN"


class Level(StrEnum):
    """The part of a semantic version that a change raises, least first."""

    PATCH = "PATCH"
    MINOR = "MINOR"
    MAJOR = "MAJOR"


class Event(Struct, frozen=True, gc=False):
    urn: str  # a column's, where the change is to its description, tags or terms
    category: Category
    operation: str
    description: str
    modifier: str | None = None
    parameters: Json | None = None
    level: Level = Level.MINOR


# Takes the entity's URN and the aspect before and after. An absent aspect is an empty object.
Differ: TypeAlias = Callable[[str, Json, Json], Iterable[Event]]


def operation_between(before: object, after: object) -> str:
    """ADD, MODIFY or REMOVE, for two values that differ. An empty value counts as absent."""
    if not before:
        return "ADD"
    return "MODIFY" if after else "REMOVE"


PAST_TENSE = {"ADD": "added", "REMOVE": "removed", "MODIFY": "changed"}
