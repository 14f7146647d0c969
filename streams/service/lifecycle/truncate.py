"""Deletes the old points of one timeseries aspect, from every entity of a type."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from streams.errors import BadRequest
from streams.model.metamodel.registry import AspectSpec
from streams.model.privileges import Privilege
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.lifecycle.delete import erase_points
from streams.service.write import bulk_edits
from streams.storage.ports.history import PointFilter
from streams.storage.ports.unit_of_work import UnitOfWork


class Truncation(NamedTuple):
    deleted: int
    total: int  # the points that there were


def truncate(
    backend: Backend, authorizer: Authorizer, entity_type: str, aspect: AspectSpec, end: int, dry_run: bool
) -> Truncation:
    """Deletes the points up to a time, inclusive. It takes many transactions, and can be run again."""
    origin = authorizer.origin(Privilege.DELETE)
    if not aspect.is_timeseries:
        raise BadRequest(f"{aspect.name} is not a timeseries aspect")
    old, deleted, total = PointFilter(aspect.name, end=end), 0, 0
    for urns in _pages_of_type(backend, entity_type):
        with backend.storage.snapshot() as work:
            counts = work.points.count(urns, PointFilter(aspect.name))
            due = work.points.count(list(counts), old) if counts else {}
        total += sum(counts.values())
        for batch in bulk_edits.batches(sorted(due)):
            deleted += sum(erase_points(backend, batch, old, origin, dry_run).values())
    return Truncation(deleted, total)


def _pages_of_type(backend: Backend, entity_type: str) -> Iterator[list[str]]:
    prefix = f"urn:li:{entity_type}:"
    like, page = prefix.replace("_", r"\_") + "%", [prefix]
    while page := backend.storage.run(partial(_after, page[-1], like)):
        yield page


def _after(urn: str, like: str, work: UnitOfWork) -> list[str]:
    return work.entities.scan(urn, bulk_edits.PAGE, like)
