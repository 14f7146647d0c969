from streams.model.pipeline.records import ChangeType
from streams.storage.ports.history import PointFilter
from tests.support.samples import dataset

A, B = dataset("a"), dataset("b")
PROFILE = "datasetProfile"
LATER = 2**62


def test_series_are_listed_in_pages_and_keep_their_newest_point(work, put):
    for urn, time in ((A, 1), (A, 2), (A, 3), (B, 4)):
        put(work, urn, PROFILE, {"timestampMillis": time})

    (first,) = work.retention.series_after(0, "", 1)
    (second,) = work.retention.series_after(first.entity_id, first.aspect, 5)
    assert [it[1:] for it in (first, second)] == [(PROFILE, 1, 3), (PROFILE, 4, 4)]
    assert [work.retention.remove_points({first: 9, second: 9}, 1) for _ in range(3)] == [1, 1, 0]
    assert [slot[2] for slot in work.points.find([A], PointFilter(), 10)] == [3]


def test_unchanged_entities_are_listed_by_type(work, put):
    revisions = [
        put(work, it, "status", {"removed": False}).entities[it].revision for it in (A, B, "urn:li:tag:t")
    ]

    assert work.retention.unchanged_entities("dataset", LATER, "", 10) == [A, B]
    assert work.retention.unchanged_entities("dataset", LATER, A, 10) == [B]
    assert work.retention.unchanged_entities("dataset", revisions[0], "", 10) == []


def test_a_tombstone_is_removed_unless_its_entity_has_come_back(work, put):
    for urn in (A, B):
        put(work, urn, "status", {"removed": False})
        put(work, urn, "datasetKey", None, change_type=ChangeType.DELETE)
    found = work.tombstones.before(LATER, 0, 10)
    assert [it.urn for it in work.tombstones.unneeded(found)] == [A, B]
    assert work.tombstones.before(found[0].revision, 0, 10) == []

    put(work, B, "status", {"removed": False})

    assert work.tombstones.remove(found) == 1
    assert work.entities.presence([A, B]) == {B: True}
    assert work.aspects.last_changes([(A, "status", False)], "") == [found[0].revision]


def test_a_run_is_forgotten_once_nothing_of_it_is_kept(work, put):
    for run in ("creator", "replaced", "current"):
        put(work, A, "datasetProperties", {"name": run}, run=run, retained=0)

    assert work.runs.compact(0, 10) is None
    assert work.runs.compact(work.clock(), 10) == 1
    assert [work.runs.is_known(it) for it in ("creator", "replaced", "current")] == [True, False, True]
