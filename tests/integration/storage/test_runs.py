import random
from collections import defaultdict

from streams.model.pipeline.records import ChangeType, is_removed
from streams.model.pipeline.runs import Run
from streams.model.queries.timeseries import Selection
from tests.support.samples import dataset

URNS = [dataset(name) for name in "abcd"]
PROFILE = "datasetProfile"


def counted(work, include_soft):
    """The runs, from every current value and point."""
    entities = work.entities.read(URNS).values()
    hidden = {it.urn for it in entities if "status" in it.aspects and is_removed(it.aspects["status"].json)}
    rows = [(it.urn, stored.run_id, stored.changed_at) for it in entities for stored in it.aspects.values()]
    rows += (
        (it.urn, it.system_metadata["runId"], it.system_metadata["aspectModified"]["time"])
        for it in work.points.newest_first(Selection(entity_type="dataset", aspect=PROFILE))
    )
    times = defaultdict(list)
    for urn, run, time in rows:
        if include_soft or urn not in hidden:
            times[run].append(time)
    return {Run(run, len(each), max(each)) for run, each in times.items()}


def test_runs_are_listed_by_what_is_left_of_them_after_any_change(work, put):
    draw = random.Random(17)
    for step in range(100):
        urn, run = draw.choice(URNS), f"run-{draw.randrange(step // 20, step // 20 + 3)}"
        aspect, value = draw.choice(
            [
                *[("datasetProperties", {"name": f"version {step}"})] * 3,
                *[(PROFILE, {"timestampMillis": draw.randrange(8), "rowCount": step})] * 4,
                *[("status", {"removed": draw.random() < 0.5})] * 3,
                (draw.choice(["status", "datasetProperties", "datasetKey"]), None),
            ]
        )
        change_type = ChangeType.UPSERT if value else ChangeType.DELETE
        put(work, urn, aspect, value, run=run, change_type=change_type)
        if step % 40 == 39:
            work.retention.remove_points(dict.fromkeys(work.retention.series_after(0, "", 2), 5), 100)

        for include_soft in (True, False):
            listed = work.runs.page(0, 100, include_soft)
            assert set(listed) == counted(work, include_soft)
            assert listed == sorted(listed, key=lambda it: -it.timestamp)
            assert work.runs.page(1, 2, include_soft) == listed[1:3]


def test_writers_of_one_run_do_not_wait_for_each_other(storage, work, put):
    with storage.unit_of_work(discard=True) as other:
        for time in range(70):
            for writer, urn in ((work, URNS[0]), (other, URNS[1])):
                put(writer, urn, PROFILE, {"timestampMillis": time})

        assert work.runs.page(0, 10, True)[0].rows == other.runs.page(0, 10, True)[0].rows > 70


def test_the_values_of_a_run_come_in_pages_whatever_the_order_of_its_writes(work, put):
    urns = [dataset(f"table_{number}") for number in range(70)]
    for urn in urns:
        put(work, urn, "status", {"removed": urn == urns[1]}, run="earlier")
    for urn in random.Random(17).sample(urns, len(urns)):
        put(work, urn, "subTypes", {"typeNames": ["View"]})
    put(work, urns[0], "subTypes", {"typeNames": ["Table"]}, run="later")

    for include_soft, left in ((True, urns[1:]), (False, urns[2:])):
        for offset in (0, 3, 60, 63, 67, 70):
            page = work.runs.current_aspects("run", offset, 3, include_soft)
            assert [urn for urn, _, _ in page] == left[offset : offset + 3]
