"""API tokens, found by the hash of their secret."""

from datetime import datetime
from typing import Any

from msgspec import Struct
from psycopg.types.json import Jsonb

from streams.db.database import Tx
from streams.model.access import Grants, Privilege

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
        "INSERT INTO api_token (digest, name, actor, grants) VALUES (%s, %s, %s, %s)"
        f" ON CONFLICT DO NOTHING RETURNING {_COLUMNS}",
        (digest, name, actor, Jsonb({str(privilege): patterns for privilege, patterns in grants.items()})),
    ).fetchone()
    return None if row is None else _token(*row)


def find_live_token(tx: Tx, digest: bytes) -> Token | None:
    row = tx.execute(
        f"SELECT {_COLUMNS} FROM api_token WHERE digest = %s AND revoked_at IS NULL", (digest,)
    ).fetchone()
    return None if row is None else _token(*row)


def read_tokens(tx: Tx) -> list[Token]:
    return [_token(*row) for row in tx.execute(f"SELECT {_COLUMNS} FROM api_token ORDER BY created_at")]


def mark_revoked(tx: Tx, name: str) -> Token | None:
    row = tx.execute(
        f"UPDATE api_token SET revoked_at = now() WHERE name = %s AND revoked_at IS NULL RETURNING {_COLUMNS}",
        (name,),
    ).fetchone()
    return None if row is None else _token(*row)


def _token(name: str, actor: str, grants: dict[str, list[str]], *times: Any) -> Token:
    return Token(name, actor, {Privilege(key): tuple(patterns) for key, patterns in grants.items()}, *times)
