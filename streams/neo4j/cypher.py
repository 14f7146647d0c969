"""What the statements share. Values are always parameters; only labels and names go into the text."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Protocol

from streams.model.urns.urn import entity_type_of

SERVICE = "Neo4j"


class Run(Protocol):
    """Runs a statement in a transaction, and gives the first value of its one row, if it has one."""

    def __call__(self, statement: str, /, **parameters: Any) -> Any: ...


def quoted(name: str) -> str:
    """Makes any text a label or a relationship's name. Cypher decodes `\\u0060` before it reads a name."""
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"


def packed(texts: Iterable[str]) -> dict[str, str]:
    """Makes the `$rows` of `unwind` from its rows' texts, none of which may hold NUL.

    The driver encodes one long text far faster than a list. It is in a map because Neo4j plans a statement
    again for each order of magnitude of a list's or a text's length.
    """
    return {"cells": "\0".join(texts)}


def unwind(*columns: str) -> str:
    """Begins a statement: gives each row of `$rows` its `place` and these variables.

    No rows are read as one empty text. The statement keeps its plan until an index comes or goes: look-ups
    by key are best at any size, and a growing graph would have each planned again every ten seconds.
    """
    variables = ", ".join(f"cells[place + {number}] AS {it}" for number, it in enumerate(columns))
    return f"""
        CYPHER replan=skip WITH split($rows.cells, '\\u0000') AS cells
        UNWIND range(0, size(cells) - 1, {len(columns)}) AS place WITH place, {variables}
    """


def by_label(urns: Iterable[str]) -> dict[str, list[str]]:
    """Groups URNs by their quoted label. No label can be a parameter, so each takes a statement."""
    groups = defaultdict(list)
    for urn in urns:
        groups[entity_type_of(urn)].append(urn)
    # A column's parent need not be a URN, and then has no node.
    return {quoted(label): each for label, each in groups.items() if label}
