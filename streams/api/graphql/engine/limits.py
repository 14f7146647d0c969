"""Limits a query's text before validation, and the work that it causes while it runs."""

from typing import Any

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
MAX_WRITTEN_FIELDS = 10_000
MAX_SELECTIONS = 200_000
MAX_READS = 2_000
MAX_REPLY_VALUES = 2_000_000
MAX_REPLY_CHARACTERS = 256 * 2**20
MAX_MUTATION_BYTES = 32 * 2**20


class TooCostly(BadRequest):
    """Ends the whole request, where another error would end one field."""


class Budget:
    """Counts one request's work, and raises `TooCostly` at a limit."""

    def __init__(self) -> None:
        self._selections = self._reads = self._values = self._characters = self._input = 0

    def count_selections(self, selections: int) -> None:
        """A selection counts once at each place that the data reaches, however many objects are there."""
        self._selections += selections
        if self._selections > MAX_SELECTIONS:
            raise TooCostly(f"the query runs over {MAX_SELECTIONS} selections; ask for fewer fields")

    def count_read(self) -> None:
        self._reads += 1
        if self._reads > MAX_READS:
            raise TooCostly(f"the query needs over {MAX_READS} reads or writes; split it")

    def count_values(self, values: int) -> None:
        self._values += values
        if self._values > MAX_REPLY_VALUES:
            raise TooCostly(f"the reply would hold over {MAX_REPLY_VALUES} values; ask for fewer")

    def count_characters(self, characters: int) -> None:
        self._characters += characters
        if self._characters > MAX_REPLY_CHARACTERS:
            raise TooCostly(f"the reply would hold over {MAX_REPLY_CHARACTERS} characters; ask for fewer")

    def count_input(self, size: int) -> None:
        """A mutation's input counts each time that it is used: a deadline cannot stop what has committed."""
        self._input += size
        if self._input > MAX_MUTATION_BYTES:
            raise TooCostly(f"the mutations' inputs add up to over {MAX_MUTATION_BYTES} bytes; split them")


def check_reply(data: Json) -> None:
    """Refuses a reply with too much text, before it is encoded. Until then, a repeated text takes no room."""
    characters, pending = 0, list[Any]([data])
    for value in pending:
        if type(value) is str:
            characters += len(value)
        elif type(value) is dict:
            characters += sum(map(len, value))
            pending += value.values()
        elif type(value) is list:
            pending += value
    Budget().count_characters(characters)


def parse_within_limits(text: str) -> tuple[DocumentNode, frozenset[str]]:
    """Returns the document, and the name of every field that it selects."""
    if len(text) > MAX_QUERY_CHARACTERS:
        raise GraphQLError(f"the query has {len(text)} characters; the limit is {MAX_QUERY_CHARACTERS}")
    document = parse(text, max_tokens=MAX_TOKENS)
    measure = _Measure(document)
    if (depth := measure.depth()) > MAX_DEPTH:
        raise GraphQLError(f"the query has a depth of {depth}; the limit is {MAX_DEPTH}")
    if len(measure.fields) > MAX_WRITTEN_FIELDS:
        raise GraphQLError(f"the query's text has too many fields; the limit is {MAX_WRITTEN_FIELDS}")
    return document, frozenset(measure.fields)


def page_of(given: Json, default_count: int, count_name: str = "count") -> tuple[int, int]:
    start, count = given.get("start", 0), given.get(count_name, default_count)
    if start < 0:
        raise BadRequest("start must not be negative")
    if not 0 <= count <= MAX_PAGE:
        raise BadRequest(f"{count_name} must be from 0 to {MAX_PAGE}, and is {count}")
    return start, count


class _Measure:
    """Finds a query's depth, and lists its fields. It reads a fragment once, however often that is spread."""

    def __init__(self, document: DocumentNode) -> None:
        self.fields: list[str] = []
        self._definitions = [
            each
            for each in document.definitions
            if isinstance(each, OperationDefinitionNode | FragmentDefinitionNode)
        ]
        self._fragments = {
            each.name.value: each for each in self._definitions if isinstance(each, FragmentDefinitionNode)
        }
        self._depths: dict[int, int] = {}

    def depth(self) -> int:
        # Validation also reads the fragments that are unused, or whose name is taken.
        return max(map(self._of_definition, self._definitions), default=0)

    def _of_definition(self, definition: OperationDefinitionNode | FragmentDefinitionNode) -> int:
        if id(definition) not in self._depths:
            self._depths[id(definition)] = 0  # validation reports a cycle
            self._depths[id(definition)] = self._of_set(definition.selection_set)
        return self._depths[id(definition)]

    def _of_set(self, selections: SelectionSetNode | None) -> int:
        return max(map(self._of, selections.selections), default=0) if selections else 0

    def _of(self, selection: SelectionNode) -> int:
        if isinstance(selection, FieldNode):
            self.fields.append(selection.name.value)
            below = self._of_set(selection.selection_set)
            return 1 if selection.name.value in ("__schema", "__type") else below + 1
        if isinstance(selection, InlineFragmentNode):
            return self._of_set(selection.selection_set)
        assert isinstance(selection, FragmentSpreadNode)
        fragment = self._fragments.get(selection.name.value)
        return self._of_definition(fragment) if fragment else 0
