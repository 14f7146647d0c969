"""Counts the values of fields over a search's whole result."""

from collections import Counter
from collections.abc import Iterator

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.search import (
    MAX_FACET_VALUES,
    Condition,
    Criterion,
    Facet,
    FacetValue,
    SearchRequest,
)
from streams.projections.search.fields import Kind, Shape
from streams.search.query.clauses import negate, term
from streams.search.query.conditions import criterion_clause, full_values, has_flag
from streams.search.query.vocabulary import (
    ENTITY_TYPE,
    NESTING,
    Target,
    Vocabulary,
    constant_of,
    filtered_name,
    find_type,
    plain_name,
)

_MAX_FACETS = 100
_TYPE_FACETS = (ENTITY_TYPE, f"{ENTITY_TYPE}{NESTING}typeNames", "entity")


class Facets:
    """Builds the aggregations that a request needs, and reads their results."""

    def __init__(self, vocabulary: Vocabulary, request: SearchRequest) -> None:
        self._vocabulary = vocabulary
        self._request = request
        # The model marks some long lists as facets, such as a run's inputs, and those cannot be counted.
        usual = filter(vocabulary.has_doc_values, vocabulary.facet_labels)
        asked = (*_TYPE_FACETS, *usual) if request.facets is None else request.facets
        self._names = list(dict.fromkeys(asked))
        if not 1 <= request.max_facet_values <= MAX_FACET_VALUES:
            raise BadRequest(f"a facet can list from 1 to {MAX_FACET_VALUES} values")
        if len(self._names) > _MAX_FACETS or any(name.count(NESTING) > 1 for name in self._names):
            raise BadRequest(f"a search can have {_MAX_FACETS} facets, each of one field or two")
        if request.facets is None:
            self._names += request.more_facets

    def aggregations(self, inner: Json | None = None) -> Json:
        """The facets' aggregations, with the `inner` ones under each value."""
        return {
            key: aggregation
            for number, name in enumerate(self._names)
            for key, aggregation in self._aggregations(str(number), name.split(NESTING), inner or {}).items()
        }

    def read(self, results: Json) -> list[Facet]:
        facets = [self._facet(str(number), name, results) for number, name in enumerate(self._names)]
        return [facet for facet in facets if facet.values or self._request.facets is not None]

    def inner_counts(self, results: Json, inner: str) -> Counter[tuple[str, str]]:
        """Reads the count of an inner aggregation, by facet and value."""
        counts: Counter[tuple[str, str]] = Counter()
        for number, name in enumerate(self._names):
            for value, bucket in _values(str(number), name.split(NESTING), results):
                if value is not None:
                    counts[name, value] += bucket[inner]["doc_count"]
        return counts

    def clause(self, name: str, value: str) -> Json:
        """The clause that chooses a facet's value."""
        return criterion_clause(self._vocabulary, Criterion(name, [value]))

    def _aggregations(self, key: str, fields: list[str], inner: Json) -> Json:
        name = plain_name(fields[0])
        within = inner | (self._aggregations("below", fields[1:], inner) if fields[1:] else {})
        below = {"aggs": within} if within else {}
        if name in self._vocabulary.flags:
            has = has_flag(self._vocabulary, name)
            return {f"{key}-0": {"filters": {"filters": {"true": has, "false": negate(has)}}, **below}}
        return {f"{key}-{at}": self._terms(target, below) for at, target in enumerate(self._targets(name))}

    def _terms(self, target: Target, below: Json) -> Json:
        size = self._request.max_facet_values
        terms = {"terms": {"field": target.field, "size": size, "shard_size": max(size * 2, 500)}}
        if target.property is None:
            return terms | below
        by_value = terms | {"aggs": {"within": {"reverse_nested": {}, **below}}}
        chosen = {"filter": term("properties.key", target.property), "aggs": {"within": by_value}}
        return {"nested": {"path": "properties"}, "aggs": {"within": chosen}}

    def _targets(self, name: str) -> list[Target]:
        if name == ENTITY_TYPE:
            return [Target("type", Kind.KEYWORD, Shape.STRING)]
        return self._vocabulary.counted(name)

    def _facet(self, key: str, name: str, results: Json) -> Facet:
        counts: Counter[str] = Counter()
        truncated = False
        for value, bucket in _values(key, name.split(NESTING), results):
            if value is None:
                truncated = True
            else:
                counts[value] += bucket["doc_count"]
        ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        if NESTING not in name:
            truncated |= len(ranked) > self._request.max_facet_values
            ranked = ranked[: self._request.max_facet_values]
        # Where values were left out, a chosen one that is not listed may not have a count of 0.
        unmatched = [] if truncated else [(value, 0) for value in self._chosen(name) if value not in counts]
        label = "Type" if name in _TYPE_FACETS else self._vocabulary.facet_labels.get(plain_name(name), name)
        return Facet(name, label, [FacetValue(*each) for each in (*ranked, *unmatched)], truncated)

    def _chosen(self, facet: str) -> dict[str, None]:
        """The values that the filter asks of this field, so that a page can still show them as chosen."""
        name = plain_name(facet)
        values = [
            value
            for branch in self._request.filter
            for criterion in branch
            if filtered_name(criterion) == name and criterion.condition is Condition.EQUAL
            for value in criterion.values
        ]
        if name == ENTITY_TYPE:
            values = [constant_of(find_type(self._vocabulary.model, value) or value) for value in values]
        return dict.fromkeys(value for value in values if full_values(name, [value]) == [value])


def _values(key: str, fields: list[str], results: Json) -> Iterator[tuple[str | None, Json]]:
    """Each value with its bucket, and None if the engine left values out."""
    for result in (result for name, result in results.items() if name.startswith(f"{key}-")):
        while "buckets" not in result:
            result = result["within"]
        if result.get("sum_other_doc_count"):
            yield None, {}
        for bucket in _buckets(result):
            value, inside = _value(fields[0], bucket["key"]), bucket.get("within", bucket)
            yield value, inside
            for below, its_bucket in _values("below", fields[1:], inside) if fields[1:] else ():
                yield below and f"{value}{NESTING}{below}", its_bucket


def _buckets(result: Json) -> list[Json]:
    buckets = result["buckets"]
    if isinstance(buckets, list):
        return buckets
    return [bucket | {"key": key} for key, bucket in buckets.items() if bucket["doc_count"]]


def _value(field: str, key: str | float) -> str:
    if isinstance(key, str):
        return constant_of(key) if plain_name(field) == ENTITY_TYPE else key
    return str(int(key) if key == int(key) else key)
