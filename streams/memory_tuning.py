"""Tunes Python's garbage collector and the C library's allocator."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MIB = 1024 * 1024


def tune_allocator() -> None:
    """Keeps glibc's heap near the size of what is in use. Call it before any thread starts."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)  # or each thread would keep its own peak
        mallopt(_M_MMAP_THRESHOLD, 2 * _MIB)  # in the heap, large aspects leave gaps that double a peak
        mallopt(_M_TRIM_THRESHOLD, 32 * _MIB)  # or the heap would shrink and grow with each batch


def tune_for_batches() -> None:
    """Collects less often: a batch makes many objects and no cycles, so a collection finds nothing."""
    gc.freeze()
    gc.set_threshold(200_000, 10, 10)


def tune_for_requests() -> None:
    """Lets a page of results be made and freed with no collection. Those took a fifth of its time."""
    gc.freeze()  # or each full collection during a large answer would visit the model and the modules
    gc.set_threshold(30_000, 10, 10)
