"""Builds a search: one request to the engine, after another for the labels that its text names."""

from collections.abc import Sequence
from dataclasses import replace

from streams.errors import BadRequest
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.queries.search import MAX_PAGE, Criterion, Hit, SearchRequest, SearchResult
from streams.model.urns.urn import ROOT_USER
from streams.projections.search.fields import property_in
from streams.projections.views.siblings import SIBLINGS
from streams.search.query import hits
from streams.search.query.care import with_answers
from streams.search.query.clauses import all_of, negate, one_of, term
from streams.search.query.conditions import filter_clause, pattern_clause
from streams.search.query.facets import Facets
from streams.search.query.highlights import Highlights
from streams.search.query.labels import Labels
from streams.search.query.matching import completion_clause, ranked_clause
from streams.search.query.patterns import globs, literal, prefix
from streams.search.query.requests import Prepared, Searches
from streams.search.query.siblings import one_for_each_group
from streams.search.query.syntax import leaves, parse_query
from streams.search.query.vocabulary import (
    ENTITY_TYPE,
    NESTING,
    default_types,
    find_type,
    plain_name,
    types_named,
    vocabulary_of,
)

_VALUES_AT_ONCE = 10_000


class Query:
    """One search. Raises `BadRequest` for a fault in the request, whether we find it or the engine does."""

    def __init__(self, model: Model, request: SearchRequest, hidden_stages: Sequence[str] = ()) -> None:
        if request.start < 0 or not 0 <= request.count <= MAX_PAGE:
            raise BadRequest(f"start must not be negative, and count must be from 0 to {MAX_PAGE}")
        self._request = request
        self._hidden_stages = hidden_stages
        self._node = parse_query(request.text, request.structured)
        self._criteria = [criterion for branch in request.filter for criterion in branch]
        self._criteria += (
            [each for each in leaves(self._node) if isinstance(each, Criterion)] if self._node else []
        )
        self._vocabulary = vocabulary_of(model, self._types(model))
        self._facets = Facets(self._vocabulary, request)
        self._highlights = Highlights(self._vocabulary, self._node, request.highlighted)
        self._request, self._node = with_answers(request, self._node)

    def properties(self) -> set[str]:
        """The URNs of the structured properties that the search filters, sorts or counts by, or fetches."""
        fields = [*(it.field for it in self._criteria), *(it.field for it in self._request.sort)]
        fields += (part for facet in self._request.facets or () for part in facet.split(NESTING))
        return set(filter(None, map(property_in, [*fields, *self._request.extra_fields])))

    def page(self, searches: Searches) -> Prepared:
        request = self._request
        if request.start + request.count > MAX_PAGE:
            raise BadRequest(f"start and count reach no further than {MAX_PAGE} results; scroll for more")
        paging = {"sort": self._order(hits.BY_RELEVANCE), "from": request.start, "size": request.count}
        return self._merged(searches, self._body(self._text(searches), paging), counted=True)

    def scroll(self, searches: Searches, scroll_id: str | None) -> Prepared:
        """Gets a scroll's next page. With no text the order is by URN, so no entity moves past the scroll."""
        count, order = self._request.count, self._order([])
        # One hit more than was asked for shows whether there is a next page.
        size = min(count + 1, MAX_PAGE)
        after = {"search_after": hits.position_of(order, scroll_id)} if scroll_id else {}

        def read(reply: Json) -> SearchResult:
            found = reply["hits"]["hits"]
            has_more = count > 0 and len(found) == size
            return self._result(reply, hits.scroll_id_after(order, found[count - 1]) if has_more else None)

        return Prepared(self._body(self._text(searches), {"sort": order, "size": size, **after}), read)

    def complete(self, searches: Searches, field: str | None) -> Prepared:
        text = self._request.text.strip()
        if self._node is None or text.startswith("urn:"):
            clause = self._text(searches)
        elif field:
            clause = pattern_clause(self._vocabulary, field, f"*{literal(text)}*")
        else:
            clause = completion_clause(text)
        paging = {"sort": self._order([]), "size": self._request.count}
        return self._merged(searches, self._body(clause, paging), counted=False)

    def count_values(self, searches: Searches, name: str, beginning: str) -> tuple[int, dict[str, int]]:
        """Counts the results with a value of the field that continues `beginning`, and each such value."""
        fields = [each.field for each in self._vocabulary.doc_value_targets(name, "browsed")]
        counts: dict[str, int] = {}
        if not fields:
            return 0, counts
        # A value that is the beginning itself does not continue it.
        continues = all_of([prefix(fields[0], beginning), negate(term(fields[0], beginning))])
        composite = {"size": _VALUES_AT_ONCE, "sources": [{"value": {"terms": {"field": fields[0]}}}]}
        text = all_of([self._text(searches), continues])
        body = self._body(text, {"size": 0, "aggs": {"values": {"composite": composite}}})
        while True:
            reply = searches.send(body)
            page = reply["aggregations"]["values"]
            found = ((bucket["key"]["value"], bucket["doc_count"]) for bucket in page["buckets"])
            counts |= {value: count for value, count in found if value.startswith(beginning)}
            if len(page["buckets"]) < _VALUES_AT_ONCE:
                return reply["hits"]["total"]["value"], counts
            composite["after"] = page["after_key"]

    def _merged(self, searches: Searches, body: Json, counted: bool) -> Prepared:
        page = Prepared(body, self._result)
        merges = self._request.merge_siblings and self._vocabulary.targets(SIBLINGS)
        return one_for_each_group(searches, page, self._facets, counted) if merges else page

    def _types(self, model: Model) -> tuple[str, ...]:
        if self._request.types:
            return types_named(model, self._request.types)
        if self._request.all_types:
            return tuple(model.entities)
        # Asking for a type in the filter is as good as listing it.
        asked = (
            each for each in self._criteria if plain_name(each.field) == ENTITY_TYPE and not each.negated
        )
        named = (find_type(model, value) for each in asked for value in each.values)
        return tuple(sorted({*default_types(model), *filter(None, named)}))

    def _text(self, searches: Searches) -> Json:
        labels = Labels()
        clause = ranked_clause(self._vocabulary, labels, self._node, self._request.text)
        if (lookup := labels.request(self._readable())) is None:
            return clause
        labels.read(searches.look_up(lookup))
        return ranked_clause(self._vocabulary, labels, self._node, self._request.text)

    def _order(self, browsing: list[Json]) -> list[Json]:
        if self._request.sort:
            keys = hits.sort_keys(self._vocabulary, self._request.sort)
        else:
            keys = browsing if self._node is None else hits.BY_RELEVANCE + hits.BY_LENGTH
        return keys if any("urn" in key for key in keys) else keys + hits.BY_URN

    def _restrictions(self) -> list[Json]:
        request = self._request
        # A deleted entity's document has no type.
        clauses = [one_of("type", self._vocabulary.types), filter_clause(self._vocabulary, request.filter)]
        if request.urns is not None:
            clauses.append(one_of("urn", request.urns))
        return clauses + self._readable()

    def _readable(self) -> list[Json]:
        patterns = self._request.urn_patterns
        return [] if patterns is None else [globs("urn", patterns)]

    def _hidden(self) -> list[Json]:
        """Clauses for what a search leaves out, unless it asks for that by a flag or by naming the field."""
        request, named = self._request, {plain_name(criterion.field) for criterion in self._criteria}
        is_browsing = self._node is None and not request.all_types and request.urns is None
        rules = (
            # The built-in user, so that a new installation is empty.
            ("urn", not is_browsing, term("urn", ROOT_USER)),
            ("removed", request.include_soft_deleted, term("k_removed", "true")),
            ("columnDropped", request.include_soft_deleted, term("k_columnDropped", "true")),
            ("isLatest", request.include_old_versions, term("k_isLatest", "false")),
            (
                "lifecycleStage",
                request.include_hidden_stages,
                one_of("k_lifecycleStage", self._hidden_stages),
            ),
        )
        hidden = [clause for field, included, clause in rules if not included and field not in named]
        return hidden + ([filter_clause(self._vocabulary, request.excluded)] if request.excluded else [])

    def _body(self, text: Json, paging: Json) -> Json:
        source = [*hits.source_fields(self._vocabulary, self._request), *self._highlights.fields]
        return {
            "query": {"bool": {"must": text, "filter": self._restrictions(), "must_not": self._hidden()}},
            "aggs": self._facets.aggregations(),
            "_source": source or False,
            "docvalue_fields": ["urn", "type"],
            "track_total_hits": True,
            **paging,
        }

    def _result(self, reply: Json, scroll_id: str | None = None) -> SearchResult:
        return SearchResult(
            total=reply["hits"]["total"]["value"],
            hits=[self._hit(each) for each in reply["hits"]["hits"][: self._request.count]],
            facets=self._facets.read(reply.get("aggregations", {})),
            next_scroll_id=scroll_id,
        )

    def _hit(self, found: Json) -> Hit:
        hit = hits.read_hit(self._vocabulary, self._request, found)
        return replace(hit, matches=self._highlights.read(found)) if self._highlights.fields else hit
