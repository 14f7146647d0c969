import pytest

from streams.projections.views.care import was_used

SINCE = 10**12


def total(time, **fields):
    return {"timestampMillis": SINCE + time, "viewsCount": 7} | fields


@pytest.mark.parametrize(
    ("newest", "before", "expected"),
    [
        (total(5, lastViewedAt=SINCE), total(-5), True),
        (total(5, lastViewedAt=SINCE - 1), None, False),
        (total(5), None, True),  # nothing says when the views were
        (total(5), total(-5), False),
        (total(5, executionsCount=1), total(-5), True),
        (total(5, eventGranularity={"unit": "DAY"}), total(-5), True),
        (None, total(-2_000, eventGranularity={"unit": "SECOND", "multiple": 2}), False),
        (None, total(-2_000, eventGranularity={"unit": "SECOND", "multiple": 3}), True),
    ],
)
def test_a_running_total_must_grow_and_a_window_must_overlap(newest, before, expected):
    assert was_used(SINCE, newest, before) is expected
