"""An entity's past, computed on request from its stored versions."""

import time
from collections.abc import Iterable

from streams.errors import BadRequest, NotFound
from streams.model.text import quoted
from streams.model.urns.identity import identify
from streams.projections.events.differs import differs_of
from streams.projections.events.records import Category
from streams.projections.views import timeline as projection
from streams.projections.views.timeline import Transaction, Version
from streams.service.backend import Backend
from streams.service.read.entities import existing_urns, get_versions

_DEFAULT_WINDOW_MS = 7 * 24 * 3600 * 1000
_CATEGORIES = {**Category.__members__, "OWNER": Category.OWNERSHIP}


def timeline(
    backend: Backend,
    urn: str,
    categories: Iterable[str] | None = None,
    *,
    start: int = 0,
    end: int | None = None,
    raw: bool = False,
) -> list[Transaction]:
    """Lists changes, oldest first, between inclusive times. End 0 is now; start -1 is a week before it."""
    urn, entity = identify(backend.model, urn)
    wanted = set(Category) if categories is None else set(map(_category, categories))
    if start == -1:
        start = (end or time.time_ns() // 1_000_000) - _DEFAULT_WINDOW_MS
    # The database's clock may be ahead of ours, so "now" sets no bound.
    window = range(start, end + 1 if end else 2**63)
    versions = get_versions(
        backend, urn, [name for name in entity.aspects if differs_of(backend.model, name)]
    )
    return projection.transactions(backend.model, urn, versions, wanted, window, raw)


def history(
    backend: Backend, urn: str, aspect: str | None = None, *, limit: int | None = None
) -> list[Version]:
    """Lists the versions of an entity's aspects, newest first."""
    urn, entity = identify(backend.model, urn)
    if aspect is not None and entity.aspect(aspect).is_timeseries:
        raise BadRequest(f"{aspect} is a timeseries aspect: it has points, and no versions")
    versions = get_versions(backend, urn, None if aspect is None else [aspect])
    if not versions and not existing_urns(backend, [urn]):
        raise NotFound(f"{urn} does not exist")
    return projection.history(backend.model, urn, versions, limit)


def _category(name: str) -> Category:
    if found := _CATEGORIES.get(name.strip().upper()):
        return found
    raise BadRequest(f"{quoted(name)} is not a category; the categories are {', '.join(Category)}")
