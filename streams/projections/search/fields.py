"""The fields of a search document, as the schemas' Searchable annotations declare them."""

from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import cache
from typing import TypeVar

from streams.model.metamodel import schema
from streams.model.metamodel.annotations import EACH, EACH_KEY, Annotated, Path, children, find_annotated
from streams.model.metamodel.registry import AspectSpec
from streams.model.metamodel.schema import Json

# The aspect and the filter prefix of structured properties, whose values carry no annotation.
PROPERTIES = "structuredProperties"
PROPERTY_PREFIX = "urn:li:structuredProperty:"
ENTITY_NAME = "_entityName"
# Fields that can hold a display name without an annotation.
NAME_FIELDS = ("displayName", "name", "title")

_TEXT_TYPES = frozenset({"TEXT", "TEXT_PARTIAL", "WORD_GRAM"})
_URN_TYPES = frozenset({"URN", "URN_PARTIAL"})
_NAME_BOOST = 10
# Short lists of URNs that searches read from doc values.
_SHORT_LISTS = frozenset({"siblings"})

_T = TypeVar("_T")


class Kind(StrEnum):
    """A field's type in the index. It prefixes the name, so two schemas may give one name different types."""

    KEYWORD = "k_"
    # Prose and long lists: filtered on, but with no doc values for sorts and facets, which cost the most.
    BULKY = "t_"
    NUMBER = "n_"

    def of(self, name: str) -> str:
        return self.value + name.replace(".", "_")


class Shape(Enum):
    STRING = "string"
    URN = "URN"
    COLUMN = "column"  # a field path, indexed as the column's name
    BOOLEAN = "boolean"
    NUMBER = "number"
    MAP = "map"  # indexed as `key=value`
    PATH = "path"  # indexed as one string


_TEXT_SHAPES = (Shape.STRING, Shape.COLUMN)


class Tier(StrEnum):
    """The document field that takes a value's words. A match in an earlier one ranks higher."""

    NAMES = "names"
    WORDS = "words"


@dataclass(frozen=True)
class SearchField:
    name: str
    path: Path
    shape: Shape
    kind: Kind
    tier: Tier | None
    aliases: tuple[str, ...]
    facet_label: str | None
    has_name: str | None
    has_facet_label: str | None
    count_name: str | None
    modified_name: str | None

    @property
    def indexed_as(self) -> str:
        return self.kind.of(self.name)


@cache
def search_fields(aspect: AspectSpec) -> tuple[SearchField, ...]:
    fields: dict[str, SearchField] = {}
    for annotated in find_annotated(aspect.record, "Searchable"):
        path, shape = _locate(aspect.record, annotated)
        if shape is None:
            continue
        steps = [step for step in annotated.path if step not in (EACH, EACH_KEY)]
        name = _option(annotated.annotation, "fieldName", steps[-1])
        name = "_".join(steps) if name in fields else name
        fields[name] = _declare(name, path, shape, annotated.annotation)
    return tuple(fields.values())


def is_searchable(aspect: AspectSpec) -> bool:
    """Whether a change to the aspect can change a document."""
    can_name = any(name in aspect.record.fields for name in NAME_FIELDS)
    return aspect.is_key or aspect.name == PROPERTIES or can_name or bool(search_fields(aspect))


def _locate(record: schema.Record, annotated: Annotated) -> tuple[Path, Shape | None]:
    """The path to the annotated values, or to the map that holds them."""
    current: schema.Type = record
    for depth, step in enumerate(annotated.path):
        if isinstance(current, schema.Map) and depth == len(annotated.path) - 1:
            return annotated.path[:depth], Shape.MAP
        current = children(current)[step]
    if isinstance(current, schema.Array):
        return (*annotated.path, EACH), _shape_of(current.items, annotated.annotation)
    shape = _shape_of(current, annotated.annotation)
    is_column = shape is Shape.STRING and annotated.path[-1] == "fieldPath"
    return annotated.path, Shape.COLUMN if is_column else shape


def _shape_of(leaf: schema.Type, annotation: Json) -> Shape | None:
    declared = _option(annotation, "fieldType", "")
    match leaf:
        case schema.Map():
            return Shape.MAP
        case schema.Primitive("boolean"):
            return Shape.BOOLEAN
        case schema.Primitive(name) if name in schema.NUMBERS:
            return Shape.NUMBER
        case schema.Primitive() | schema.Enum():
            if declared == "BROWSE_PATH_V2":
                return Shape.PATH
            return Shape.URN if declared in _URN_TYPES else Shape.STRING
    return None


def _declare(name: str, path: Path, shape: Shape, annotation: Json) -> SearchField:
    declared = _option(annotation, "fieldType", "TEXT" if shape in _TEXT_SHAPES else "")
    queried = _option(annotation, "queryByDefault", declared in _TEXT_TYPES | _URN_TYPES)
    aliases = tuple(_option(annotation, "fieldNameAliases", list[str]()))
    is_facet = _option(annotation, "addToFilters", False)
    has_name = _option(annotation, "hasValuesFieldName", "") or None
    has_is_facet = has_name and _option(annotation, "addHasValuesToFilters", False)
    modified_name = _option(annotation, "systemModifiedAtFieldName", f"{name}SystemModifiedAt")
    is_bulky = annotation.get("fieldType") == "TEXT" or (shape is Shape.URN and EACH in path and not queried)
    kind = Kind.BULKY if is_bulky and not (is_facet or aliases or name in _SHORT_LISTS) else Kind.KEYWORD
    return SearchField(
        name=name,
        path=path,
        shape=shape,
        kind=Kind.NUMBER if shape is Shape.NUMBER else kind,
        tier=_tier(shape, annotation, aliases) if queried else None,
        aliases=aliases,
        facet_label=_option(annotation, "filterNameOverride", name) if is_facet else None,
        has_name=has_name,
        has_facet_label=annotation.get("hasValuesFilterNameOverride", has_name) if has_is_facet else None,
        count_name=_option(annotation, "numValuesFieldName", "") or None,
        modified_name=modified_name if _option(annotation, "includeSystemModifiedAt", False) else None,
    )


def _tier(shape: Shape, annotation: Json, aliases: tuple[str, ...]) -> Tier | None:
    if shape not in _TEXT_SHAPES:
        return Tier.WORDS if shape in (Shape.URN, Shape.MAP) else None
    boost = annotation.get("boostScore")
    is_name = (
        ENTITY_NAME in aliases
        or _option(annotation, "enableAutocomplete", False)
        or (isinstance(boost, int | float) and boost >= _NAME_BOOST)
    )
    return Tier.NAMES if is_name else Tier.WORDS


def _option(annotation: Json, key: str, default: _T) -> _T:
    """An annotation's option, or the default. One of the wrong JSON type counts as absent, as in DataHub."""
    value = annotation.get(key)
    return value if isinstance(value, type(default)) else default


def property_in(field: str) -> str | None:
    """The URN of the structured property that a field's name stands for, if it stands for one."""
    head, dot, key = field.removesuffix(".keyword").partition(".")
    return PROPERTY_PREFIX + key.removeprefix(PROPERTY_PREFIX) if dot and head == PROPERTIES else None
