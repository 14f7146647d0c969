"""Lists runs, and what one of them wrote."""

from streams.errors import BadRequest
from streams.model.metamodel.registry import Model
from streams.model.pipeline.records import StoredAspect
from streams.model.pipeline.runs import Run, RunAspect
from streams.model.text import printable
from streams.service.backend import Backend


def list_runs(backend: Backend, offset: int = 0, limit: int = 100, *, include_soft: bool = True) -> list[Run]:
    """Lists the runs that wrote something current, newest first."""
    _check_page(offset, limit)
    with backend.storage.snapshot() as work:
        return work.runs.page(offset, limit, include_soft)


def describe_run(
    backend: Backend, run_id: str, start: int = 0, count: int = 100, *, include_soft: bool = True
) -> list[RunAspect]:
    """Lists the aspects whose current value the run or submission wrote."""
    _check_page(start, count)
    with backend.storage.snapshot() as work:
        found = work.runs.current_aspects(printable(run_id), start, count, include_soft)
    return [run_aspect(backend.model, run_id, *each) for each in found]


def is_known(backend: Backend, run_id: str) -> bool:
    """Whether it changed anything. One of which nothing is kept is forgotten in time."""
    with backend.storage.unit_of_work() as work:
        return work.runs.is_known(printable(run_id))


def run_aspect(model: Model, run_id: str, urn: str, aspect: str, stored: StoredAspect) -> RunAspect:
    is_key = aspect in model.aspects and model.aspects[aspect].is_key
    return RunAspect(run_id, urn, aspect, stored.changed_at, stored.version, is_key, stored.json)


def _check_page(offset: int, limit: int) -> None:
    if not (0 <= offset < 2**63 and 0 <= limit < 2**63):
        raise BadRequest("a page's start and size must be whole numbers from 0 up")
