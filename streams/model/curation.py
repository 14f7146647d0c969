"""The edits that people make to an entity or a column: tags, terms, owners, domain and description."""

from typing import TypeAlias

from msgspec import Struct

from streams.model.metamodel.registry import EntitySpec

MAX_TARGETS = 10_000

# Types with no `editable…Properties` aspect: the aspect and the field that hold a person's description.
_DESCRIBED_IN = {
    "application": ("applicationProperties", "description"),
    "corpGroup": ("corpGroupEditableInfo", "description"),
    "corpuser": ("corpUserEditableInfo", "aboutMe"),
    "dataPlatformInstance": ("dataPlatformInstanceProperties", "description"),
    "dataProduct": ("dataProductProperties", "description"),
    "domain": ("domainProperties", "description"),
    "glossaryNode": ("glossaryNodeInfo", "definition"),
    "glossaryTerm": ("glossaryTermInfo", "definition"),
    "tag": ("tagProperties", "description"),
}


class Target(Struct, frozen=True):
    urn: str
    column: str | None = None  # a field path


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


class SetDomain(Struct, frozen=True):
    domain: str | None


class Describe(Struct, frozen=True):
    text: str


Edit: TypeAlias = Relabel | ChangeOwners | SetDomain | Describe


def description_location(entity: EntitySpec) -> tuple[str, str] | None:
    """The aspect and field for a person's description, or None where it goes into `documentation`."""
    editable = f"editable{entity.name}Properties".lower()
    found = next((name for name in entity.aspects if name.lower() == editable), None)
    return (found, "description") if found else _DESCRIBED_IN.get(entity.name)
