"""The example of docs/custom-model.md: an entity type and aspects that are only .avsc files."""

import json
from pathlib import Path

import pytest

from streams.model.pipeline.records import ChangeType, Origin, Status, propose
from streams.model.queries.filters import parse_filter
from streams.model.queries.lineage import Direction, LineageQuery
from streams.model.queries.search import SearchRequest
from streams.service.lineage.walks import walk
from streams.service.search.queries import search
from streams.service.write.proposals import write
from streams.translate.datahub.proposals import proposal_of_json
from tests.support.kafka import submit
from tests.support.patches import add
from tests.support.samples import dataset as table
from tests.support.stack import drain, namespace
from tests.support.writes import write_each

EXAMPLE = Path(__file__).parents[4] / "docs" / "examples" / "schemas"
FEED, LEDGER = "urn:li:feed:(acme,nightly_invoices)", table("billing.ledger")


@pytest.fixture(scope="module")
def custom(services):
    with namespace(services, schema_folder=EXAMPLE) as backend:
        records = json.loads((EXAMPLE / "feed.json").read_bytes())
        submit(backend, [proposal_of_json(record) for record in records], Origin())
        drain(backend, "writer", "search", "graph")
        yield backend


def found(backend, **request):
    return [hit.urn for hit in search(backend, SearchRequest(**request)).hits]


def reached(backend, urn, direction):
    return {each.urn for each in walk(backend, LineageQuery(urn, direction)).results}


@pytest.mark.parametrize(
    ("urn", "aspect", "value", "reason"),
    [
        (FEED, "feedInfo", {"name": "n", "cadence": "YEARLY"}, 'cadence: "YEARLY" is not one of HOURLY'),
        (FEED, "feedInfo", {"name": "n", "cadence": "DAILY", "sources": [FEED]}, "not a URN of a dataset"),
        (LEDGER, "retentionPolicy", {"days": 1}, "legalBasis: this required field is missing"),
        ("urn:li:feed:acme", "status", {}, "a feed has (partner,id)"),
        ("urn:li:tag:pii", "retentionPolicy", {"days": 1, "legalBasis": ""}, "not an aspect of tag"),
    ],
)
def test_custom_types_are_validated(custom, urn, aspect, value, reason):
    (outcome,) = write_each(custom, [propose(urn, aspect, value)], Origin())
    assert outcome.status is Status.FAILED
    assert reason in outcome.refusal.reason


def test_custom_fields_are_searched_and_filtered(custom):
    def cadence(value):
        return parse_filter([{"and": [{"field": "cadence", "values": [value]}]}])

    assert found(custom, text="invoices") == [FEED]
    assert found(custom, text="bookkeeping") == [LEDGER]
    assert found(custom, filter=cadence("DAILY")) == [FEED]
    assert found(custom, filter=cadence("WEEKLY")) == []


def test_a_custom_relationship_is_lineage_and_can_be_patched(custom):
    assert reached(custom, LEDGER, Direction.DOWNSTREAM) == {FEED}
    rates = table("billing.rates")
    write(custom, [propose(FEED, "feedInfo", [add(f"/sources/{rates}", rates)], ChangeType.PATCH)], Origin())
    drain(custom, "graph")
    assert reached(custom, FEED, Direction.UPSTREAM) == {LEDGER, rates}
