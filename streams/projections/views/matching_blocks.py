"""Aligns two lists as `difflib.SequenceMatcher` does, which is quadratic where changes are many."""

import heapq
from bisect import bisect
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

# In a list this long, an item that makes up over a hundredth of it starts no block.
_LONG = 200


class Block(NamedTuple):
    """Equal items: where they start in the old list and in the new one, and how many they are."""

    old: int
    new: int
    size: int


def matching_blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Block]:
    """Takes the longest block, then the longest on each side of it, and so on.

    The blocks are in order, and an empty one marks the end of the lists.
    """
    taken = [Block(-1, -1, 1), Block(len(old), len(new), 0)]
    # The empty one comes last, and grows into any frequent items with which both lists start.
    waiting = [(0, 0, 0), *((-it.size, it.old, it.new) for it in _all_blocks(old, new))]
    heapq.heapify(waiting)
    while waiting:
        size, at, new_at = heapq.heappop(waiting)
        size, shift = -size, new_at - at
        # No taken block is shorter than this one, so it reaches into one gap at most.
        gap = bisect(taken, at, hi=len(taken) - 1, key=lambda it: it.old)
        left, right = taken[gap - 1 : gap + 1]
        low, high = max(left.old, left.new - shift) + left.size, min(right.old, right.new - shift)
        start, end = max(at, low), min(at + size, high)
        if end - start == size:
            while start > low and old[start - 1] == new[start - 1 + shift]:
                start -= 1
            while end < high and old[end] == new[end + shift]:
                end += 1
            if start < end:
                taken.insert(gap, Block(start, start + shift, end - start))
        elif start < end:
            heapq.heappush(waiting, (start - end, start, start + shift))
    return taken[1:]


def _all_blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Block]:
    """Finds every block that cannot be made longer, leaving out frequent items."""
    places: dict[Hashable, list[int]] = {}
    for place, item in enumerate(new):
        places.setdefault(item, []).append(place)
    if len(new) >= _LONG:
        places = {item: each for item, each in places.items() if len(each) <= len(new) // 100 + 1}
    starts: dict[int, int] = {}  # of the blocks under way, by how far the new list is shifted
    for at, matches in enumerate([*(places.get(item, ()) for item in old), ()]):
        going_on = {place - at: starts.pop(place - at, at) for place in matches}
        yield from (Block(start, start + shift, at - start) for shift, start in starts.items())
        starts = going_on
