"""Catalogues for the web page's tests, each served by an API in this process."""

from contextlib import contextmanager
from typing import NamedTuple

from streams.service.backend import Backend
from streams.service.files.ingest import publish_load
from streams.service.files.load import Load
from streams.service.files.sources import find_sources
from tests.support.graphql import served
from tests.support.stack import drain, namespace


class Site(NamedTuple):
    backend: Backend
    url: str


def load(backend, files):
    """Ingests and indexes the files. The corpus has some records that are refused, as DataHub would."""
    publish_load(backend, Load(find_sources(files), lambda _: None))
    drain(backend)


@contextmanager
def site_of(services, files, **settings):
    with namespace(services, **settings) as backend:
        load(backend, files)
        with served(backend) as url:
            yield Site(backend, url)
