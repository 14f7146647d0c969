"""Numbers that stand for a point's values, by which a store can skip the points that a filter rules out.

They are stored, and the migration that added them computes them too: a change needs another migration.
"""

from hashlib import sha256
from itertools import accumulate

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import StoredAspect
from streams.model.queries.search import Condition, Criterion, Filter
from streams.model.queries.timeseries import TIME_FIELDS, as_text
from streams.projections.timeseries.fields import may_be_refused

# The only term of a point that may have any value.
_UNKNOWN = 0
_LARGEST_RECORD = 20
_MOST_OF_A_POINT = 1000  # MySQL's index refuses a row with some thousands
# Beyond these, an index is no quicker than reading the series.
_MOST_TERMS, _MOST_SETS = 100, 5
# The key of a point says these.
_WITHOUT_TERMS = ("urn", *TIME_FIELDS)


def terms_of(point: StoredAspect) -> list[int]:
    """One for each field with its value. An array or a large map has just one, for its path."""
    fields = point.value() | {"runId": point.run_id}
    for name in _WITHOUT_TERMS:
        fields.pop(name, None)
    terms = _terms(fields, "")
    return terms if len(terms) <= _MOST_OF_A_POINT else [_UNKNOWN]


def needed_terms(branches: Filter) -> list[set[int]]:
    """Gives sets of terms. A point that meets the filter has a term of each."""
    if any(may_be_refused(each) for branch in branches for each in branch):
        return []  # skipping every point would hide the mistake
    needs = [[_terms_meeting(each) for each in branch if _has_terms(each)] for branch in branches]
    # It meets some branch, so it meets the first criterion of one, the second of one, and so on.
    merged = [set().union(*criteria) for criteria in zip(*needs, strict=False)]
    return [terms for terms in merged if len(terms) <= _MOST_TERMS][:_MOST_SETS]


def _terms(fields: Json, prefix: str) -> list[int]:
    terms = []
    for name, value in fields.items():
        if isinstance(value, dict) and len(value) <= _LARGEST_RECORD:
            terms += _terms(value, f"{prefix}{name}.")
        elif isinstance(value, list | dict):
            terms.append(_term(f"{prefix}{name}"))
        elif value is not None:
            terms.append(_term(f"{prefix}{name}={as_text(value)}"))
    return terms


def _has_terms(criterion: Criterion) -> bool:
    return (
        criterion.condition in (Condition.EQUAL, Condition.IN)
        and not criterion.negated
        and criterion.field.removesuffix(".keyword") not in _WITHOUT_TERMS
        and not any(value.startswith("{") for value in criterion.values)  # which a whole record can equal
    )


def _terms_meeting(criterion: Criterion) -> list[int]:
    path = criterion.field.removesuffix(".keyword")
    holders = accumulate(path.split("."), lambda parent, name: f"{parent}.{name}")
    return [_UNKNOWN, *map(_term, (*holders, *(f"{path}={value}" for value in criterion.values)))]


def _term(text: str) -> int:
    return int.from_bytes(sha256(text.encode(errors="replace")).digest()[:4], signed=True)
