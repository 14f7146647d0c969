"""Makes a worker that has caught up linger before it reads again, so that records gather.

Reading ahead helps only with a backlog. Without one it queues small, stale batches, and each pays for
a transaction. So the next read waits for the batch in hand, and takes all that has come meanwhile.
"""

import time

# Under a steady load a batch gathers for this long. After a few records the wait is far shorter.
_GATHER_SECONDS = 0.2
_GATHER_SECONDS_A_RECORD = 0.005
# Faust drops a batch in a rebalance, and then nobody says that it is finished.
_LONGEST_LINGER_SECONDS = 2.0


class Linger:
    """The wait after a batch that was not full. Another thread may call `finish`."""

    def __init__(self, records: int) -> None:
        self._began = time.monotonic()
        self._gather_seconds = min(records * _GATHER_SECONDS_A_RECORD, _GATHER_SECONDS)
        self._finished = False

    def finish(self) -> None:
        self._finished = True

    def is_over(self, now: float) -> bool:
        return now - self._began >= (self._gather_seconds if self._finished else _LONGEST_LINGER_SECONDS)
