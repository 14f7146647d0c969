"""Removes the values that went by reference, once no record that a role could still read refers to them."""

from collections.abc import Iterator

from streams.service.backend import Backend
from streams.service.lifecycle.expiry import steps

_VALUES_A_STEP = 10


def expire_large_values(backend: Backend) -> Iterator[int]:
    # A record is stamped after its value is kept, by as long as it waited in the outbox: hence the margin.
    before = steps.oldest_readable(backend) - round(backend.settings.bookkeeping_days * 86_400_000_000)
    while removed := backend.storage.run(
        lambda work: work.large_values.remove_before(before, _VALUES_A_STEP)
    ):
        yield removed
