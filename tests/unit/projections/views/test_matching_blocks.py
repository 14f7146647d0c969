import random
from difflib import SequenceMatcher

import pytest

from streams.projections.views.matching_blocks import matching_blocks


def edited(items, choices, draw):
    items = list(items)
    for _ in range(draw.randrange(12)):
        start, to = (draw.randint(0, len(items)) for _ in range(2))
        cut = slice(start, start + draw.randrange(20))
        moved, items[cut] = items[cut], draw.choices(choices, k=draw.randrange(3))
        items[to:to] = moved * draw.randrange(3)
    return items


@pytest.mark.parametrize(
    ("length", "choices"),
    [(8, range(2)), (40, range(4)), (60, range(1000)), (300, [*range(100), *[0, 1] * 50]), (300, range(3))],
)
def test_the_blocks_are_those_of_difflib(length, choices):
    draw = random.Random(length)
    for _ in range(30):
        old = draw.choices(choices, k=draw.randint(0, length))
        new = edited(old, choices, draw)
        assert matching_blocks(old, new) == SequenceMatcher(None, old, new).get_matching_blocks()


def test_renaming_every_other_item_looks_at_each_a_few_times():
    looks = []

    class Name(str):
        def __hash__(self):
            looks.append(self)
            return super().__hash__()

    old = [Name(number) for number in range(1000)]
    new = [Name(f"new {name}" if number % 2 else name) for number, name in enumerate(old)]

    assert len(matching_blocks(old, new)) == 501
    assert len(looks) < 5 * len(old)
