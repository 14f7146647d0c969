"""Joins the store's answers about care with a search.

A search first runs as if each such check had the outcome that lets most through. The store checks those
candidates, and the search runs again with URNs in the checks' places, so totals, facets and pages are exact.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.care import CARE_FIELDS, FLAGS, MAX_CHECKS, Answers, Check, Checks
from streams.model.queries.search import MAX_PAGE, Condition, Criterion, Filter, SearchRequest
from streams.model.queries.times import parse_time
from streams.model.text import quoted
from streams.search.query.requests import Searches
from streams.search.query.syntax import And, Between, Node, Not, Or, Pattern, parse_query
from streams.search.query.vocabulary import NESTING, plain_name

# Stands for the answers in the search that finds the candidates.
UNANSWERED = Answers((), {})

# Gives the criterion for some checks, and is told whether meeting it helps an entity to match.
_Answer: TypeAlias = Callable[[Checks, bool], Criterion]
_EQUALITIES = (Condition.EQUAL, Condition.IEQUAL, Condition.IN)
_COMPARISONS = [it for it in Condition if it.startswith(("GREATER", "LESS"))]


def checks_in(request: SearchRequest) -> list[Checks]:
    """Lists what a search asks of the store. Raises `BadRequest` for another use of these fields."""
    counted = (part for it in (*(request.facets or ()), *request.more_facets) for part in it.split(NESTING))
    for name in CARE_FIELDS.intersection(map(plain_name, (*counted, *(it.field for it in request.sort)))):
        raise BadRequest(f"{name} can be filtered on, but not sorted on or counted")
    found: list[Checks] = []

    def note(checks: Checks, _: bool) -> Criterion:
        found.append(checks)
        return Criterion("urn")

    _replaced(request, parse_query(request.text, request.structured), note)
    if sum(map(len, found)) > MAX_CHECKS:
        raise BadRequest(f"a search can have {MAX_CHECKS} criteria on {', '.join(sorted(CARE_FIELDS))}")
    return found


def with_answers(request: SearchRequest, node: Node | None) -> tuple[SearchRequest, Node | None]:
    """Puts a criterion on `urn` in the place of the checks, in the filters and in the parsed text."""
    if request.answers is None:
        return request, node
    return _replaced(request, node, partial(_criterion, request.answers))


def candidates_of(searches: Searches, query: Json, limit: int) -> list[str]:
    """Lists the URNs that match a query clause. Raises `BadRequest` if they are more than `limit`."""
    body: Json = {"query": {"bool": {"filter": query}}, "size": 0, "track_total_hits": True}
    if (total := searches.send(body)["hits"]["total"]["value"]) > limit:
        raise BadRequest(
            f"a filter for what needs care can check {limit:,} entities here, and the rest of the search"
            f" matches {total:,}; narrow it, as by type, platform or domain"
        )
    body |= {"size": MAX_PAGE, "track_total_hits": False, "sort": ["urn"], "stored_fields": "_none_"}
    urns: list[str] = []
    while True:
        found = searches.send(body)["hits"]["hits"]
        urns += (hit["sort"][0] for hit in found)
        if len(found) < MAX_PAGE:
            return urns
        body["search_after"] = urns[-1:]


def _criterion(answers: Answers, checks: Checks, helps: bool) -> Criterion:
    if answers is UNANSWERED:
        return Criterion("urn", (), negated=helps)
    # Either way an entity that was indexed after the candidates were listed, and so not checked, is left out.
    passed = answers.passed[checks]
    if helps:
        return Criterion("urn", list(passed))
    return Criterion("urn", [urn for urn in answers.candidates if urn not in passed], negated=True)


def _replaced(
    request: SearchRequest, node: Node | None, answer: _Answer
) -> tuple[SearchRequest, Node | None]:
    def branches(given: Filter, helps: bool) -> Filter:
        return [
            [it for it in branch if not _check_of(it)] + _answered(branch, answer, helps) for branch in given
        ]

    filters = replace(
        request, filter=branches(request.filter, True), excluded=branches(request.excluded, False)
    )
    return filters, node and _in_text(node, answer, True)


def _in_text(node: Node, answer: _Answer, helps: bool) -> Node:
    if answered := _answered([node], answer, helps):
        return answered[0]
    match node:
        case And(children):
            others = [_in_text(it, answer, helps) for it in children if not _check_of(it)]
            return And((*others, *_answered(children, answer, helps)))
        case Or(children):
            return Or(tuple(_in_text(it, answer, helps) for it in children))
        case Not(child):
            return Not(_in_text(child, answer, not helps))
    return node


def _answered(together: Sequence[Node], answer: _Answer, helps: bool) -> list[Criterion]:
    """One criterion for the checks among terms that must all hold, or none if there is no check."""
    checks = tuple(filter(None, map(_check_of, together)))
    return [answer(checks, helps)] if checks else []


def _check_of(node: Node) -> Check | None:
    if isinstance(node, Not):
        check = _check_of(node.child)
        return check and check._replace(negated=not check.negated)
    if not isinstance(node, Criterion | Between | Pattern):
        return None
    if (name := plain_name(node.field or "")) not in CARE_FIELDS:
        return None
    return _flag_check(name, node) if name in FLAGS else _time_check(name, node)


def _flag_check(name: str, leaf: Criterion | Between | Pattern) -> Check:
    if not (isinstance(leaf, Criterion) and leaf.condition in _EQUALITIES and leaf.values):
        raise BadRequest(f"{name} takes the condition EQUAL, with true or false")
    if wrong := [it for it in leaf.values if it.lower() not in ("true", "false")]:
        raise BadRequest(f"{name} is true or false, not {quoted(wrong[0])}")
    return Check(name, frozenset(it.lower() == "true" for it in leaf.values), negated=leaf.negated)


def _time_check(name: str, leaf: Criterion | Between | Pattern) -> Check:
    if isinstance(leaf, Between):
        check = Check(name, bounds=leaf.bounds)
    elif isinstance(leaf, Criterion) and leaf.condition in _COMPARISONS and leaf.values:
        check = Check(name, bounds=((leaf.condition, leaf.values[0]),), negated=leaf.negated)
    else:
        raise BadRequest(f'{name} takes a comparison with a time, such as LESS_THAN "30d ago"')
    for _, typed in check.bounds:
        parse_time(typed)
    return check
