"""Splits a stream of items into groups of bounded size."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def in_groups(
    items: Iterable[T], size_of: Callable[[T], int], max_bytes: int, max_items: int = sys.maxsize
) -> Iterator[list[T]]:
    """Splits items into groups no larger than `max_bytes`, unless one item alone is."""
    group: list[T] = []
    total = 0
    for item in items:
        size = size_of(item)
        if group and (total + size > max_bytes or len(group) == max_items):
            yield group
            group, total = [], 0
        group.append(item)
        total += size
    if group:
        yield group
