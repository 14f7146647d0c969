"""Limits a query's size and depth before validation, whose cost grows faster than the text."""

from typing import NamedTuple

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionNode,
    SelectionSetNode,
    parse,
)

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.search import MAX_PAGE

MAX_QUERY_CHARACTERS = 1_000_000
MAX_TOKENS = 100_000
MAX_DEPTH = 20
MAX_FIELDS = 2_000
MAX_REPLY_VALUES = 2_000_000


class _Size(NamedTuple):
    depth: int
    fields: int


def parse_within_limits(text: str) -> tuple[DocumentNode, frozenset[str]]:
    """Returns the document, and the name of every field that it selects."""
    if len(text) > MAX_QUERY_CHARACTERS:
        raise GraphQLError(f"the query has {len(text)} characters; the limit is {MAX_QUERY_CHARACTERS}")
    document = parse(text, max_tokens=MAX_TOKENS)
    counter = _SizeCounter(document)
    sizes = counter.measure()
    if (depth := max((size.depth for size in sizes), default=0)) > MAX_DEPTH:
        raise GraphQLError(f"the query has a depth of {depth}; the limit is {MAX_DEPTH}")
    if sum(size.fields for size in sizes) > MAX_FIELDS:
        raise GraphQLError(f"the query selects too many fields; the limit is {MAX_FIELDS}")
    return document, frozenset(counter.field_names)


def page_of(given: Json, default_count: int, count_name: str = "count") -> tuple[int, int]:
    start, count = given.get("start", 0), given.get(count_name, default_count)
    if start < 0:
        raise BadRequest("start must not be negative")
    if not 0 <= count <= MAX_PAGE:
        raise BadRequest(f"{count_name} must be from 0 to {MAX_PAGE}, and is {count}")
    return start, count


class _SizeCounter:
    """Measures a query's depth and fields. A fragment counts wherever it is spread, and is read once."""

    def __init__(self, document: DocumentNode) -> None:
        self.field_names: set[str] = set()
        self._operations = [it for it in document.definitions if isinstance(it, OperationDefinitionNode)]
        self._definitions = [it for it in document.definitions if isinstance(it, FragmentDefinitionNode)]
        self._fragments = {each.name.value: each for each in self._definitions}
        self._measured: dict[str, _Size] = {}

    def measure(self) -> list[_Size]:
        sizes = [self._of_set(each.selection_set) for each in self._operations]
        # Validation also reads the fragments that are unused, or whose name is taken.
        unused = [
            each
            for each in self._definitions
            if each.name.value not in self._measured or self._fragments[each.name.value] is not each
        ]
        return sizes + [self._of_set(each.selection_set) for each in unused]

    def _of_set(self, selections: SelectionSetNode | None) -> _Size:
        sizes = [self._of(each) for each in selections.selections] if selections else []
        return _Size(max((size.depth for size in sizes), default=0), sum(size.fields for size in sizes))

    def _of(self, selection: SelectionNode) -> _Size:
        if isinstance(selection, FieldNode):
            self.field_names.add(selection.name.value)
            below = self._of_set(selection.selection_set)
            is_introspection = selection.name.value in ("__schema", "__type")
            return _Size(1 if is_introspection else below.depth + 1, below.fields + 1)
        if isinstance(selection, InlineFragmentNode):
            return self._of_set(selection.selection_set)
        assert isinstance(selection, FragmentSpreadNode)
        name = selection.name.value
        if name not in self._measured:
            self._measured[name] = _Size(0, 1)  # validation reports a cycle or an unknown name
            if name in self._fragments:
                self._measured[name] = self._of_set(self._fragments[name].selection_set)
        return self._measured[name]
