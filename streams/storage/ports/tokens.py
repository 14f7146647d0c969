"""The port for API tokens."""

from datetime import datetime
from typing import Protocol

from msgspec import Struct

from streams.model.privileges import Grants


class Token(Struct, frozen=True):
    name: str
    actor: str
    grants: Grants
    created_at: datetime
    revoked_at: datetime | None


class Tokens(Protocol):
    """API tokens, found by the hash of their secret."""

    def add(self, digest: bytes, name: str, actor: str, grants: Grants) -> Token | None:
        """Stores a token, or returns None if a live one has that name."""

    def find_live(self, digest: bytes) -> Token | None: ...
    def read_all(self) -> list[Token]: ...
    def revoke(self, name: str) -> Token | None: ...
