"""The port for the values of messages that go to Kafka by reference."""

from collections.abc import Mapping
from typing import Protocol


class LargeValues(Protocol):
    def put(self, values: Mapping[str, bytes]) -> None:
        """Keeps values by their digests. The age of one that is there already starts again."""

    def get(self, digest: str) -> bytes | None: ...

    def remove_before(self, micros: int, limit: int) -> int:
        """Removes and counts at most `limit` values that were last put before that time.

        One stays while an open failure's record refers to it, since a replay needs it.
        """
