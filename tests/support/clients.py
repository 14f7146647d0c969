"""DataHub's command and SDK, in this process, pointed at a server of ours."""

import logging
import os
from contextlib import contextmanager
from unittest.mock import patch
from urllib.parse import quote

import tests.support.datahub  # noqa: F401

# isort: split
from click.testing import CliRunner
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import DataHubGraph, get_default_graph
from datahub.ingestion.graph.config import DatahubClientConfig


def graph_at(url, token=None, **settings):
    return DataHubGraph(DatahubClientConfig(server=url, token=token, retry_max_times=0, **settings))


def mcp(urn, aspect, **fields):
    return MetadataChangeProposalWrapper(entityUrn=urn, aspect=aspect, **fields)


def encoded(urn):
    return quote(urn, safe="")


def datahub_cli(url, *arguments, stdin=None, check=True):
    """Runs `datahub`; the result has `stdout`, `output` and `exit_code`."""
    from datahub.entrypoints import datahub

    with client_environment(url), patch("datahub.entrypoints.configure_logging"):
        done = CliRunner().invoke(datahub, [str(each) for each in arguments], input=stdin)
    assert not check or done.exit_code == 0, f"{done.output}\n{done.exception!r}"
    return done


@contextmanager
def client_environment(url):
    """The settings from which the command and `DataHubClient.from_env` find their server."""
    get_default_graph.cache_clear()
    handlers = logging.root.handlers[:]
    try:
        with patch.dict(os.environ, {"DATAHUB_GMS_URL": url, "DATAHUB_GMS_TOKEN": "unused"}):
            yield
    finally:
        get_default_graph.cache_clear()
        logging.root.handlers[:] = handlers
