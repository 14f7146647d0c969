"""A small answer, or a small write, reads few rows of large tables."""

from contextlib import closing

import pytest

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.queries.search import Criterion
from streams.model.queries.timeseries import Selection
from streams.rules import decide
from streams.rules.entity_state import EntityState, Policy
from tests.support.mysql_rows import answer_and_rows
from tests.support.samples import dataset
from tests.support.stack import namespace

pytestmark = pytest.mark.mysql

TABLES = [dataset(f"t{number}") for number in range(3000)]
BUSY, BOX = TABLES[0], "urn:li:container:box"
COLUMN = f"urn:li:schemaField:({BUSY},a)"


def write(work, model, proposals):
    writes, reader = work.entities.lock({it.urn for it in proposals})
    state = EntityState(model, Policy(), writes, reader, work.clock())
    assert [decide.apply(state, it, Origin()).refusal for it in proposals] == [None] * len(proposals)
    work.entities.save(writes, 2)


def point(urn, time):
    return propose(urn, "datasetProfile", {"timestampMillis": time, "rowCount": time, "columnCount": 1})


def series(urns=(BUSY,), **more):
    return Selection(entity_type="dataset", aspect="datasetProfile", urns=list(urns), **more)


def first(points):
    with closing(points):
        return next(points).time


@pytest.fixture(scope="module")
def large(services, model):
    with namespace(services, create=False) as backend:
        backend.storage.migrate()
        batches = [
            [
                propose(urn, "container", {"container": BOX}, system_metadata={"runId": run})
                for urn in TABLES[at : at + 30]
            ]
            + [
                propose(urn, "subTypes", {"typeNames": []}, system_metadata={"runId": "wide"})
                for urn in TABLES[at : at + 30]
            ]
            for at in range(0, len(TABLES), 30)
            for run in [f"run-{at}"]
        ]
        batches += [[point(BUSY, time) for time in range(5000)], [point(urn, 1) for urn in TABLES[1:]]]
        for batch in [
            *batches,
            [propose(COLUMN, "status", {"removed": False}, system_metadata={"runId": "last"})],
        ]:
            with backend.storage.unit_of_work() as work:
                write(work, model, batch)
        yield backend.storage


QUESTIONS = {
    "an entity": (lambda work: list(work.entities.read([BUSY], latest_points=True)), [BUSY]),
    "its columns": (lambda work: work.entities.columns_of([BUSY]), {BUSY: [COLUMN]}),
    "a rare type": (lambda work: work.entities.page_of_type("tag", 0, 10, None), (0, [])),
    "a page of URNs": (lambda work: len(work.entities.scan(TABLES[5], 3, None)), 3),
    "a namesake": (lambda work: list(work.entities.namesakes([BUSY.upper()]).values()), [BUSY]),
    "what is about a container": (lambda work: work.aspects.entities_about([BOX]), {BOX: []}),
    "a page of entities": (lambda work: len(work.aspects.entities_with(["subTypes"], 0, 3, 10**6)), 3),
    "whether any has an aspect": (lambda work: work.aspects.any_has(TABLES[:3], "siblings"), False),
    "versions": (lambda work: len(work.versions.read_all(BUSY)["container"]), 1),
    "one version": (lambda work: work.versions.read_one(BUSY, "container", 0).version, 1),
    "the nearest version": (lambda work: len(work.versions.read_nearest([BUSY], ["container"], 0)), 1),
    "the newest run": (lambda work: work.runs.page(0, 1, False)[0].run_id, "last"),
    "a run's first values": (lambda work: len(work.runs.current_aspects("wide", 0, 2, False)), 2),
    "the newest point": (lambda work: first(work.points.by_entity(series(), None, False)), 4999),
    "the newest of all": (lambda work: first(work.points.newest_first(series(TABLES[:3]))), 4999),
    "a point in the past": (lambda work: first(work.points.by_entity(series(end=9), 1, False)), 9),
    "a scroll's first page": (lambda work: work.points.scroll(series(), 1, None).points[0].time, 4999),
    "a rare point": (
        lambda work: first(work.points.candidates(series(filter=[[Criterion("rowCount", ["5"])]]), 1, False)),
        5,
    ),
    "a page of series": (lambda work: [it.newest for it in work.retention.series_after(0, "", 1)], [4999]),
    "sightings": (lambda work: work.activity.seen_since([BUSY], 2**62, [], ["datasetProfile"]), set()),
    "rewrites": (lambda work: work.activity.rewritten(10, 10**12, 10**12, 5), {}),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_small_answer(large, question):
    ask, expected = QUESTIONS[question]
    with large.snapshot() as work:
        answer, rows = answer_and_rows(work, ask)

    assert answer == expected
    assert rows < 2500


def test_a_documents_source(large, model):
    with large.snapshot() as work:
        [source], rows = answer_and_rows(work, lambda work: list(work.documents.of_urns(model, [BUSY])))

    assert {"container", "datasetProfile"} <= {it[0] for it in source.aspects}
    assert rows < 100


def test_a_small_write(large, model):
    proposals = [
        point(BUSY, 7),
        propose(BUSY, "container", {"container": "urn:li:container:other"}),
        propose(TABLES[1], "status", {"removed": True}),
        propose(TABLES[2], "datasetKey", None, change_type=ChangeType.DELETE),
    ]
    with large.unit_of_work(discard=True) as work:
        _, rows = answer_and_rows(work, lambda work: write(work, model, proposals))

    assert rows < 2500
