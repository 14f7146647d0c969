"""A Kafka message that is ready to be produced."""

from msgspec import Struct

# Kafka's own framing of a record and of its batch, and room for our headers.
_OVERHEAD_BYTES = 512


class Message(Struct, frozen=True, gc=False, array_like=True):
    topic: str
    key: bytes | None
    value: bytes
    headers: list[tuple[str, bytes]] | None = None
    # When what it tells of happened, in ms by the database's clock. 0 is the time of sending.
    time: int = 0

    def size(self) -> int:
        """An upper bound of the bytes that the broker counts against the limit on a message."""
        return len(self.key or b"") + len(self.value) + _OVERHEAD_BYTES
