"""API tokens, found by the hash of their secret."""

from typing import Any

from psycopg.types.json import Jsonb

from streams.model.privileges import Grants, Privilege
from streams.storage.ports.tokens import Token, Tokens
from streams.storage.postgres.database import Repository

_COLUMNS = "name, actor, grants, created_at, revoked_at"


class PostgresTokens(Repository, Tokens):
    def add(self, digest: bytes, name: str, actor: str, grants: Grants) -> Token | None:
        row = self.tx.execute(
            "insert into api_token (digest, name, actor, grants) values (%s, %s, %s, %s)"
            f" on conflict do nothing returning {_COLUMNS}",
            (
                digest,
                name,
                actor,
                Jsonb({str(privilege): patterns for privilege, patterns in grants.items()}),
            ),
        ).fetchone()
        return None if row is None else _token(*row)

    def find_live(self, digest: bytes) -> Token | None:
        row = self.tx.execute(
            f"select {_COLUMNS} from api_token where digest = %s and revoked_at is null", (digest,)
        ).fetchone()
        return None if row is None else _token(*row)

    def read_all(self) -> list[Token]:
        return [
            _token(*row) for row in self.tx.execute(f"select {_COLUMNS} from api_token order by created_at")
        ]

    def revoke(self, name: str) -> Token | None:
        row = self.tx.execute(
            f"update api_token set revoked_at = now() where name = %s and revoked_at is null"
            f" returning {_COLUMNS}",
            (name,),
        ).fetchone()
        return None if row is None else _token(*row)


def _token(name: str, actor: str, grants: dict[str, list[str]], *times: Any) -> Token:
    return Token(name, actor, {Privilege(key): tuple(patterns) for key, patterns in grants.items()}, *times)
