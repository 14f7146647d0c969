"""Bounds on the memory that some work takes."""

import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import pytest

from streams.errors import Refusal

# 15 MB of text, and 360 MB once parsed.
MANY_EMPTY_OBJECTS = b'{"x":[' + b"{}," * 4_999_999 + b"{}]}"


@contextmanager
def allocating_at_most(megabytes):
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < megabytes * 10**6


def refusal_within(megabytes, work):
    with allocating_at_most(megabytes), pytest.raises(Refusal) as refused:
        work()
    return refused.value


@contextmanager
def growing_at_most(process, megabytes):
    """Bounds how far another process's resident memory rises, by Linux's high-water mark."""
    folder = Path(f"/proc/{process.pid}")

    def peak():
        return int((folder / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024

    (folder / "clear_refs").write_text("5")
    before = peak()
    yield
    assert peak() - before < megabytes * 10**6
