from tests.support.aspects import column, schema
from tests.support.patches import add
from tests.support.rules import reason


def test_an_empty_field_path_is_refused_in_a_patch_as_in_an_upsert(dataset):
    dataset.put("schemaMetadata", schema(column("id")))
    by_upsert = reason(dataset.put("schemaMetadata", schema(column("id"), column(""))))
    assert reason(dataset.patch("schemaMetadata", add("/fields/", column("")))) == by_upsert
    assert by_upsert == "fields[1].fieldPath: it must not be empty"
    assert "empty" in reason(
        dataset.patch("editableSchemaMetadata", add("/editableSchemaFieldInfo/", {"fieldPath": ""}))
    )
    assert dataset["schemaMetadata"] == schema(column("id"))


def test_a_repeated_field_path_is_refused_but_dropped_after_a_patch(dataset):
    columns = [column("id"), column("ID"), column("id", "TEXT")]
    assert "also the path of fields[0]" in reason(dataset.put("schemaMetadata", schema(*columns)))
    dataset.put("schemaMetadata", schema())
    dataset.patch("schemaMetadata", add("/fields", columns))
    assert dataset["schemaMetadata"]["fields"] == columns[:2]
