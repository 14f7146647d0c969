import gzip
import json

import pytest

from streams.errors import BadRequest, StreamsError
from streams.model.pipeline.records import Origin, propose
from streams.service.files.export import ExportProgress, export
from streams.service.write.proposals import write
from tests.support.samples import dataset

ORDERS, EVENTS = dataset("orders"), dataset("events", "hive2")
COLUMN = f"urn:li:schemaField:({ORDERS},id)"
CONTAINER, PROPERTY = "urn:li:container:sales", "urn:li:structuredProperty:tier"


@pytest.fixture(scope="module", autouse=True)
def catalogue(backend):
    definition = {"qualifiedName": "tier", "valueType": "urn:li:dataType:datahub.string", "entityTypes": []}
    proposals = [
        *(propose(urn, "status", {"removed": False}) for urn in (ORDERS, EVENTS, COLUMN)),
        propose(ORDERS, "datasetProperties", {"description": "a\0b é"}, system_metadata={"runId": "nightly"}),
        propose(CONTAINER, "dataPlatformInstance", {"platform": "urn:li:dataPlatform:hive"}),
        propose(PROPERTY, "propertyDefinition", definition),
        propose(PROPERTY, "status", {"removed": True}),
        *(propose(ORDERS, "datasetProfile", {"timestampMillis": time}) for time in (2, 1)),
    ]
    write(backend, proposals, Origin())


def exported(backend, path, **filters):
    count = export(backend, path, **filters)
    records = json.loads(path.read_bytes())
    assert len(records) == count
    return records


def test_each_name_gives_the_same_records_in_its_own_format(backend, tmp_path):
    records = exported(backend, tmp_path / "all.json")
    export(backend, tmp_path / "all.json.gz")
    export(backend, tmp_path / "all.jsonl")
    assert json.loads(gzip.decompress((tmp_path / "all.json.gz").read_bytes())) == records
    assert list(map(json.loads, (tmp_path / "all.jsonl").read_bytes().splitlines())) == records
    (properties,) = (record for record in records if record["aspectName"] == "datasetProperties")
    assert properties["aspect"]["json"] == {"description": "a\0b é"}
    assert properties["systemMetadata"]["runId"] == "nightly"


def test_definitions_come_before_their_users_and_are_soft_deleted_after_them(backend, tmp_path):
    slots = [(it["entityUrn"], it["aspectName"]) for it in exported(backend, tmp_path / "all.json")]
    assert slots.index((PROPERTY, "propertyDefinition")) < slots.index((ORDERS, "datasetKey"))
    assert slots[-3:] == [(ORDERS, "datasetProfile"), (ORDERS, "datasetProfile"), (PROPERTY, "status")]


@pytest.mark.parametrize(
    ("filters", "urns"),
    [
        ({"types": ["Dataset"]}, {ORDERS, EVENTS}),
        ({"platforms": ["hive"]}, {ORDERS, COLUMN, CONTAINER, "urn:li:dataPlatform:hive"}),
        ({"types": ["dataset", "container"], "platforms": ["urn:li:dataPlatform:hive2"]}, {EVENTS}),
        ({"types": ["chart"]}, set()),
    ],
)
def test_filters_choose_whole_entities(backend, tmp_path, filters, urns):
    assert {record["entityUrn"] for record in exported(backend, tmp_path / "some.json", **filters)} == urns


def test_a_wrong_type_or_folder_is_named(backend, tmp_path):
    with pytest.raises(BadRequest, match='did you mean "dataset"'):
        export(backend, tmp_path / "x.json", ["datasets"])
    with pytest.raises(StreamsError, match=r"cannot write .*x\.json: No such file"):
        export(backend, tmp_path / "gone" / "x.json")


class AtThirdRecord(ExportProgress):
    def __init__(self, action):
        self.action = action

    def __setattr__(self, name, value):
        super().__setattr__(name, value)
        if (name, value) == ("records", 3):
            self.action()


def test_a_write_during_an_export_is_not_in_it(backend, tmp_path):
    before = exported(backend, tmp_path / "before.json")
    late = [propose(EVENTS, "status", {"removed": True})]
    progress = AtThirdRecord(lambda: write(backend, late, Origin()))
    assert exported(backend, tmp_path / "during.json", progress=progress) == before
    assert exported(backend, tmp_path / "after.json") != before


def test_a_failed_export_leaves_the_earlier_file_and_nothing_else(backend, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    path = tmp_path / "all.jsonl"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        export(backend, path, progress=AtThirdRecord(interrupt))
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")
