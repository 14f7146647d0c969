"""The aspects that a new entity is given."""

import pytest

from tests.support.samples import dataset


def test_a_new_dataset_gets_its_key_and_default_aspects(entities):
    urn = dataset("shop.sales.orders")
    entities.write((urn, "datasetProperties", {"description": "a"}))

    values = entities.values(urn)
    assert values["datasetKey"]["origin"] == "PROD"
    assert values["browsePathsV2"] == {"path": [{"id": "shop"}, {"id": "sales"}]}
    assert values["dataPlatformInstance"] == {"platform": "urn:li:dataPlatform:hive"}
    assert "status" not in values


@pytest.mark.parametrize(
    ("urn", "path", "platform"),
    [
        (dataset("lake/events/day.json", "s3"), [{"id": "lake"}, {"id": "events"}], "s3"),
        (dataset("bare"), [{"id": "Default"}], "hive"),
        ("urn:li:chart:(Looker,7)", [{"id": "Default"}], "looker"),
        (
            "urn:li:dataJob:(urn:li:dataFlow:(Airflow,f,prod),j)",
            [{"id": "urn:li:dataFlow:(Airflow,f,prod)", "urn": "urn:li:dataFlow:(Airflow,f,prod)"}],
            "airflow",
        ),
    ],
)
def test_default_aspects_follow_the_type_and_platform(entities, urn, path, platform):
    entities.write((urn, "status", {"removed": False}))

    values = entities.values(urn)
    assert values["browsePathsV2"] == {"path": path}
    assert values["dataPlatformInstance"] == {"platform": f"urn:li:dataPlatform:{platform}"}
