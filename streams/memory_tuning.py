"""Tunes Python's garbage collector and the C library's allocator."""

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


def tune_for_requests() -> None:
    """Lets a page of results be made and freed with no collection. Those took a fifth of its time."""
    gc.freeze()  # or each full collection during a large answer would visit the model and the modules
    gc.set_threshold(30_000, 10, 10)
