"""What a short record may expand to, and how much of it a refusal repeats."""

import pytest

from streams.errors import Cause, Refusal
from streams.model.pipeline.records import ChangeType, propose
from streams.rules.proposals.checks import check
from streams.translate.datahub.fields import expect
from streams.translate.datahub.openapi import proposals_of_entities
from streams.translate.datahub.snapshots import proposals_of_snapshot
from streams.translate.datahub.system_metadata import system_metadata_of
from tests.support.memory import MANY_EMPTY_OBJECTS, refusal_within

URN = "urn:li:tag:pii"
HUGE = "x" * 1_000_000


def snapshot(aspects):
    return {"TagSnapshot": {"urn": URN, "aspects": [{"com.linkedin.common.Status": {}}] * aspects}}


def reason(work, *arguments):
    with pytest.raises(Refusal) as refused:
        work(*arguments)
    return refused.value.reason


def test_a_snapshot_has_a_limit_on_its_aspects(model):
    assert len(proposals_of_snapshot(model, snapshot(100))) == 100
    assert "too many aspects; the limit is 100" in reason(proposals_of_snapshot, model, snapshot(101))


def test_what_the_aspects_of_an_entity_share_counts_for_each(model):
    entities = [{"urn": URN + HUGE} | {f"a{number}": {"value": {}} for number in range(100)}]
    spec, limit = model.entity_named("tag"), "the limit is 67,108,864"

    assert limit in reason(proposals_of_snapshot, model, snapshot(100), {"properties": {"a": HUGE}})
    assert limit in reason(proposals_of_entities, spec, entities, ChangeType.UPSERT)


def test_system_metadata_sent_as_text_is_counted_before_it_is_parsed():
    text = MANY_EMPTY_OBJECTS.decode()

    assert refusal_within(40, lambda: system_metadata_of(text)).cause is Cause.OVER_LIMIT


@pytest.mark.parametrize(
    "value", [HUGE, HUGE.encode(), ("Named", HUGE), [HUGE], {HUGE: 1}], ids=lambda it: type(it).__name__
)
def test_a_refusal_repeats_neither_a_huge_value_nor_a_huge_name(value):
    said = reason(expect, int, value, HUGE)

    assert "expected a whole number, not " in said
    assert len(said) < 600


def test_a_huge_key_leaves_room_for_what_is_wrong_with_its_value(model):
    said = reason(check, model, propose("urn:li:corpuser:a", "corpUserInfo", user({HUGE: 1})))

    assert said.endswith("expected a string, not 1")
    assert len(said) < 600


def user(properties):
    return {"active": True, "customProperties": properties}
