"""The edits that people make to entities and columns, and where each type keeps what they edit."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

from streams.model.metamodel.registry import EntitySpec
from streams.model.metamodel.schema import Json

MAX_TARGETS = 10_000

# Types with no `editable…Properties` aspect: the aspect and the field that hold a person's description.
DESCRIBED_IN = {
    "application": ("applicationProperties", "description"),
    "businessAttribute": ("businessAttributeInfo", "description"),
    "corpGroup": ("corpGroupEditableInfo", "description"),
    "corpuser": ("corpUserEditableInfo", "aboutMe"),
    "dataPlatformInstance": ("dataPlatformInstanceProperties", "description"),
    "dataProduct": ("dataProductProperties", "description"),
    "domain": ("domainProperties", "description"),
    "glossaryNode": ("glossaryNodeInfo", "definition"),
    "glossaryTerm": ("glossaryTermInfo", "definition"),
    "tag": ("tagProperties", "description"),
}
# The aspect and the field that hold the name that a person gives.
NAMED_IN = {
    "application": ("applicationProperties", "name"),
    "businessAttribute": ("businessAttributeInfo", "name"),
    "corpGroup": ("corpGroupInfo", "displayName"),
    "dataProduct": ("dataProductProperties", "name"),
    "dataset": ("editableDatasetProperties", "name"),
    "domain": ("domainProperties", "name"),
    "glossaryNode": ("glossaryNodeInfo", "name"),
    "glossaryTerm": ("glossaryTermInfo", "name"),
    "tag": ("tagProperties", "name"),
}
# The aspects that list a user's groups, each with its array.
MEMBERSHIPS = {"groupMembership": "groups", "nativeGroupMembership": "nativeGroups"}


class ParentField(NamedTuple):
    aspect: str
    path: tuple[str, ...]
    parent_type: str


# Where each type that people arrange in a tree names its parent.
PARENT_IN = {
    "document": ParentField("documentInfo", ("parentDocument", "document"), "document"),
    "domain": ParentField("domainProperties", ("parentDomain",), "domain"),
    "glossaryNode": ParentField("glossaryNodeInfo", ("parentNode",), "glossaryNode"),
    "glossaryTerm": ParentField("glossaryTermInfo", ("parentNode",), "glossaryNode"),
}


class Target(Struct, frozen=True):
    urn: str
    column: str | None = None  # a field path


class Now(Enum):
    """Stands in an edit for what its transaction supplies. It alone never makes a value count as changed."""

    STAMP = auto()
    TIME = auto()
    ACTOR = auto()


# Edits of any aspect.


class SetFields(Struct, frozen=True):
    """Replaces these fields of an aspect, or of the record at a path in it. None removes a field."""

    aspect: str
    fields: Json
    path: tuple[str, ...] = ()
    only_if: Json = {}  # fields that the record must have, or the edit does nothing


class ChangeItems(Struct, frozen=True):
    """Adds to and removes from the array at a path. A record is merged into the one that has its key."""

    aspect: str
    path: tuple[str, ...]
    add: Sequence[Any] = ()
    remove: Sequence[Any] = ()
    key: tuple[str, ...] = ()  # none for an array of strings
    when_new: Json = {}  # further fields for a record that is added
    when_changed: Json = {}


class ChangeItem(Struct, frozen=True):
    """Changes a record of an array, its key included. Refused if it is absent, or its new key is taken."""

    aspect: str
    array: str
    key: Json
    fields: Json


class Patch(Struct, frozen=True):
    """A PATCH proposal. It applies at once, so it does not see the other edits of its transaction."""

    aspect: str
    patch: Json
    system_metadata: Json | None = None
    headers: dict[str, str] | None = None


class Replace(Struct, frozen=True):
    """An UPSERT proposal. It applies at once, like a `Patch`, and even if the value is the stored one."""

    aspect: str
    value: Json


class Require(Struct, frozen=True):
    """Refuses the other edits unless these entities exist, are of these types, and are not the target."""

    urns: Sequence[str]
    types: tuple[str, ...] = ()


# Edits with rules of their own.


class LabelKind(Struct, frozen=True):
    """The names under which tags or terms are stored. The two are otherwise alike."""

    entity_type: str
    aspect: str
    array: str
    key: str


TAGS = LabelKind("tag", "globalTags", "tags", "tag")
TERMS = LabelKind("glossaryTerm", "glossaryTerms", "terms", "urn")


class Relabel(Struct, frozen=True):
    kind: LabelKind
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()


class OwnerRole(Struct, frozen=True):
    """An owner and a type of ownership. With no type, it is added untyped, and removed from every type."""

    owner: str
    type: str | None = None
    type_urn: str | None = None


class ChangeOwners(Struct, frozen=True):
    add: tuple[OwnerRole, ...] = ()
    remove: tuple[OwnerRole, ...] = ()
    # All the others go. As in an ingestion, the new ones need not exist.
    replace: bool = False


class SetDomain(Struct, frozen=True):
    domain: str | None


class Describe(Struct, frozen=True):
    text: str


class Redescribe(Struct, frozen=True):
    """Replaces the description that a group of siblings shows. Refused unless that is still `seen`."""

    text: str
    seen: str
    group: Sequence[str]


class Revert(Struct, frozen=True):
    """Takes back the changes between two versions of an aspect."""

    aspect: str
    before: Json
    after: Json
    metadata_before: Json


class Rename(Struct, frozen=True):
    name: str


class Move(Struct, frozen=True):
    parent: str | None  # None is the top of the tree


class SetRemoved(Struct, frozen=True):
    """Soft-deletes, or undoes that. It needs the `delete` privilege, where the others need `write`."""

    removed: bool
    with_descendants: bool = False


class SetStage(Struct, frozen=True):
    stage: str | None


class ChangeMembers(Struct, frozen=True):
    """Changes the users of a group."""

    add: Sequence[str] = ()
    remove: Sequence[str] = ()


class ChangeProducts(Struct, frozen=True):
    """Changes the data products that an asset is in."""

    add: Sequence[str] = ()
    remove: Sequence[str] = ()
    replace: bool = False  # it leaves all the others


class LinkVersion(Struct, frozen=True):
    """Makes the target the latest version of a set. `fields` go into its `versionProperties`."""

    version_set: str
    fields: Json


class UnlinkVersion(Struct, frozen=True):
    version_set: str


class AssignForm(Struct, frozen=True):
    form: str


class AnswerPrompt(Struct, frozen=True):
    """Notes that a prompt is answered, for the target or one of its columns. Other edits set the values."""

    form: str
    prompt: str
    type: str
    property: str | None  # the structured property that is given values
    column: str | None


class VerifyForm(Struct, frozen=True):
    form: str


Edit: TypeAlias = (
    SetFields
    | ChangeItems
    | ChangeItem
    | Patch
    | Replace
    | Require
    | Relabel
    | ChangeOwners
    | SetDomain
    | Describe
    | Redescribe
    | Revert
    | Rename
    | Move
    | SetRemoved
    | SetStage
    | ChangeMembers
    | ChangeProducts
    | LinkVersion
    | UnlinkVersion
    | AssignForm
    | AnswerPrompt
    | VerifyForm
)


class Step(Struct, frozen=True):
    """Edits to make to each of some targets."""

    targets: Sequence[Target]
    edits: Sequence[Edit]
    types: tuple[str, ...] = ()  # that the targets may have; none allows any
    exists: bool | None = True  # whether each target must exist already, or must not. None allows both


def other_entities(edit: Edit) -> Sequence[str]:
    """The entities that an edit names and changes, beside its targets."""
    match edit:
        case ChangeMembers() | ChangeProducts():
            return [*edit.add, *edit.remove]
        case LinkVersion() | UnlinkVersion():
            return [edit.version_set]
    return ()


def description_location(entity: EntitySpec) -> tuple[str, str] | None:
    """The aspect and field for a person's description, or None where it goes into `documentation`."""
    editable = f"editable{entity.name}Properties".lower()
    found = next((name for name in entity.aspects if name.lower() == editable), None)
    return (found, "description") if found else DESCRIBED_IN.get(entity.name)
