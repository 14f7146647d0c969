"""API tokens, found by the hash of their secret."""

from collections.abc import Collection, Iterable
from typing import Any

from psycopg.types.json import Jsonb

from streams.model.privileges import Grants, Privilege
from streams.storage.ports.tokens import Token, Tokens
from streams.storage.postgres.database import Repository

_COLUMNS = "name, actor, grants, created_at, revoked_at, is_suspended"


class PostgresTokens(Repository, Tokens):
    def add(self, digest: bytes, name: str, actor: str, grants: Grants) -> Token | None:
        insert = "insert into api_token (digest, name, actor, grants) values (%s, %s, %s, %s)"
        return self._one(
            f"{insert} on conflict do nothing returning {_COLUMNS}", digest, name, actor, _patterns(grants)
        )

    def find_live(self, digest: bytes) -> Token | None:
        live = "revoked_at is null and not is_suspended"
        rows = self.tx.look_up(f"select {_COLUMNS} from api_token where digest = %s and {live}", [digest])
        return _token(*rows[0]) if rows else None

    def read_all(self) -> list[Token]:
        query = f"select {_COLUMNS} from api_token order by created_at"
        return [_token(*row) for row in self.tx.execute(query)]

    def revoke(self, name: str) -> Token | None:
        query = f"""
            update api_token set revoked_at = now(), is_suspended = false, is_published = false
            where name = %s and revoked_at is null returning {_COLUMNS}
        """
        return self._one(query, name)

    def confirm(self, name: str | None) -> list[Token]:
        query = f"""
            update api_token set is_suspended = false, is_published = false
            where is_suspended and name = coalesce(%s, name) returning {_COLUMNS}
        """
        return [_token(*row) for row in self.tx.execute(query, [name])]

    def merge(self, digest: bytes, token: Token) -> None:
        query = """
            insert into api_token (digest, name, actor, grants, created_at, revoked_at, is_published)
            values (%s, %s, %s, %s, %s, %s, true) on conflict do nothing
        """
        times = token.created_at, token.revoked_at
        self.tx.execute(query, [digest, token.name, token.actor, _patterns(token.grants), *times])
        if token.revoked_at:
            query = """
                update api_token set revoked_at = %s, is_suspended = false
                where digest = %s and revoked_at is null
            """
            self.tx.execute(query, [token.revoked_at, digest])

    def suspend_all_but(self, digests: Collection[bytes], even_unpublished: bool) -> None:
        query = """
            update api_token set is_suspended = true
            where revoked_at is null and (is_published or %s) and digest <> all(%s::bytea[])
        """
        self.tx.execute(query, [even_unpublished, list(digests)])

    def unpublished(self) -> list[tuple[bytes, Token]]:
        query = f"select digest, {_COLUMNS} from api_token where not is_published and not is_suspended"
        return [(digest, _token(*row)) for digest, *row in self.tx.execute(query)]

    def mark_published(self, tokens: Iterable[tuple[bytes, Token]]) -> None:
        query = "update api_token set is_published = true where digest = %s and (revoked_at is null) = %s"
        self.tx.cursor().executemany(query, sorted((digest, not it.revoked_at) for digest, it in tokens))

    def mark_all_unpublished(self) -> None:
        self.tx.execute("update api_token set is_published = false")

    def _one(self, query: str, *parameters: object) -> Token | None:
        row = self.tx.execute(query, parameters).fetchone()
        return None if row is None else _token(*row)


def _patterns(grants: Grants) -> Jsonb:
    return Jsonb({str(privilege): each for privilege, each in grants.items()})


def _token(name: str, actor: str, grants: dict[str, list[str]], *rest: Any) -> Token:
    return Token(name, actor, {Privilege(key): tuple(patterns) for key, patterns in grants.items()}, *rest)
