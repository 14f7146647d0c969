"""API tokens, found by the hash of their secret."""

from datetime import datetime
from typing import Any

from msgspec import Struct
from psycopg.types.json import Jsonb

from streams.model.privileges import Grants, Privilege
from streams.storage.postgres.database import Tx

_COLUMNS = "name, actor, grants, created_at, revoked_at"


class Token(Struct, frozen=True):
    name: str
    actor: str
    grants: Grants
    created_at: datetime
    revoked_at: datetime | None


def insert_token(tx: Tx, digest: bytes, name: str, actor: str, grants: Grants) -> Token | None:
    """None if a live token has that name."""
    row = tx.execute(
        "insert into api_token (digest, name, actor, grants) values (%s, %s, %s, %s)"
        f" on conflict do nothing returning {_COLUMNS}",
        (digest, name, actor, Jsonb({str(privilege): patterns for privilege, patterns in grants.items()})),
    ).fetchone()
    return None if row is None else _token(*row)


def find_live_token(tx: Tx, digest: bytes) -> Token | None:
    row = tx.execute(
        f"select {_COLUMNS} from api_token where digest = %s and revoked_at is null", (digest,)
    ).fetchone()
    return None if row is None else _token(*row)


def read_tokens(tx: Tx) -> list[Token]:
    return [_token(*row) for row in tx.execute(f"select {_COLUMNS} from api_token order by created_at")]


def mark_revoked(tx: Tx, name: str) -> Token | None:
    row = tx.execute(
        f"update api_token set revoked_at = now() where name = %s and revoked_at is null"
        f" returning {_COLUMNS}",
        (name,),
    ).fetchone()
    return None if row is None else _token(*row)


def _token(name: str, actor: str, grants: dict[str, list[str]], *times: Any) -> Token:
    return Token(name, actor, {Privilege(key): tuple(patterns) for key, patterns in grants.items()}, *times)
