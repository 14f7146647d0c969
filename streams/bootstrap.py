"""Wiring: settings become a backend, a worker or the API."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from pydantic import SecretStr

from streams.config import Settings, load_settings
from streams.errors import Unavailable
from streams.logs import configure_logging
from streams.service.backend import Backend
from streams.storage.postgres.migrate import refuse_newer

log = logging.getLogger(__name__)


@contextmanager
def open_backend(settings: Settings | None = None) -> Iterator[Backend]:
    """For a command. It refuses a database that a later release has migrated."""

    with closing(Backend(settings or load_settings())) as backend:
        refuse_newer(backend.db)
        yield backend


def run_worker(role_name: str) -> int:
    from streams.agents.worker import run
    from streams.service.pipeline.roles import role_named

    role = role_named(role_name)
    return run(_long_running(role.name, load_settings()), role)


def run_api(**overrides: object) -> None:
    from streams.api.server import serve
    from streams.service.admin.setup import set_up

    with closing(_long_running("api", load_settings(**overrides))) as backend:
        while True:
            try:
                set_up(backend, search=False)
                break
            except Unavailable as outage:
                log.warning("waiting to start: %s", outage)
                time.sleep(1)
        serve(backend)


def _long_running(name: str, settings: Settings) -> Backend:
    secrets = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
    configure_logging(name, settings.log_level, secrets)
    return Backend(settings)
