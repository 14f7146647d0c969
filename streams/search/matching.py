"""Which documents a query's text matches, and how they rank.

Every score is a constant. Term statistics differ between engines and move with each write, and would
reorder results in the middle of a scroll.
"""

from collections.abc import Sequence

from streams.errors import BadRequest
from streams.model.schema import Json
from streams.model.search import MAX_QUERY_WORDS, Criterion
from streams.projections.documents import name_key
from streams.projections.search_fields import Tier
from streams.projections.words import Identifier, fold, identifiers, stem
from streams.search import clauses
from streams.search.clauses import EVERYTHING, NOTHING, all_of, any_of, negate, one_of, prefix, scored, term
from streams.search.conditions import criterion_clause, has_flag, pattern_clause, range_clause
from streams.search.syntax import And, Between, Node, Not, Or, PastedUrn, Pattern, Words, leaves
from streams.search.vocabulary import Vocabulary

_SHOWN_NAME_SCORE = 16_000
_ANY_NAME_SCORE = 2_000
_PHRASE_SCORE = 8
# For a whole word and for its beginning.
_WORD_SCORES = {Tier.NAMES: (20, 6), Tier.WORDS: (2, 1)}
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


def ranked_clause(vocabulary: Vocabulary, node: Node | None, text: str) -> Json:
    """`text` is what `node` was parsed from. An entity of exactly that name always matches."""
    functions = [{"filter": term("k_deprecated", "true"), "weight": _DEPRECATED_WEIGHT}]
    if node is None:
        clause = EVERYTHING
        for flag, weight in _BROWSING_WEIGHTS.items():
            functions.append({"filter": has_flag(vocabulary, flag), "weight": weight})
    else:
        _check_size(node)
        clause = any_of([_clause(vocabulary, node), *_exact_name(text), *_as_one_word(node)])
    return {"function_score": {"query": clause, "functions": functions}}


def completion_clause(text: str) -> Json:
    """Names that begin with the text, or hold words that begin with each of its words."""
    names = identifiers(text)
    _check_size(Words(text))
    begins = prefix("label_key", name_key(text))
    words = all_of(_identifier_in(Tier.NAMES, name) for name in names) if names else NOTHING
    return any_of([scored(begins, _ANY_NAME_SCORE / 2), words, *_exact_name(text)])


def _clause(vocabulary: Vocabulary, node: Node) -> Json:
    match node:
        case And(children):
            return all_of(_clause(vocabulary, child) for child in _telling(children))
        case Or(children):
            return any_of(_clause(vocabulary, child) for child in children)
        case Not(Words(text, False)) if not text.endswith("*"):
            # `-test` should not also hide `testimonials`.
            return negate(_whole_words(identifiers(text)))
        case Not(child):
            return negate(_clause(vocabulary, child))
        case Words(text, True):
            return any_of([_phrase(identifiers(text)), *_exact_name(text)])
        case Words(text):
            return _words(text)
        case PastedUrn(text):
            return _urn(vocabulary, text)
        case Pattern(None, pattern):
            fields = ("exact", *Tier)
            return scored(any_of(clauses.like(field, fold(pattern)) for field in fields), 1)
        case Pattern(str(field), pattern):
            return scored(pattern_clause(vocabulary, field, pattern), 1)
        case Between(field, bounds):
            return scored(range_clause(vocabulary, field, bounds), 1)
    assert isinstance(node, Criterion)
    return scored(criterion_clause(vocabulary, node), 1)


def _telling(children: Sequence[Node]) -> Sequence[Node]:
    """Leaves out stop words and lone punctuation, unless there is nothing else."""
    return [child for child in children if not _is_filler(child)] or children


def _is_filler(node: Node) -> bool:
    if not isinstance(node, Words) or node.is_phrase:
        return False
    return node.text.lower() in _STOP_WORDS or not identifiers(node.text)


def _words(text: str) -> Json:
    names = identifiers(text)
    if not names:
        return NOTHING
    return all_of(any_of(_identifier_in(tier, name) for tier in Tier) for name in names)


def _identifier_in(tier: Tier, name: Identifier) -> Json:
    whole_score, prefix_score = _WORD_SCORES[tier]
    begun = prefix(tier, name.joined)
    if tier is Tier.NAMES and len(name.parts) > 1 and not name.parts[-1].isdigit():
        begun = any_of([begun, all_of([_all_words(tier, name.words[:-1]), prefix(tier, name.parts[-1])])])
    return any_of([scored(_whole_in(tier, name), whole_score), scored(begun, prefix_score)])


def _whole_in(tier: Tier, name: Identifier) -> Json:
    joined = one_of(tier, _SYNONYMS.get(name.joined, [stem(name.joined)]))
    if len(name.parts) == 1:
        return joined
    # Apart, the words of an identifier may still be one name. Among columns and prose they are chance.
    together = _all_words(tier, name.words) if tier is Tier.NAMES else _in_order(tier, name.words)
    return any_of([joined, together])


def _whole_words(names: Sequence[Identifier]) -> Json:
    return all_of(any_of(_whole_in(tier, name) for tier in Tier) for name in names) if names else NOTHING


def _phrase(names: Sequence[Identifier]) -> Json:
    words = [word for name in names for word in name.words]
    if not words:
        return NOTHING
    joined = [stem(names[0].joined)] if len(names) == 1 else []
    return any_of(
        scored(any_of([_in_order(tier, words), one_of(tier, joined)]), _WORD_SCORES[tier][0]) for tier in Tier
    )


def _as_one_word(node: Node) -> list[Json]:
    """Plain words rank higher in the order typed, and `big query` finds `bigquery`."""
    children = node.children if isinstance(node, And) else (node,)
    texts = [child.text for child in children if isinstance(child, Words) and not child.is_phrase]
    names = identifiers(" ".join(texts))
    parts = Identifier(tuple(part for name in names for part in name.parts))
    if len(texts) < len(children) or len(parts.parts) < 2:
        return []
    return [
        scored(any_of([_in_order(tier, parts.words), term(tier, stem(parts.joined))]), score)
        for tier, score in ((Tier.NAMES, _PHRASE_SCORE * 4), (Tier.WORDS, _PHRASE_SCORE))
    ]


def _exact_name(text: str) -> list[Json]:
    key = name_key(text)
    return [scored(term("label_key", key), _SHOWN_NAME_SCORE), scored(term("exact", key), _ANY_NAME_SCORE)]


def _urn(vocabulary: Vocabulary, text: str) -> Json:
    """The entity itself, then URNs that begin so, then entities that carry it as a tag or the like."""
    mentions = any_of(term(field, text) for field in vocabulary.queried_urn_fields)
    begins = clauses.like("urn", clauses.literal(text.removesuffix("*")) + "*")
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
