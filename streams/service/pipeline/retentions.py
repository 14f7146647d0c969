"""The retentions that users have set, for expiry to apply and for `streams status` to show."""

from collections.abc import Iterator

from msgspec import Struct

from streams.errors import Fatal
from streams.service.backend import Backend
from streams.service.pipeline.problems import Problem
from streams.storage.ports.unit_of_work import UnitOfWork


class Stored(Struct, frozen=True):
    kind: str
    rows: int  # an estimate
    bytes: int
    kept: str


def point_days(backend: Backend) -> dict[str, float | None]:
    """Gives each timeseries aspect's retention. None keeps its points for ever."""
    settings = backend.settings
    series = [name for name, it in backend.model.aspects.items() if it.is_timeseries]
    # The aspect that was meant may be one to keep for longer than the rest, so no retention applies.
    if unknown := sorted(settings.retained_point_days_by_aspect.keys() - set(series)):
        raise Fatal(f'STREAMS_RETAINED_POINT_DAYS_BY_ASPECT: "{unknown[0]}" is not a timeseries aspect')
    return dict.fromkeys(series, settings.retained_point_days) | settings.retained_point_days_by_aspect


def check_retentions(backend: Backend) -> Iterator[Problem]:
    if backend.settings.retained_point_days_by_aspect:
        try:
            point_days(backend)
        except Fatal as error:
            yield Problem(f"{error}, so no points expire.", "Correct it, and restart the writers.")


def stored_data(backend: Backend, work: UnitOfWork) -> list[Stored]:
    """Gives the size of each kind of data, and says how long it is kept."""
    settings = backend.settings
    entities = "until deleted"
    if days := settings.retained_process_instance_days:
        entities += f"; process instances {_for(days)}"
    own = (f"{name} {_for(days)}" for name, days in settings.retained_point_days_by_aspect.items())
    kept = {
        "entities": entities,
        "old versions": f"{settings.retained_versions} of each aspect",
        "timeseries points": "; ".join([_for(settings.retained_point_days), *own]),
        "past edges": _for(settings.retained_past_edge_days),
        "failures": f"{_for(settings.retained_failure_days)}; if replayed {_for(settings.bookkeeping_days)}",
        "bookkeeping": "while needed",
    }
    return [Stored(*it, kept.get(it.kind, "until deleted")) for it in work.retention.sizes()]


def _for(days: float | None) -> str:
    return "for ever" if days is None else f"{days:g} day{'' if days == 1 else 's'}"
