"""The one function each for a column's identity, an entity's platform and an owner's type."""

import pytest

from streams.model.ownership import ownership_type
from streams.model.urns.columns import column_id, column_name, node_id, resolve_column
from streams.model.urns.platforms import platform_of
from streams.model.urns.urn import column_urn

TABLE = "urn:li:dataset:(urn:li:dataPlatform:hive,a,PROD)"
FLOW = "urn:li:dataFlow:(Airflow,nightly,prod)"
PATHS = {
    "amount": "amount",
    "DOC [mg/L C]": "DOC [mg/L C]",
    "[version=2.0].[type=struct].[type=double].amount": "amount",
    "[version=2.0].[type=struct].[type=array].[type=struct].lines.[type=int].count": "lines.count",
    "[version=2.0].[type=com.shop.Order].[type=union].[type=int[]].ids": "ids",
    "[version=2.0].[type=struct].[type=double].DOC [mg/L C]": "DOC [mg/L C]",
    "[version=2.0].[type=struct].[type=decimal(9,2)].sum(a,b)": "sum(a,b)",
    "[version=2.0].[key=True].[type=UserKey].[type=long].id": "[key=True].id",
    "[version=2.0].[key=True].[type=string]": "[key=True]",
    "[version=2.0].[type=string]": "[version=2.0]",
}


@pytest.mark.parametrize(("path", "identity"), PATHS.items())
def test_a_column_is_known_by_its_path_without_types(path, identity):
    assert column_id(path) == column_id(identity) == identity
    assert node_id(column_urn(TABLE, path)) == column_urn(TABLE, identity)


def test_a_plain_name_means_the_values_field_and_else_the_keys():
    assert resolve_column("id", {"[key=True].id", "id"}) == "id"
    assert resolve_column("id", {"[key=True].id"}) == "[key=True].id"
    assert resolve_column("[key=True].id", {"id"}) is None
    assert column_name("[version=2.0].[key=True].[type=int].id") == "id"


@pytest.mark.parametrize(
    ("urn", "platform"),
    [
        (TABLE, "hive"),
        (column_urn(TABLE, "x"), "hive"),
        (FLOW, "airflow"),
        (f"urn:li:dataJob:({FLOW},load)", "airflow"),
        ("urn:li:chart:(Looker,1)", "looker"),
        ("urn:li:dashboard:(urn:li:dataPlatform:looker,1)", "looker"),
        ("urn:li:notebook:(querybook,1)", "querybook"),
        ("urn:li:dataProcess:(copy,Sqoop,PROD)", "sqoop"),
        ("urn:li:mlFeatureTable:(urn:li:dataPlatform:feast,users)", "feast"),
    ],
)
def test_a_platform_comes_from_the_urn(urn, platform):
    assert platform_of(urn) == f"urn:li:dataPlatform:{platform}"


def test_a_stated_platform_wins_unless_the_urn_holds_a_platforms_own():
    stated = "urn:li:dataPlatform:spark"
    assert platform_of("urn:li:container:abc", stated) == platform_of(FLOW, stated) == stated
    assert platform_of(TABLE, stated) == "urn:li:dataPlatform:hive"


@pytest.mark.parametrize(
    ("owner", "shown"),
    [
        ({"type": "DATAOWNER"}, "DATAOWNER"),
        ({"type": "NONE", "typeUrn": "urn:li:ownershipType:__system__data_steward"}, "DATA_STEWARD"),
        (
            {"type": "TECHNICAL_OWNER", "typeUrn": "urn:li:ownershipType:on_call"},
            "urn:li:ownershipType:on_call",
        ),
    ],
)
def test_an_owners_type_urn_wins_over_its_type(owner, shown):
    assert ownership_type(owner) == shown
