"""Search requests and their results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from streams.model.metamodel.schema import Json
from streams.model.queries.care import Answers

MAX_QUERY_LENGTH = 16_000
MAX_QUERY_WORDS = 50
# Also the furthest that `start` and `count` reach together. Scrolling has no such end.
MAX_PAGE = 10_000
MAX_FACET_VALUES = 1_000


class Condition(StrEnum):
    EQUAL = "EQUAL"
    IN = "IN"
    IEQUAL = "IEQUAL"
    CONTAIN = "CONTAIN"
    START_WITH = "START_WITH"
    END_WITH = "END_WITH"
    GREATER_THAN = "GREATER_THAN"
    GREATER_THAN_OR_EQUAL_TO = "GREATER_THAN_OR_EQUAL_TO"
    LESS_THAN = "LESS_THAN"
    LESS_THAN_OR_EQUAL_TO = "LESS_THAN_OR_EQUAL_TO"
    EXISTS = "EXISTS"
    IS_NULL = "IS_NULL"
    DESCENDANTS_INCL = "DESCENDANTS_INCL"
    ANCESTORS_INCL = "ANCESTORS_INCL"
    RELATED_INCL = "RELATED_INCL"


@dataclass(frozen=True)
class Criterion:
    """One test in a filter. It holds if the field meets the condition for any of the values."""

    field: str
    values: Sequence[str] = ()
    condition: Condition = Condition.EQUAL
    negated: bool = False


# An OR of ANDs. An empty one, or an empty branch, restricts nothing.
Filter: TypeAlias = Sequence[Sequence[Criterion]]


@dataclass(frozen=True)
class Sort:
    field: str
    descending: bool = False


@dataclass(frozen=True, kw_only=True)
class SearchRequest:
    text: str = "*"
    # Read the text as Lucene syntax even without `/q `, as Rest.li's search does.
    structured: bool = False
    # As `dataJob` or `DATA_JOB`. With none, the types that people browse, unless `all_types` is set.
    types: Sequence[str] = ()
    all_types: bool = False
    filter: Filter = ()
    # Leaves out what matches one of these branches.
    excluded: Filter = ()
    # Only these entities, in any number.
    urns: Collection[str] | None = None
    # Only URNs that match one of these, in which `*` alone is special.
    urn_patterns: Sequence[str] | None = None
    include_soft_deleted: bool = False
    include_old_versions: bool = False
    include_hidden_stages: bool = False
    # One result for each group of siblings, in a page or in completions. A scroll always gives each.
    merge_siblings: bool = False
    sort: Sequence[Sort] = ()
    start: int = 0
    count: int = 10
    # None asks for the default facets of the types searched.
    facets: Sequence[str] | None = ()
    more_facets: Sequence[str] = ()  # added to the default ones
    max_facet_values: int = 20
    extra_fields: Sequence[str] = ()
    # The fields in which to find each hit's `matches`. None is none, and empty is all.
    highlighted: Sequence[str] | None = None
    # False leaves all of a hit but its URN, type and score empty, which is cheaper.
    summaries: bool = True
    # What the store said to the criteria that it answers. The search service fills this in.
    answers: Answers | None = None


@dataclass(frozen=True, kw_only=True)
class Hit:
    urn: str
    type: str
    score: float = 0.0
    name: str = ""
    qualified_name: str | None = None
    description: str | None = None  # its beginning
    platform: str | None = None  # a URN
    environment: str | None = None
    subtypes: Sequence[str] = ()
    removed: bool = False
    deprecated: bool = False
    # Each of `extra_fields` that the entity has: one value, or a list of them.
    extra: Json = field(default_factory=dict)
    # The values that hold a word of the text, each after its field's name.
    matches: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class FacetValue:
    value: str
    count: int


@dataclass(frozen=True)
class Facet:
    field: str
    display_name: str
    values: Sequence[FacetValue]
    truncated: bool = False  # the field has more values than these


@dataclass(frozen=True)
class SearchResult:
    total: int
    hits: Sequence[Hit]
    facets: Sequence[Facet] = ()
    next_scroll_id: str | None = None
