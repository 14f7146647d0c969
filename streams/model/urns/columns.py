"""Columns, as their URNs and field paths name them.

A producer spells a column `amount` or `[version=2.0].[type=struct].[type=double].amount`. Whatever compares
columns compares their `column_id`, which neither the spelling nor a change of type alters.
"""

import re
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from urllib.parse import unquote

from streams.errors import Refusal
from streams.model.metamodel.schema import Json
from streams.model.urns.urn import COLUMN_PREFIX, parse_urn

KEY_MARK = "[key=True]."

_VERSION_MARK = "[version=2.0]."
# A type's name may hold dots and one level of brackets, as `[type=com.shop.Order]` and `[type=int[]]` do.
_TYPE_MARK = re.compile(r"\.\[type=(?:[^\[\]]|\[[^\[\]]*\])*\](?=\.|\Z)")
_USUAL_COLUMN = re.compile(r"urn:li:schemaField:\((urn:li:\w+:\([^()]+\)),([^(),%]+)\)")
_LABELS = (("globalTags", "tags", "tag"), ("glossaryTerms", "terms", "urn"))


def column_id(field_path: str) -> str:
    """A column's identity: its path without version and type marks.

    A field of a Kafka key keeps its `[key=True].`, since the value can have a field of the same name. A topic
    whose key or value is one string has a column with no name: `[key=True]` or `[version=2.0]`.
    """
    if not field_path.startswith(_VERSION_MARK):
        return field_path
    return _TYPE_MARK.sub("", field_path).removeprefix(_VERSION_MARK)


def column_name(field_path: str) -> str:
    """A column as people call it: its identity without the mark of a key."""
    return column_id(field_path).removeprefix(KEY_MARK)


def node_id(urn: str) -> str:
    """A column's URN with its `column_id` as the path. Any other URN as it is."""
    if _VERSION_MARK not in urn:
        return urn
    parent, mark, path = urn.rpartition(f",{_VERSION_MARK}")
    if not mark or not urn.startswith(COLUMN_PREFIX) or not urn.endswith(")"):
        return urn
    return f"{parent},{column_id(_VERSION_MARK + path[:-1])})"


def same_column(entities: Collection[str]) -> Callable[[str], str]:
    """Maps a column's URN to the one among these that is the same column, or else to itself."""
    exact, by_id = set(entities), {node_id(urn): urn for urn in sorted(entities)}
    return lambda urn: urn if urn in exact else by_id.get(node_id(urn), urn)


def by_column(fields: Iterable[Json]) -> dict[str, list[Json]]:
    """Groups entries that have a `fieldPath` by `column_id`. The members of a union are one column."""
    columns: dict[str, list[Json]] = {}
    for field in fields:
        columns.setdefault(column_id(field["fieldPath"]), []).append(field)
    return columns


def merged(entries: Sequence[Json]) -> Json:
    """Merges a column's entries into one, with all their tags and terms, and the last description."""
    column = entries[0]
    for entry in entries[1:]:
        column = entry | column
        if "description" in entry:
            column["description"] = entry["description"]
        for aspect, array, key in _LABELS:
            if aspect in entry:
                labels = {each[key]: each for each in (*column[aspect][array], *entry[aspect][array])}
                column[aspect] = column[aspect] | {array: list(labels.values())}
    return column


def type_mark(field_path: str) -> str | None:
    """The column's own type as its path gives it, such as `double`. None for a plain path."""
    marks = _TYPE_MARK.findall(field_path) if field_path.startswith(_VERSION_MARK) else []
    return marks[-1][len(".[type=") : -1] if marks else None


def type_marks(field_path: str) -> list[str]:
    """The marks that lead to the column from the struct that holds it, such as `array` and `double`."""
    if not field_path.startswith(_VERSION_MARK):
        return []
    marks: list[str] = []
    end = 0
    for mark in _TYPE_MARK.finditer(field_path):
        marks = [*(marks if mark.start() == end else ()), mark[0][len(".[type=") : -1]]
        end = mark.end()
    return marks


def resolve_column(field_path: str, column_ids: Container[str]) -> str | None:
    """The schema's column that a path means, or None. A plain name may mean a field of the Kafka key."""
    wanted = column_id(field_path)
    return next((each for each in (wanted, KEY_MARK + wanted) if each in column_ids), None)


def column_id_in(field_path: str, column_ids: Container[str]) -> str:
    """The identity of the schema's column that a path means, or the path's own if the schema has none."""
    return resolve_column(field_path, column_ids) or column_id(field_path)


def edits_by_column(edits: Iterable[Json], column_ids: Container[str]) -> dict[str, Json]:
    """The entries of `editableSchemaMetadata`, merged by column. A dropped column's keeps its own id."""
    columns: dict[str, list[Json]] = {}
    for edit in edits:
        columns.setdefault(column_id_in(edit["fieldPath"], column_ids), []).append(edit)
    return {column: merged(entries) for column, entries in columns.items()}


def spellings(field_path: str, column_ids: Container[str]) -> list[str]:
    """The identities by which lineage may know a schema's column: two for a field that only the key has."""
    column = column_id_in(field_path, column_ids)
    plain = column.removeprefix(KEY_MARK)
    return [column, plain] if plain != column == resolve_column(plain, column_ids) else [column]


def split_column(urn: str) -> tuple[str, str] | None:
    """Splits a column's URN into its parent's URN and its field path. Any other URN gives None."""
    if not urn.startswith(COLUMN_PREFIX):
        return None
    if usual := _USUAL_COLUMN.fullmatch(urn):  # impact splits thousands, and parsing takes ten times as long
        return usual[1], usual[2]
    try:
        parent, path = parse_urn(urn).parts
    except (Refusal, ValueError):
        return None
    return parent, re.sub("%28|%29|%2C", lambda escape: unquote(escape[0]), path)


def enclosing_columns(urn: str) -> list[str]:
    """The URNs of the structs that hold a column, given its `node_id`: that of `a` and `a.b` for `a.b.c`."""
    start = urn.rfind(",")
    return [f"{urn[: start + dot.start()]})" for dot in re.finditer(r"\.", urn[start:])]


def entity_of(urn: str) -> str:
    """A column's parent; any other URN as it is."""
    column = split_column(urn)
    return urn if column is None else column[0]
