from streams.projections.search.sibling_groups import group_key
from tests.support.samples import dataset

MODEL, SOURCE = dataset("orders", "dbt"), dataset("raw_orders", "dbt")
ATHENA, GLUE, TRINO = (dataset("orders", platform) for platform in ("athena", "glue", "trino"))


def test_a_table_shares_a_key_with_dbt_nodes_that_list_only_the_table():
    keys = {group_key(GLUE, [MODEL, SOURCE, ATHENA]), group_key(MODEL, [GLUE]), group_key(SOURCE, [GLUE])}
    assert len(keys) == 1 and keys != {group_key(MODEL, [TRINO])}


def test_other_siblings_that_list_each_other_share_a_key():
    for group in ({ATHENA, GLUE, TRINO}, {MODEL, SOURCE}):
        (key,) = {group_key(urn, group - {urn}) for urn in group}
        assert key is not None


def test_an_entity_with_no_sibling_of_its_type_has_no_key():
    assert group_key(GLUE, []) is group_key(GLUE, [GLUE, "urn:li:chart:(looker,1)"]) is None
