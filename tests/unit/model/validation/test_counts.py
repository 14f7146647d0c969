"""The count of a JSON text's values, and the limit on it for aspects."""

import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.errors import Cause
from streams.model.limits import MAX_VALUES
from streams.model.pipeline.records import ChangeType, Proposal, Status, propose
from streams.model.validation import counts
from streams.model.validation.validator import parse_payload
from streams.rules.proposals.checks import check
from tests.support.memory import MANY_EMPTY_OBJECTS, refusal_within
from tests.support.rules import Entities, Subject

URN = "urn:li:dataset:(urn:li:dataPlatform:hive,wide,PROD)"
TEXT = st.text('\\",[{}]é ', max_size=6)
VALUES = st.recursive(TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


def values_in(value):
    if not isinstance(value, dict | list):
        return 0
    return max(len(value), 1) + sum(map(values_in, value.values() if isinstance(value, dict) else value))


@given(VALUES, st.integers(1, 9), st.booleans())
def test_the_count_is_exact_wherever_the_text_is_cut_into_pieces(value, piece_bytes, as_bytes):
    text = orjson.dumps(value) if as_bytes else json.dumps(value, indent=1)
    count = values_in(value)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts, "_PIECE_BYTES", piece_bytes)
        assert counts.has_more_values(text, count - 1)
        assert not counts.has_more_values(text, count)


@pytest.mark.parametrize(
    "proposal",
    [
        Proposal("dataset", URN, ChangeType.UPSERT, "datasetProperties", MANY_EMPTY_OBJECTS),
        Proposal("dataset", URN, ChangeType.PATCH, "datasetProperties", MANY_EMPTY_OBJECTS),
        Proposal("dataset", None, ChangeType.UPSERT, "status", b"{}", key_payload=MANY_EMPTY_OBJECTS),
    ],
    ids=["value", "patch", "key"],
)
def test_too_many_values_are_refused_unparsed(model, proposal):
    assert (
        "too many values; the limit is 2,000,000" in refusal_within(40, lambda: check(model, proposal)).reason
    )


def test_a_schema_of_16_mib_with_the_shortest_columns_is_within_the_limit():
    column = {
        "fieldPath": "c",
        "nullable": False,
        "type": {"type": {"com.linkedin.schema.DateType": {}}},
        "nativeDataType": "",
        "recursive": False,
        "isPartOfKey": False,
    }
    columns = [column] * (16 * 2**20 // len(orjson.dumps(column)))

    assert len(parse_payload(orjson.dumps({"fields": columns}))["fields"]) == len(columns)


def test_a_patch_cannot_grow_an_aspect_past_the_limit(model):
    table, full = Subject(Entities(model, max_message_bytes=2**24), URN), {"tags": [""] * (MAX_VALUES - 1)}
    assert table.put("datasetProperties", full).status is Status.APPLIED

    outcome = table.patch("datasetProperties", {"op": "add", "path": "/name", "value": "n"})

    assert outcome.refusal.cause is Cause.OVER_LIMIT
    assert "too many values; the limit is 2,000,000" in outcome.refusal.reason
    assert table["datasetProperties"] == full


def test_a_patch_is_stopped_while_it_copies_too_many_values(model):
    copies = [{"op": "copy", "from": "/a", "path": f"/b{number}"} for number in range(400)]
    seed = {"op": "add", "path": "/a", "value": [{}] * 10_000}

    outcome = Subject(Entities(model), URN).patch("datasetProperties", seed, *copies)

    assert "the patch copies or visits too much" in outcome.refusal.reason


@pytest.mark.parametrize(("operations", "segments"), [(1, 2_000_000), (2001, 1000)])
def test_the_paths_of_a_patch_are_counted_before_they_are_split(model, operations, segments):
    removals = [{"op": "remove", "path": "/ab" * segments}] * operations
    proposal = propose(URN, "datasetProperties", removals, ChangeType.PATCH)

    assert "segments" in refusal_within(100, lambda: check(model, proposal)).reason


def test_a_value_stored_before_there_was_a_limit_can_be_shrunk_and_deleted(model):
    entities = Entities(model, max_message_bytes=2**24)
    table = Subject(entities, URN)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts, "has_more_values", lambda *_: False)
        entities.write(propose(URN, "datasetProperties", {"tags": [""] * (MAX_VALUES + 1), "name": "n"}))

    assert table.patch("datasetProperties", {"op": "remove", "path": "/name"}).status is Status.APPLIED
    assert table.put("datasetProperties", None, ChangeType.DELETE).status is Status.APPLIED
