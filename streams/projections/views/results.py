"""What a search result shows beside its summary: an excerpt of its description, and the matching columns."""

import re
from collections.abc import Iterator, Mapping, Sequence

from streams.model.metamodel.schema import Json
from streams.model.urns.columns import column_id
from streams.projections.search.field_extractors import MAX_VALUE_LENGTH
from streams.projections.views.markdown import Content, rendered

COLUMN_NAMES = "fieldPaths"
COLUMN_DESCRIPTIONS = ("fieldDescriptions", "editedFieldDescriptions")
# The aspects that describe columns, each with its list of them.
COLUMN_LISTS = {"schemaMetadata": "fields", "editableSchemaMetadata": "editableSchemaFieldInfo"}

_EXCERPT = 300
# Marks and addresses take room, so more is rendered than is shown.
_RENDERED = 3_000
_INLINE_IMAGE = re.compile(r"!\[[^\[\]]{0,200}\]\(data:[^()\s]*\)?")
_INLINE_TAGS = {"span", "code", "a", "b", "i", "u", "s", "em", "strong", "del", "sub", "sup"}
_BREAK = "\0"


def excerpt_of(description: str) -> str:
    """The beginning of a description as one line, without Markdown's marks."""
    source = _INLINE_IMAGE.sub("", description)[:_RENDERED]
    blocks = [" ".join(each.split()) for each in "".join(_texts(rendered(source))).split(_BREAK)]
    text = "".join(each + (" " if each[-1] in ".:;,!?" else " · ") for each in blocks if each)
    text = text.removesuffix(" · ").rstrip()
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT].rstrip()}…"


def matching_columns(matches: Sequence[tuple[str, str]], values: Mapping[str, Json]) -> list[str]:
    """The columns whose name is among a hit's matches, or else those whose description is.

    `values` has the entity's `COLUMN_LISTS`, which only the second case needs.
    """
    named = [value for field, value in matches if field == COLUMN_NAMES]
    texts = {value for field, value in matches if field in COLUMN_DESCRIPTIONS}
    described = [
        column_id(column["fieldPath"])
        for aspect, columns in COLUMN_LISTS.items()
        for column in values.get(aspect, {}).get(columns, ())
        if column.get("description", "")[:MAX_VALUE_LENGTH] in texts
    ]
    return list(dict.fromkeys(named or described))


def _texts(contents: Sequence[Content]) -> Iterator[str]:
    for content in contents:
        if isinstance(content, str):
            yield content
        else:
            tag, _, children = content
            edge = "" if tag in _INLINE_TAGS else " " if tag == "br" else _BREAK
            yield from (edge, *_texts(children), edge)
