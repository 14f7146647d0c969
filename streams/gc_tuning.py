"""Tunes Python's garbage collector for bulk work."""

import gc


def tune_for_batches() -> None:
    """Collects less often: a batch makes many objects and no cycles, so a collection finds nothing."""
    gc.freeze()
    gc.set_threshold(200_000, 10, 10)
