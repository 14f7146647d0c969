"""Finds the values of a hit that hold a word of the query.

The engines cannot highlight for us, because a document keeps the words of all its fields together.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from streams.model.metamodel.schema import Json
from streams.projections.search.fields import search_fields
from streams.projections.search.words import Identifier, identifiers, stem, text_words
from streams.search.query.syntax import And, Node, Or, Words
from streams.search.query.vocabulary import Vocabulary

_MAX_VALUES_OF_A_FIELD = 10


class Highlights:
    """The matches of one search. `names` are the fields to look in: None is none, and empty is all."""

    def __init__(self, vocabulary: Vocabulary, node: Node | None, names: Sequence[str] | None) -> None:
        self._wanted = list(_wanted(node))
        # By their names in the index.
        self.fields: dict[str, str] = {}
        if self._wanted and names is not None:
            self.fields = {
                field: name for field, name in _text_fields(vocabulary).items() if not names or name in names
            }

    def read(self, found: Json) -> list[tuple[str, str]]:
        """Gives each matching value after its field's name."""
        source = found.get("_source", {})
        return [
            (name, value)
            for field, name in self.fields.items()
            for value in self._best(_listed(source.get(field, [])))
        ]

    def _best(self, values: list[str]) -> list[str]:
        """The matching values. Those with more of the query's words come first."""
        found, complete = [], 0
        for value in values:
            if count := self._words_in(value):
                found.append((count, value))
                complete += count == len(self._wanted)
                if complete == _MAX_VALUES_OF_A_FIELD:
                    break
        return [value for _, value in sorted(found, key=lambda each: -each[0])[:_MAX_VALUES_OF_A_FIELD]]

    def _words_in(self, value: str) -> int:
        words = set(text_words([value]).split())
        return sum(
            words.issuperset(name.words)
            or stem(joined := name.joined) in words
            or any(word.startswith(joined) for word in words)
            for name in self._wanted
        )


def _wanted(node: Node | None) -> Iterator[Identifier]:
    """The query's words, without those that it negates."""
    if isinstance(node, Words):
        yield from identifiers(node.text)
    elif isinstance(node, And | Or):
        for child in node.children:
            yield from _wanted(child)


@lru_cache(maxsize=128)
def _text_fields(vocabulary: Vocabulary) -> dict[str, str]:
    entities = (vocabulary.model.entities[name] for name in vocabulary.types)
    fields = (field for it in entities for aspect in it.aspects.values() for field in search_fields(aspect))
    return {field.indexed_as: field.name for field in fields if field.tier}


def _listed(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]
