import pytest

from streams.projections.views.summary import summary_of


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
    card = summary_of(model, urn, None)

    assert (card.name, card.platform, card.exists) == (name, platform, False)
