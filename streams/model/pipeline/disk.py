"""The space on a disk that a service writes to."""

from typing import NamedTuple

# By default the search engines stop writing with a twentieth left. On a large disk that is still plenty.
_FULL_SHARE = 0.05
_PLENTY_BYTES = 10**10


class Disk(NamedTuple):
    name: str
    total: int
    free: int

    @property
    def is_full(self) -> bool:
        return self.free < min(self.total * _FULL_SHARE, _PLENTY_BYTES)

    def __str__(self) -> str:
        return f"{self.name} has {self.free // 10**6:,} MB free of {self.total // 10**6:,}"
