import pytest

from streams.errors import BadRequest
from streams.model.queries.search import SearchRequest
from streams.search.query.care import checks_in


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("isOwned:maybe", 'true or false, not "maybe"'),
        ("isOwned:f*", "takes the condition EQUAL"),
        ("-_exists_:hasDownstreams", "takes the condition EQUAL"),
        ("lastSeen:2026-01-01", "takes a comparison"),
        ("lastUsed:<30", "is not a time"),
        ("isOwned:true " * 21, "can have 20 criteria"),
    ],
)
def test_a_criterion_that_means_nothing_is_refused_and_not_taken_for_true(text, message):
    with pytest.raises(BadRequest, match=message):
        checks_in(SearchRequest(text=f"/q {text}"))


def test_checks_that_must_all_hold_are_asked_together_and_free_text_asks_none():
    asked = checks_in(SearchRequest(text="/q (isOwned:false orders -isDescribed:true) OR lastSeen:<now"))
    assert [[(it.field, it.negated) for it in checks] for checks in asked] == [
        [("isOwned", False), ("isDescribed", True)],
        [("lastSeen", False)],
    ]
    assert checks_in(SearchRequest(text="isOwned:false")) == []
