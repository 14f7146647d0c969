"""Finds which fields a query selects of a type, through its fragments and directives."""

from collections.abc import Sequence
from typing import TypeAlias

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLIncludeDirective,
    GraphQLObjectType,
    GraphQLSchema,
    GraphQLSkipDirective,
    InlineFragmentNode,
    NamedTypeNode,
    OperationDefinitionNode,
    SelectionNode,
    get_directive_values,
    is_abstract_type,
)
from graphql.execution.values import VariableValues

from streams.api.graphql.engine.limits import Budget

Parents: TypeAlias = Sequence[FieldNode | OperationDefinitionNode]
# By their name in the reply. Fields that share one are answered as one.
Selected: TypeAlias = dict[str, list[FieldNode]]


class Selections:
    """The selections of one valid document, under one request's variables."""

    def __init__(
        self, schema: GraphQLSchema, document: DocumentNode, variables: VariableValues, budget: Budget
    ) -> None:
        self._schema = schema
        self._variables = variables
        self._budget = budget
        self._fragments = {
            each.name.value: each for each in document.definitions if isinstance(each, FragmentDefinitionNode)
        }

    def below(self, parents: Parents, object_type: GraphQLObjectType) -> Selected:
        selected: Selected = {}
        spread: set[str] = set()
        pending = [each for it in parents if it.selection_set for each in it.selection_set.selections][::-1]
        while pending:
            self._budget.count_selections(1)
            selection = pending.pop()
            if selection.directives and not self._is_included(selection):
                continue
            if isinstance(selection, FieldNode):
                selected.setdefault((selection.alias or selection.name).value, []).append(selection)
            elif (fragment := self._enter(selection, spread)) and self._is_for(
                fragment.type_condition, object_type
            ):
                pending += reversed(fragment.selection_set.selections)
        return selected

    def _enter(
        self, selection: SelectionNode, spread: set[str]
    ) -> InlineFragmentNode | FragmentDefinitionNode | None:
        if isinstance(selection, InlineFragmentNode):
            return selection
        assert isinstance(selection, FragmentSpreadNode)
        if (name := selection.name.value) in spread:
            return None
        spread.add(name)
        return self._fragments[name]

    def _is_included(self, selection: SelectionNode) -> bool:
        skip, include = (
            get_directive_values(directive, selection, self._variables) or {}
            for directive in (GraphQLSkipDirective, GraphQLIncludeDirective)
        )
        return not skip.get("if") and include.get("if") is not False

    def _is_for(self, condition: NamedTypeNode | None, object_type: GraphQLObjectType) -> bool:
        if condition is None or condition.name.value == object_type.name:
            return True
        named = self._schema.type_map[condition.name.value]
        return is_abstract_type(named) and self._schema.is_sub_type(named, object_type)
