import pytest

from streams.model.privileges import Caller, Privilege, covers

HIVE = "urn:li:dataset:(urn:li:dataPlatform:hive,sales.orders,PROD)"


@pytest.mark.parametrize(
    ("pattern", "urn", "covered"),
    [
        (HIVE, HIVE, True),
        ("urn:li:dataset:*:hive,sales.*", HIVE, True),
        ("urn:li:dataset:*:hive,sales.*", f"urn:li:schemaField:({HIVE},[version=2.0].id)", True),
        ("urn:li:dataset:*:hive,SALES.*", HIVE, False),
        ("urn:li:dataset:*:hive,sales?orders*", HIVE, False),
        ("urn:li:tag:a", "urn:li:tag:ab", False),
        ("urn:li:tag:ab*ba", "urn:li:tag:aba", False),
        ("urn:li:tag:[ab]*", "urn:li:tag:a", False),
        ("urn:li:tag:[ab]*", "urn:li:tag:[ab]c", True),
    ],
)
def test_only_the_star_is_special_in_a_pattern(pattern, urn, covered):
    assert covers([pattern], urn) is covered


@pytest.mark.parametrize(
    ("own", "other", "held"),
    [
        ("*", "urn:li:tag:*", True),
        ("urn:li:tag:*", "urn:li:tag:a*b", True),
        ("urn:li:tag:a*", "urn:li:tag:*", False),
        ("urn:li:tag:*a", "urn:li:tag:a*", False),
        ("urn:li:tag:a", "urn:li:tag:a*", False),
        ("urn:*", "*", False),
    ],
)
def test_a_caller_holds_only_patterns_within_its_own(own, other, held):
    caller = Caller("actor", {Privilege.READ: (own,)})
    assert caller.holds({Privilege.READ: (other,)}) is held
    assert not caller.holds({Privilege.READ: (own,), Privilege.WRITE: (own,)})
