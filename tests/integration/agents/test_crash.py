"""A writer that is killed in the middle of a load."""

from collections import Counter

from streams.model.pipeline.records import Origin, propose
from streams.service.pipeline.progress import partition_lags
from streams.service.pipeline.roles import ROLES
from streams.service.read.entities import get_entities
from streams.service.write.submit import receipt_of
from tests.support.kafka import read_changes, submit
from tests.support.samples import dataset, upstreams
from tests.support.stack import eventually

TABLES, TURNS = 300, 12


def test_sigkill_during_a_load_loses_and_doubles_nothing_and_the_indexes_match(new_stack):
    stack = new_stack(["search", "graph"], group_timeout_seconds=6, batch_records=100)
    backend, urns = stack.backend, [dataset(f"t{number}") for number in range(TABLES)]
    proposals = [
        proposal
        for turn in range(TURNS)
        for number, urn in enumerate(urns)
        for proposal in (
            propose(urn, "datasetProperties", {"name": f"turn{turn}"}),
            propose(urn, "upstreamLineage", upstreams(urns[(number + turn + 1) % TABLES])),
        )
    ]
    submit(backend, proposals, Origin(submission="load"))

    for done in (500, 2500):
        writer = stack.launch("writer")
        eventually(lambda done=done: receipt_of(backend, "load").total >= done)
        writer.kill()
        writer.wait()
    assert sum(it.lag for it in partition_lags(backend, ROLES["writer"])) > 0
    stack.launch("writer")
    stack.wait()

    receipt = receipt_of(backend, "load")
    assert (receipt.applied, receipt.total) == (len(proposals), len(proposals))
    entities = get_entities(backend, urns, ["datasetProperties", "upstreamLineage"])
    assert Counter(it.version for entity in entities.values() for it in entity.aspects.values()) == {
        TURNS: 2 * TABLES
    }
    announced = {(it.urn, it.aspect, it.revision) for it in read_changes(backend)}
    assert sum(aspect in ("datasetProperties", "upstreamLineage") for _, aspect, _ in announced) == len(
        proposals
    )
    stack.cli("verify")
    assert stack.cli("search", f"turn{TURNS - 1}", "--json").json()["total"] == TABLES
    upstream = stack.cli("lineage", urns[0], "--direction", "up", "--depth", 1, "--json").json()["results"]
    assert [it["urn"] for it in upstream] == [urns[TURNS]]
