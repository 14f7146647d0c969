import pytest
from typer.testing import CliRunner

from streams.cli.main import build_app
from streams.model.pipeline.records import Origin, propose
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from tests.support.samples import dataset, unique
from tests.support.stack import Stack, namespace


@pytest.fixture(scope="session")
def backend(services):
    """One for this whole folder, with small messages so that the limit is cheap to reach."""
    with namespace(services, max_message_bytes=128 * 1024, retained_versions=5) as backend:
        yield backend


@pytest.fixture
def urn():
    return dataset(unique())


@pytest.fixture
def put(backend):
    def put(urn, run=None, submission=None, **aspects):
        metadata = {"runId": run} if run else None
        proposals = [propose(urn, name, value, system_metadata=metadata) for name, value in aspects.items()]
        write(backend, proposals, Origin(submission=submission))

    return put


@pytest.fixture
def stored(backend):
    """An entity's values, with the latest point of each series, or None."""

    def stored(urn):
        entity = get_entities(backend, [urn], latest_points=True).get(urn)
        return entity and entity.values()

    return stored


@pytest.fixture
def cli(backend, tmp_path):
    """`streams`, in this process."""
    env, app = Stack(backend, tmp_path).env, build_app()
    return lambda *arguments: CliRunner().invoke(app, arguments, env=env, catch_exceptions=False)
