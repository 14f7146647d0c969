"""The port for API tokens."""

from collections.abc import Collection, Iterable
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
    # A restore may have lost its revocation, so it is refused until someone confirms it.
    is_suspended: bool = False


class Tokens(Protocol):
    """API tokens, found by the hash of their secret."""

    def add(self, digest: bytes, name: str, actor: str, grants: Grants) -> Token | None:
        """Stores a token, or returns None if a live one has that name."""

    def find_live(self, digest: bytes) -> Token | None: ...
    def read_all(self) -> list[Token]: ...
    def revoke(self, name: str) -> Token | None: ...

    def confirm(self, name: str | None) -> list[Token]:
        """Ends the suspension of the named token, or of all."""

    def merge(self, digest: bytes, token: Token) -> None:
        """Stores a token as the state topic has it. One that is revoked stays so."""

    def suspend_all_but(self, digests: Collection[bytes], even_unpublished: bool) -> None: ...

    def unpublished(self) -> list[tuple[bytes, Token]]:
        """Lists those that the state topic is not known to have as they are now. None is suspended."""

    def mark_published(self, tokens: Iterable[tuple[bytes, Token]]) -> None:
        """Marks those that have not been revoked since they were read."""

    def mark_all_unpublished(self) -> None: ...
