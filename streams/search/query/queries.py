"""Runs a search: one request to the engine, after another for the labels that its text names."""

from collections.abc import Sequence

from streams.errors import BadRequest
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.queries.search import MAX_PAGE, Criterion, SearchRequest, SearchResult
from streams.model.urns.urn import ROOT_USER
from streams.search.engine import Engine, Rejected, require_complete
from streams.search.query import hits
from streams.search.query.clauses import one_of, term
from streams.search.query.conditions import filter_clause, pattern_clause
from streams.search.query.facets import Facets
from streams.search.query.labels import Labels
from streams.search.query.matching import completion_clause, ranked_clause
from streams.search.query.patterns import globs, literal
from streams.search.query.syntax import leaves, parse_query
from streams.search.query.vocabulary import (
    ENTITY_TYPE,
    default_types,
    find_type,
    plain_name,
    types_named,
    vocabulary_of,
)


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

    def page(self, engine: Engine) -> SearchResult:
        request = self._request
        if request.start + request.count > MAX_PAGE:
            raise BadRequest(f"start and count reach no further than {MAX_PAGE} results; scroll for more")
        paging = {"sort": self._order(hits.BY_RELEVANCE), "from": request.start, "size": request.count}
        reply = self._ask(engine, self._text(engine), paging)
        return self._result(reply, reply["hits"]["hits"])

    def scroll(self, engine: Engine, scroll_id: str | None) -> SearchResult:
        """Gets a scroll's next page. With no text the order is by URN, so no entity moves past the scroll."""
        count, order = self._request.count, self._order([])
        # One hit more than was asked for shows whether there is a next page.
        size = min(count + 1, MAX_PAGE)
        after = {"search_after": hits.position_of(order, scroll_id)} if scroll_id else {}
        reply = self._ask(engine, self._text(engine), {"sort": order, "size": size, **after})
        found = reply["hits"]["hits"]
        has_more = count > 0 and len(found) == size
        return self._result(
            reply, found[:count], hits.scroll_id_after(order, found[count - 1]) if has_more else None
        )

    def complete(self, engine: Engine, field: str | None) -> SearchResult:
        text = self._request.text.strip()
        if self._node is None or text.startswith("urn:"):
            clause = self._text(engine)
        elif field:
            clause = pattern_clause(self._vocabulary, field, f"*{literal(text)}*")
        else:
            clause = completion_clause(text)
        reply = self._ask(engine, clause, {"sort": self._order([]), "size": self._request.count})
        return self._result(reply, reply["hits"]["hits"])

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

    def _text(self, engine: Engine) -> Json:
        labels = Labels()
        clause = ranked_clause(self._vocabulary, labels, self._node, self._request.text)
        if (lookup := labels.request(self._readable())) is None:
            return clause
        labels.read(_search(engine, lookup))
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
        return [clause for field, included, clause in rules if not included and field not in named]

    def _ask(self, engine: Engine, text: Json, paging: Json) -> Json:
        body = {
            "query": {"bool": {"must": text, "filter": self._restrictions(), "must_not": self._hidden()}},
            "aggs": self._facets.aggregations(),
            "_source": hits.source_fields(self._vocabulary, self._request) or False,
            "docvalue_fields": ["urn", "type"],
            "track_total_hits": True,
            **paging,
        }
        return _search(engine, body)

    def _result(self, reply: Json, found: list[Json], scroll_id: str | None = None) -> SearchResult:
        return SearchResult(
            total=reply["hits"]["total"]["value"],
            hits=[hits.read_hit(self._vocabulary, self._request, each) for each in found],
            facets=self._facets.read(reply.get("aggregations", {})),
            next_scroll_id=scroll_id,
        )


def _search(engine: Engine, body: Json) -> Json:
    path = f"/{engine.alias}/_search?allow_partial_search_results=false"
    try:
        return require_complete(engine.request("POST", path, body))
    except Rejected as error:
        raise BadRequest(f"the search cannot be run: {error.reason}") from None
