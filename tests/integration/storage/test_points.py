import pytest

from streams.model.pipeline.records import Origin, propose
from streams.model.queries.search import Condition, Criterion
from streams.model.queries.timeseries import Selection
from streams.projections.timeseries.fields import fields_of, meets
from streams.rules import decide
from streams.rules.entity_state import EntityState, Policy
from tests.support.samples import dataset

A, B = dataset("a"), dataset("b")
POINTS = 600


def operation(number):
    wide = {f"key{each}": "x" for each in range(30 if number == 310 else 0)}
    return {
        "timestampMillis": number // 2,
        "messageId": f"message {number}",
        "lastUpdatedTimestamp": 0,
        "operationType": "DROP" if number % 7 == 0 else "INSERT",
        "numAffectedRows": number,
        "customProperties": {"note": f'"é\0 {number}', **wide},
        **({"affectedDatasets": [B]} if number == 320 else {}),
    }


@pytest.fixture(scope="module")
def series(storage, model):
    with storage.unit_of_work(discard=True) as work:
        writes, reader = work.entities.lock([A, B])
        state = EntityState(model, Policy(), writes, reader, work.clock())
        for urn, number in ((urn, number) for urn in (A, B) for number in range(POINTS)):
            proposal = propose(urn, "operation", operation(number), system_metadata={"runId": f"r{number}"})
            assert decide.apply(state, proposal, Origin()).refusal is None
        work.entities.save(writes, 10)
        yield work.points


@pytest.mark.parametrize("oldest_first", [True, False])
@pytest.mark.parametrize(
    ("branches", "matches", "candidates"),
    [
        ([[Criterion("numAffectedRows", ["300"])]], 1, 1),
        ([[Criterion("runId", ["r1", "r300", "r599", "none"], Condition.IN)]], 3, 3),
        ([[Criterion("operationType.keyword", ["DROP"])]], 86, 86),
        ([[Criterion("lastUpdatedTimestamp", ["0"])]], POINTS, POINTS),
        ([[Criterion("operationType", ["DROP"]), Criterion("runId", ["r301", "r302"])]], 1, 1),
        ([[Criterion("runId", ["r300"])], [Criterion("messageId", ["message 301"])]], 2, 2),
        ([[Criterion("customProperties.note", ['"é\0 300', '"é\0 310'])]], 2, 2),
        ([[Criterion("affectedDatasets", [B])]], 1, 1),
        (
            [[Criterion("urn", [A]), Criterion("timestampMillis", ["150"]), Criterion("runId", ["r300"])]],
            1,
            1,
        ),
        ([[Criterion("operationType", [])]], 0, 0),
        ([[Criterion("runId", [f"r{number}"])] for number in range(290, 340)], 50, 50),
        ([[Criterion("runId", [f"r{number}" for number in range(200)])]], 200, POINTS),
        (
            [[Criterion("runId", ["r300"])], [Criterion("numAffectedRows", ["2"], Condition.LESS_THAN)]],
            3,
            POINTS,
        ),
        ([[Criterion("operationType", ["INSERT"], negated=True)]], 86, POINTS),
        ([[Criterion("customProperties", ['{"note":"\\"é\\u0000 300"}'])]], 1, POINTS),
        ([[Criterion("actor", ["x"], Condition.RELATED_INCL), Criterion("runId", ["none"])]], None, POINTS),
    ],
)
def test_the_candidates_for_a_filter_are_few_and_in_order_and_include_every_match(
    series, branches, matches, candidates, oldest_first
):
    selection = Selection(entity_type="dataset", aspect="operation", urns=[A], filter=branches)

    found = list(series.candidates(selection, 1, oldest_first))

    assert len(found) == candidates
    if matches is not None:
        every = series.by_entity(selection, None, oldest_first)
        expected = [it for it in every if meets(fields_of(it), branches)]
        assert len(expected) == matches
        assert [it for it in found if meets(fields_of(it), branches)] == expected


def test_candidates_keep_to_the_range_of_times(series):
    drops = [[Criterion("operationType", ["DROP"])]]
    selection = Selection(entity_type="dataset", aspect="operation", urns=[A], start=7, end=290, filter=drops)

    times = [it.time for it in series.candidates(selection, 1, oldest_first=True)]

    assert times == [number // 2 for number in range(14, 582, 7)]


def test_a_scroll_gives_every_point_of_all_entities_once_newest_first(series):
    chosen = Selection(aspect="operation", entity_type="dataset", start=10, end=19)
    pages = [series.scroll(chosen, 7, None)]
    while pages[-1].scroll_id:
        pages.append(series.scroll(chosen, 7, pages[-1].scroll_id))

    found = [point for page in pages for point in page.points]
    assert [point.time for point in found] == [time for time in range(19, 9, -1) for _ in range(4)]
    assert len({(point.urn, point.value()["messageId"]) for point in found}) == 40
