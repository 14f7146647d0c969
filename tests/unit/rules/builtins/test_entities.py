from streams.model.pipeline.records import Status
from streams.rules.builtins.entities import builtin_proposals, name_delimiter
from tests.support.patches import add
from tests.support.rules import Subject


def test_built_in_entities_are_there_and_keep_a_users_edit(entities):
    entities.write(*builtin_proposals(entities.model))
    s3 = Subject(entities, "urn:li:dataPlatform:s3")
    assert s3["dataPlatformInfo"]["datasetNameDelimiter"] == name_delimiter(s3.urn) == "/"
    assert name_delimiter("urn:li:dataPlatform:homemade") == "."
    s3.patch("dataPlatformInfo", add("/displayName", "The lake"))
    outcomes = entities.write(*builtin_proposals(entities.model))
    assert {outcome.status for outcome in outcomes} == {Status.UNCHANGED}
    assert s3["dataPlatformInfo"]["displayName"] == "The lake"
