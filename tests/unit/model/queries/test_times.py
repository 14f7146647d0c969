import pytest

from streams.errors import BadRequest
from streams.model.queries.times import parse_duration, parse_time

MARCH = 1_740_787_200_000  # 2025-03-01T00:00:00Z
HOUR = 3_600_000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2025-03-01", MARCH),
        ("20250301", MARCH),
        ("2025-03-01T02:00:00.123Z", MARCH + 2 * HOUR + 123),
        (" 2025-03-01 02:00 ", MARCH + 2 * HOUR),
        ("2025-03-01t02:00:00+02:00", MARCH),
        (str(MARCH), MARCH),
        ("now", MARCH),
        ("2h ago", MARCH - 2 * HOUR),
        ("1.5 Days ago", MARCH - 36 * HOUR),
    ],
)
def test_a_time_is_read(text, expected, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: MARCH * 1_000_000)

    assert parse_time(text) == expected


@pytest.mark.parametrize("text", ["", "yesterday", "2h", "3 fortnights ago", "2025-13-01", "1740787200"])
def test_anything_else_is_refused_with_examples(text):
    with pytest.raises(BadRequest, match="such as 2025-03-01T12:00:00Z"):
        parse_time(text)


def test_a_duration_needs_its_unit():
    assert parse_duration("30d") == 720 * HOUR
    with pytest.raises(BadRequest, match="not a duration"):
        parse_duration("30")
