import pytest

from streams.errors import Refusal
from tests.support.patches import add, field, patched, remove

X, Y = field("out", "x"), field("out", "y")
A, B = field("in", "a"), field("in", "b")


def entry(downstreams, upstreams, **more):
    kinds = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    return kinds | {"downstreams": downstreams, "upstreams": upstreams} | more


def path(*parts):
    return "/".join(("/fineGrainedLineages", *parts))


def link(downstream, upstream, score=1.0):
    return add(path("NONE", downstream, "NONE", upstream), {"confidenceScore": score})


@pytest.fixture
def after(model):
    def apply(entries, *operations):
        stored = {"upstreams": [], "fineGrainedLineages": entries}
        return patched(model, "upstreamLineage", stored, *operations)["fineGrainedLineages"]

    return apply


def test_upstreams_of_one_column_share_an_entry_with_the_lowest_score(after):
    assert after([], link(X, A, 0.9), link(X, B, 0.6), link(Y, A, 3)) == [
        entry([X], [A, B], transformOperation="NONE", confidenceScore=0.6),
        entry([Y], [A], transformOperation="NONE", confidenceScore=1.0),
    ]


@pytest.mark.parametrize("operation", ["select a / b\nfrom t -- 1/2/", "/* hint */ a", "7"])
@pytest.mark.parametrize("query", ["urn:li:query:q", "urn:li:query:jobs/q"])
def test_an_operation_and_a_query_may_hold_unescaped_slashes(after, operation, query):
    added = after([], add(path(operation, X, query, A), {}))
    assert added == [entry([X], [A], transformOperation=operation, query=query, confidenceScore=1.0)]
    assert after(added, remove(path(operation, X, query, A))) == []


def test_fields_that_the_path_does_not_name_are_kept(after):
    stored = [entry([X], [A], matchType="EXACT", confidenceScore=0.5)]
    assert after(stored, link(X, B)) == [entry([X], [A, B], matchType="EXACT", confidenceScore=0.5)]


def test_an_entry_with_several_downstreams_gives_up_only_the_one_that_changes(after):
    assert after([entry([X, Y], [A, B])], remove(path("NONE", Y, "NONE", B))) == [
        entry([X], [A, B]),
        entry([Y], [A], confidenceScore=1.0),
    ]


def test_entries_that_no_operation_changes_stay_as_they_are(after):
    stored = [entry([X, Y], [B, A]), entry([], [A]), entry([X], [], upstreamType="NONE"), entry([X], [A])]
    assert after(stored, link(X, A), remove(path("SUM", X, "NONE", A))) == stored


def test_a_score_can_be_raised(after):
    assert after([entry([X], [A], confidenceScore=0.2)], link(X, A, 0.9))[0]["confidenceScore"] == 0.9


@pytest.mark.parametrize(("prefix", "left"), [(["NONE"], []), (["NONE", X], [Y]), (["NONE", Y, "NONE"], [X])])
def test_a_shorter_path_removes_all_under_it(after, prefix, left):
    stored = [entry([X], [A]), entry([Y], [A])]
    assert after(stored, remove(path(*prefix))) == [entry([each], [A]) for each in left]


def test_a_whole_entry_can_be_appended(after):
    assert after([], add(path("-"), entry([X, Y], [A]))) == [entry([X, Y], [A])]


def test_an_add_needs_the_whole_path_and_a_numeric_score(after):
    with pytest.raises(Refusal, match="<upstream URN>"):
        after([], add(path("NONE", X), {}))
    with pytest.raises(Refusal, match='confidenceScore cannot be "high"'):
        after([], link(X, A, "high"))
