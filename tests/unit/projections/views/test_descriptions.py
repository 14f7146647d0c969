import pytest

from streams.model.metamodel.registry import EntitySpec
from streams.projections.views.descriptions import description_of

DOCUMENTED = {"documentation": {"documentations": [{"documentation": "documented"}]}}
INGESTED = {"datasetProperties": {"description": "ingested"}}


@pytest.mark.parametrize(
    ("entity_type", "aspects", "expected"),
    [
        ("dataset", {}, None),
        ("dataset", DOCUMENTED, "documented"),
        ("dataset", INGESTED | DOCUMENTED, "ingested"),
        ("dataset", INGESTED | {"editableDatasetProperties": {"description": "edited"}}, "edited"),
        ("dataset", INGESTED | {"editableDatasetProperties": {"description": ""}}, "ingested"),
        ("glossaryTerm", {"glossaryTermInfo": {"definition": "defined"}}, "defined"),
        # A metric has no editable aspect, so a person's words are kept as its documentation.
        ("metric", {"metricInfo": {"description": "ingested"}} | DOCUMENTED, "documented"),
        ("dataHubView", {"dataHubViewInfo": {"definition": {"entityTypes": []}}}, None),
    ],
)
def test_a_persons_description_comes_before_a_connectors(model, entity_type, aspects, expected):
    assert description_of(model.entities[entity_type], aspects.get) == expected


def test_a_custom_type_may_name_the_aspect_with_its_description_freely(model):
    tag = model.entities["tag"]
    custom = EntitySpec("label", tag.key, tag.aspects)
    assert description_of(custom, {"tagProperties": {"description": "Ours"}}.get) == "Ours"
