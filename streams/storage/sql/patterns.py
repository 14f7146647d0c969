"""A token's URN patterns as a condition in SQL."""

from collections.abc import Iterable

from streams.model.urns.urn import COLUMN_PREFIX

# Of the table `entity`, with `like_patterns` as the parameter `likes`.
PERMITTED = "(%(likes)s::text[] is null or entity.urn like any (%(likes)s))"
_LIKE_SYNTAX = str.maketrans({"\\": "\\\\", "%": "\\%", "_": "\\_", "*": "%"})


def like_patterns(patterns: Iterable[str] | None) -> list[str] | None:
    """Gives patterns for `LIKE ANY` that match what `privileges.covers` accepts. None is no limit."""
    if patterns is None:
        return None
    likes = [pattern.translate(_LIKE_SYNTAX) for pattern in patterns]
    return [*likes, *(f"{COLUMN_PREFIX}{like},%)" for like in likes)]
