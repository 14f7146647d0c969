"""Turns a query's text into the clauses that match and rank documents.

Every score is a constant. Term statistics differ between engines and move with each write, and would
reorder results in the middle of a scroll.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.search import MAX_QUERY_WORDS, Criterion
from streams.projections.search.documents import name_key
from streams.projections.search.fields import Tier
from streams.projections.search.words import Identifier, fold, identifiers, stem
from streams.search.query.clauses import EVERYTHING, NOTHING, all_of, any_of, negate, one_of, scored, term
from streams.search.query.conditions import criterion_clause, has_flag, pattern_clause, range_clause
from streams.search.query.labels import LABEL_FIELDS, Labels
from streams.search.query.patterns import like, literal, prefix
from streams.search.query.syntax import And, Between, Node, Not, Or, PastedUrn, Pattern, Words, leaves
from streams.search.query.vocabulary import Vocabulary, plain_name


class _Scores(NamedTuple):
    names: int
    elsewhere: int


_SHOWN_NAME_SCORE = 16_000
_ANY_NAME_SCORE = 2_000
_ENDING_SCORE = 32
_IN_ORDER_SCORES = _Scores(32, 8)
_WHOLE_SCORES = _Scores(20, 2)
_BEGUN_SCORES = _Scores(6, 1)
_DEPRECATED_WEIGHT = 0.25
_BROWSING_WEIGHTS = {
    "hasActiveIncidents": 2.0,
    "hasDescription": 1.25,
    "hasOwners": 1.25,
    "hasDomain": 1.1,
    "hasGlossaryTerms": 1.1,
    "hasTags": 1.1,
}
_STOP_WORDS = frozenset({"a", "an", "and", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with"})
_SYNONYMS = {
    word: [stem(each) for each in group]
    for group in (("prod", "production"), ("dev", "development"), ("stg", "staging"), ("glue", "athena"))
    for word in group
}


def ranked_clause(vocabulary: Vocabulary, labels: Labels, node: Node | None, text: str) -> Json:
    """The scored clause for `node`, parsed from `text`. An entity of exactly that name always matches."""
    functions = [{"filter": term("k_deprecated", "true"), "weight": _DEPRECATED_WEIGHT}]
    if node is None:
        clause = EVERYTHING
        for flag, weight in _BROWSING_WEIGHTS.items():
            functions.append({"filter": has_flag(vocabulary, flag), "weight": weight})
    else:
        _check_size(node)
        clause = any_of([_clause(vocabulary, labels, node), *_exact_name(text), *_as_one_word(labels, node)])
    return {"function_score": {"query": clause, "functions": functions}}


def completion_clause(text: str) -> Json:
    """The clause for names that begin with the text, or hold words that begin with each of its words."""
    names = identifiers(text)
    _check_size(Words(text))
    begins = prefix("label_key", name_key(text))
    words = all_of(_identifier_in_names(name) for name in names) if names else NOTHING
    return any_of([scored(begins, _ANY_NAME_SCORE / 2), words, *_exact_name(text)])


def _clause(vocabulary: Vocabulary, labels: Labels, node: Node) -> Json:
    match node:
        case And(children):
            return all_of(_clause(vocabulary, labels, child) for child in _significant(children))
        case Or(children):
            return any_of(_clause(vocabulary, labels, child) for child in children)
        case Not(Words(text, False)) if not text.endswith("*"):
            # `-test` should not also hide `testimonials`.
            return negate(_whole_words(labels, identifiers(text)))
        case Not(child):
            return negate(_clause(vocabulary, labels, child))
        case Words(text, True):
            return any_of([_phrase(labels, identifiers(text)), *_exact_name(text)])
        case Words(text):
            return _words(labels, text)
        case PastedUrn(text):
            return _urn(vocabulary, text)
        case Pattern(None, pattern):
            in_names = any_of(like(field, fold(pattern)) for field in ("exact", Tier.NAMES))
            return scored(any_of([in_names, like(Tier.WORDS, fold(pattern)), *labels.carried(in_names)]), 1)
        case Pattern(str(field), pattern):
            return scored(pattern_clause(vocabulary, field, pattern), 1)
        case Between(field, bounds):
            return scored(range_clause(vocabulary, field, bounds), 1)
    assert isinstance(node, Criterion)
    return scored(criterion_clause(vocabulary, _with_named_labels(labels, node)), 1)


def _with_named_labels(labels: Labels, criterion: Criterion) -> Criterion:
    """Adds the URNs of labels named by the values, so `tags:confidential` finds a tag of that name."""
    field = LABEL_FIELDS.get(plain_name(criterion.field))
    names = [name_key(value) for value in criterion.values if not value.startswith("urn:")]
    if field is None or not names:
        return criterion
    urns = labels.named(one_of("label_key", names)).get(field, [])
    return replace(criterion, values=[*criterion.values, *urns])


def _significant(children: Sequence[Node]) -> Sequence[Node]:
    """Leaves out stop words and lone punctuation, unless there is nothing else."""
    return [child for child in children if not _is_filler(child)] or children


def _is_filler(node: Node) -> bool:
    if not isinstance(node, Words) or node.is_phrase:
        return False
    return node.text.lower() in _STOP_WORDS or not identifiers(node.text)


def _words(labels: Labels, text: str) -> Json:
    names = identifiers(text)
    if not names:
        return NOTHING
    words = all_of(_identifier(labels, name) for name in names)
    # Beside other words too, `sales.orders` prefers a name that ends so.
    return any_of([words, scored(term("exact", name_key(text)), _ENDING_SCORE)]) if len(names) > 1 else words


def _identifier(labels: Labels, name: Identifier) -> Json:
    whole = _in_tiers(labels, lambda tier: _whole_in(tier, name), _WHOLE_SCORES)
    return any_of([*whole, *_in_tiers(labels, lambda tier: _begun_in(tier, name), _BEGUN_SCORES)])


def _identifier_in_names(name: Identifier) -> Json:
    forms = ((_whole_in, _WHOLE_SCORES), (_begun_in, _BEGUN_SCORES))
    return any_of(scored(form(Tier.NAMES, name), scores.names) for form, scores in forms)


def _in_tiers(labels: Labels, match_in: Callable[[Tier], Json], scores: _Scores) -> list[Json]:
    """Two scored clauses: a match in the entity's names, and one in its other words or its labels' names."""
    in_names = match_in(Tier.NAMES)
    elsewhere = any_of([match_in(Tier.WORDS), *labels.carried(in_names)])
    return [scored(in_names, scores.names), scored(elsewhere, scores.elsewhere)]


def _begun_in(tier: Tier, name: Identifier) -> Json:
    begun = prefix(tier, name.joined)
    if tier is Tier.NAMES and len(name.parts) > 1 and not name.parts[-1].isdigit():
        return any_of([begun, all_of([_all_words(tier, name.words[:-1]), prefix(tier, name.parts[-1])])])
    return begun


def _whole_in(tier: Tier, name: Identifier) -> Json:
    joined = one_of(tier, _SYNONYMS.get(name.joined, [stem(name.joined)]))
    if len(name.parts) == 1:
        return joined
    # Apart, the words of an identifier may still be one name. Among columns and prose they are chance.
    together = _all_words(tier, name.words) if tier is Tier.NAMES else _in_order(tier, name.words)
    return any_of([joined, together])


def _whole_words(labels: Labels, names: Sequence[Identifier]) -> Json:
    words = [any_of(_in_tiers(labels, partial(_whole_in, name=name), _WHOLE_SCORES)) for name in names]
    return all_of(words) if words else NOTHING


def _phrase(labels: Labels, names: Sequence[Identifier]) -> Json:
    words = [word for name in names for word in name.words]
    if not words:
        return NOTHING
    joined = [stem(names[0].joined)] if len(names) == 1 else []
    return any_of(_in_tiers(labels, partial(_in_order_or_joined, words=words, joined=joined), _WHOLE_SCORES))


def _as_one_word(labels: Labels, node: Node) -> list[Json]:
    """Clauses that rank plain words higher in the order typed, and let `big query` find `bigquery`."""
    children = node.children if isinstance(node, And) else (node,)
    texts = [child.text for child in children if isinstance(child, Words) and not child.is_phrase]
    names = identifiers(" ".join(texts))
    parts = Identifier(tuple(part for name in names for part in name.parts))
    if len(texts) < len(children) or len(parts.parts) < 2:
        return []
    match_in = partial(_in_order_or_joined, words=parts.words, joined=[stem(parts.joined)])
    return _in_tiers(labels, match_in, _IN_ORDER_SCORES)


def _in_order_or_joined(tier: Tier, words: Sequence[str], joined: Sequence[str]) -> Json:
    return any_of([_in_order(tier, words), one_of(tier, joined)])


def _exact_name(text: str) -> list[Json]:
    key = name_key(text)
    return [scored(term("label_key", key), _SHOWN_NAME_SCORE), scored(term("exact", key), _ANY_NAME_SCORE)]


def _urn(vocabulary: Vocabulary, text: str) -> Json:
    """The clause for a pasted URN. It ranks the entity, then URNs that begin so, then mentions of it."""
    mentions = any_of(term(field, text) for field in vocabulary.queried_urn_fields)
    begins = like("urn", literal(text.removesuffix("*")) + "*")
    return any_of([scored(term("urn", text), _SHOWN_NAME_SCORE), scored(begins, 2), scored(mentions, 1)])


def _all_words(tier: Tier, words: Sequence[str]) -> Json:
    return all_of(term(tier, word) for word in words)


def _in_order(tier: Tier, words: Sequence[str]) -> Json:
    return {"match_phrase": {tier: " ".join(words)}}


def _check_size(node: Node) -> None:
    texts = (leaf.text for leaf in leaves(node) if isinstance(leaf, Words))
    count = sum(len(name.parts) for text in texts for name in identifiers(text))
    if count > MAX_QUERY_WORDS:
        raise BadRequest(f"the query has {count} words; the limit is {MAX_QUERY_WORDS}")
