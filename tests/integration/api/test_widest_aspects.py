"""The largest aspects that DataHub's connectors leave untrimmed, by its own clients."""

import json
from unittest import mock

import pytest

import tests.support.datahub  # noqa: F401

# isort: split
from datahub.emitter.rest_emitter import INGEST_MAX_PAYLOAD_BYTES, DataHubRestEmitter, EmitMode
from datahub.ingestion.sink.file import write_metadata_file
from datahub.ingestion.workunit_processors.ensure_aspect_size import EnsureAspectSizeProcessor
from datahub.metadata import schema_classes as models

from streams.service.read.entities import get_entities
from tests.support.clients import mcp
from tests.support.files import ingest
from tests.support.samples import dataset, unique
from tests.support.stack import Stack, drain, namespace


@pytest.fixture(scope="module")
def own_api(services, tmp_path_factory):
    """Its own, so that no other test's followers have these to read."""
    with namespace(services) as backend, Stack(backend, tmp_path_factory.mktemp("api")) as stack:
        stack.start("api")
        yield stack


@pytest.fixture(scope="module")
def widest():
    """A schema as a connector trims it. Quotes make it nearly twice as long in a Rest.li body."""
    kind = models.SchemaFieldDataTypeClass(models.StringTypeClass())
    fields = [models.SchemaFieldClass(f"c{n}", kind, "text", description='"' * 40_000) for n in range(220)]
    value = models.SchemaMetadataClass(
        "wide", "urn:li:dataPlatform:hive", 0, "", models.OtherSchemaClass(""), fields
    )
    trimmer = EnsureAspectSizeProcessor(mock.Mock())
    trimmer.report = mock.MagicMock()
    trimmer.ensure_schema_metadata_size(dataset("wide"), value)
    assert len(value.fields) < 220
    assert len(json.dumps(value.to_obj())) > 0.97 * INGEST_MAX_PAYLOAD_BYTES
    return value


def stored_columns(backend, urn):
    return len(get_entities(backend, [urn])[urn].values()["schemaMetadata"]["fields"])


@pytest.mark.parametrize(("openapi", "mode"), [(False, EmitMode.ASYNC), (True, EmitMode.SYNC_PRIMARY)])
def test_the_rest_emitter_sends_it(own_api, widest, openapi, mode):
    urn = dataset(unique())
    emitter = DataHubRestEmitter(own_api.url, openapi_ingestion=openapi, retry_max_times=0, timeout_sec=120)
    emitter.emit_mcps([mcp(urn, widest)], emit_mode=mode)
    drain(own_api.backend, "writer")
    assert stored_columns(own_api.backend, urn) == len(widest.fields)


def test_the_file_sink_writes_it(own_api, widest, tmp_path):
    urn = dataset(unique())
    write_metadata_file(tmp_path / "wide.json", [mcp(urn, widest)])
    assert ingest(own_api.backend, tmp_path / "wide.json").applied == 1
    assert stored_columns(own_api.backend, urn) == len(widest.fields)
