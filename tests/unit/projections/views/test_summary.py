import orjson
import pytest

from streams.model.pipeline.records import Entity, StoredAspect
from streams.projections.views.summary import summary_of
from tests.support.samples import dataset


@pytest.mark.parametrize(
    ("urn", "name", "platform"),
    [
        ("urn:li:dataset:(urn:li:dataPlatform:hive,db.t,PROD)", "db.t", "urn:li:dataPlatform:hive"),
        ("urn:li:dataJob:(urn:li:dataFlow:(airflow,dag,prod),task)", "task", "urn:li:dataPlatform:airflow"),
        ("urn:li:dataFlow:(airflow,dag,prod)", "dag", "urn:li:dataPlatform:airflow"),
        ("urn:li:corpuser:etl", "etl", None),
        ("not a urn", "not a urn", None),
    ],
)
def test_an_entity_that_was_never_ingested_is_named_from_its_urn(model, urn, name, platform):
    card = summary_of(model, urn, {})

    assert (card.name, card.platform, card.exists) == (name, platform, False)


def test_a_table_has_the_marks_of_its_dbt_model(model):
    table, node = dataset("shop.orders", "postgres"), dataset("shop.orders", "dbt")
    facts = {
        "assertionHealth": {"failing": ["urn:li:assertion:a"], "passing": ["urn:li:assertion:b"]},
        "incidentsSummary": {"activeIncidentDetails": [{"urn": "urn:li:incident:c"}]},
        "deprecation": {"deprecated": True},
    }
    stored = {name: StoredAspect(orjson.dumps(value), 1, 1, "", {}) for name, value in facts.items()}
    group = {node: Entity(node, "dataset", 1, stored), table: Entity(table, "dataset", 1, {})}
    found = summary_of(model, table, group)
    assert (found.failing_tests, found.open_incidents, found.deprecated) == (1, 1, True)
    assert (found.siblings, found.sibling_platforms) == ([node], ["urn:li:dataPlatform:dbt"])
