"""Builds a backend, a worker or the API from the settings."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from pydantic import SecretStr

from streams.config import Settings, load_settings
from streams.logs import configure_logging
from streams.retry import until_available
from streams.service.backend import Backend


@contextmanager
def open_backend(settings: Settings | None = None) -> Iterator[Backend]:
    """Opens a command's backend. It refuses a database that a later release has migrated."""

    with closing(Backend(settings or load_settings())) as backend:
        backend.storage.refuse_newer()
        yield backend


def run_worker(kind: str) -> int:
    from streams.memory_tuning import tune_allocator
    from streams.service.pipeline.roles import roles_of

    tune_allocator()
    if roles_of(kind):
        from streams.agents.worker import run
    else:
        from streams.agents.relay import run

    with closing(_long_running(kind, load_settings())) as backend:
        return run(backend, kind)


def run_api(inherited: Sequence[int] = (), **overrides: object) -> None:
    from streams.api.server import serve
    from streams.service.admin.setup import set_up

    with closing(_long_running("api", load_settings(**overrides))) as backend:
        until_available(lambda: set_up(backend, search=False), "waiting to start")
        serve(backend, inherited)


def _long_running(name: str, settings: Settings) -> Backend:
    secrets = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
    configure_logging(name, settings.log_level, secrets)
    return Backend(settings)
