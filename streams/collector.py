"""The garbage collector's settings for bulk work."""

import gc


def tune_for_batches() -> None:
    """A batch makes many objects and no cycles, and the default thresholds would keep walking them."""
    gc.freeze()
    gc.set_threshold(200_000, 10, 10)
