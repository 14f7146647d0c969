from tests.support.aspects import tags
from tests.support.samples import dataset

A, B, C = map(dataset, "abc")
HOUR = 3600 * 10**6


def test_a_point_is_read_only_if_it_has_a_sign(work, put):
    points = {
        (A, 5): {"totalSqlQueries": 1},
        (A, 10): {"topSqlQueries": ["select '\0'"]},
        (A, 11): {"totalSqlQueries": 0, "topSqlQueries": [], "messageId": '"totalSqlQueries":1'},
        (B, 8): {"totalSqlQueries": 1},
        (B, 9): {"totalSqlQueries": 0},
    }
    for (urn, time), counts in points.items():
        put(work, urn, "datasetUsageStatistics", {"timestampMillis": time} | counts)
    signs = ["totalSqlQueries", "topSqlQueries"]
    found = work.activity.points_around([A, B, C], "datasetUsageStatistics", 10, signs)
    assert {urn: [it["timestampMillis"] for it in around] for urn, around in found.items()} == {A: [10, 5]}


def test_an_edited_aspect_is_a_sighting_only_in_a_run_or_a_pipeline(work, put):
    for urn in (A, B, C):
        put(work, urn, "subTypes", {"typeNames": ["Table"]})
    since = work.clock() // 1000 + 1
    while work.clock() // 1000 < since:
        pass
    put(work, A, "globalTags", tags("a"))
    put(work, B, "globalTags", tags("a"), run="no-run-id-provided", pipeline="nightly")
    put(work, C, "globalTags", tags("a"), run="no-run-id-provided")
    assert work.activity.seen_since([A, B, C], since, ["globalTags"], []) == {A, B}
    assert work.activity.seen_since([A, B, C], since, [], []) == {A, B, C}


def test_rewritten_aspects_are_those_with_enough_recent_versions(work, put):
    for urn, count in ((A, 25), (B, 9), (C, 10)):
        for number in range(count):
            put(work, urn, "globalTags", tags("ab"[number % 2]), retained=30, pipeline='a "b"')
    found = work.activity.rewritten(10, HOUR, HOUR, 5)
    assert found.keys() == {(A, "globalTags"), (C, "globalTags")}
    versions = found[A, "globalTags"]
    assert [it.version for it in versions] == list(range(6, 26))
    assert len({it.digest for it in versions}) == 2
    assert {(it.pipeline, it.run_id, it.items) for it in versions} == {('a "b"', "run", 3)}
    assert list(work.activity.rewritten(10, HOUR, HOUR, 1)) == [(C, "globalTags")]
    assert work.activity.rewritten(10, 0, HOUR, 5) == {}
