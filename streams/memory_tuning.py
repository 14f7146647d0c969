"""Tunes Python's garbage collector and the C library's allocator for bulk work."""

import ctypes
import gc
import platform

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Has all threads that start later allocate from one heap. With glibc each would keep its own peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def tune_for_batches() -> None:
    """Collects less often: a batch makes many objects and no cycles, so a collection finds nothing."""
    gc.freeze()
    gc.set_threshold(200_000, 10, 10)
