"""API tokens, found by the hash of their secret."""

from typing import Any

from psycopg.types.json import Jsonb

from streams.model.privileges import Grants, Privilege
from streams.storage.ports.tokens import Token, Tokens
from streams.storage.postgres.database import Repository

_COLUMNS = "name, actor, grants, created_at, revoked_at"


class PostgresTokens(Repository, Tokens):
    def add(self, digest: bytes, name: str, actor: str, grants: Grants) -> Token | None:
        insert = "insert into api_token (digest, name, actor, grants) values (%s, %s, %s, %s)"
        patterns = Jsonb({str(privilege): each for privilege, each in grants.items()})
        return self._one(
            f"{insert} on conflict do nothing returning {_COLUMNS}", digest, name, actor, patterns
        )

    def find_live(self, digest: bytes) -> Token | None:
        return self._one(f"select {_COLUMNS} from api_token where digest = %s and revoked_at is null", digest)

    def read_all(self) -> list[Token]:
        query = f"select {_COLUMNS} from api_token order by created_at"
        return [_token(*row) for row in self.tx.execute(query)]

    def revoke(self, name: str) -> Token | None:
        update = "update api_token set revoked_at = now() where name = %s and revoked_at is null"
        return self._one(f"{update} returning {_COLUMNS}", name)

    def _one(self, query: str, *parameters: object) -> Token | None:
        row = self.tx.execute(query, parameters).fetchone()
        return None if row is None else _token(*row)


def _token(name: str, actor: str, grants: dict[str, list[str]], *times: Any) -> Token:
    return Token(name, actor, {Privilege(key): tuple(patterns) for key, patterns in grants.items()}, *times)
