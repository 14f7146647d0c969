"""Columns, as their URNs and field paths name them."""

import re
from urllib.parse import unquote

from streams.errors import Refusal
from streams.model.urn import COLUMN_PREFIX, parse_urn

_TYPE_MARKS = re.compile(r"\[[^\]]*\]\.?")


def split_column(urn: str) -> tuple[str, str] | None:
    """The parent's URN and the field path. None unless the URN is a column's."""
    if not urn.startswith(COLUMN_PREFIX):
        return None
    try:
        parent, path = parse_urn(urn).parts
    except (Refusal, ValueError):
        return None
    return parent, re.sub("%28|%29|%2C", lambda escape: unquote(escape[0]), path)


def entity_of(urn: str) -> str:
    """A column's parent; any other URN as it is."""
    column = split_column(urn)
    return urn if column is None else column[0]


def plain_path(field_path: str) -> str:
    """`a.b` for `[version=2.0].[type=struct].a.[type=int].b`. Connectors write lineage in either form."""
    if not field_path.startswith("[version=2.0]"):
        return field_path
    return _TYPE_MARKS.sub("", field_path).rstrip(".")
