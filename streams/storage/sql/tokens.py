"""API tokens, found by the hash of their secret."""

from collections.abc import Collection, Iterable
from typing import Any

import orjson
from msgspec.structs import astuple

from streams.model.privileges import Grants, Privilege
from streams.storage.ports.tokens import Issue, Token, Tokens
from streams.storage.sql.transaction import Repository

_ISSUE = "owner, label, description, expires_at, parent, is_personal"
_COLUMNS = f"name, actor, grants, created_at, revoked_at, is_suspended, last_used_at, {_ISSUE}"
_IN_FORCE = f"select {_COLUMNS} from api_token where digest = %s and revoked_at is null and not is_suspended"
_INSERT = f"""
    insert into api_token (digest, name, actor, grants, {_ISSUE}, created_at, revoked_at, is_published)
    values (%s, %s, %s, %s::jsonb, %s, %s, %s, %s, %s, %s, coalesce(%s, now()), %s, %s) on conflict do nothing
"""
_REVOKE = """
    update api_token set revoked_at = now(), is_suspended = false, is_published = false
    where digest = any(%s::bytea[]) and revoked_at is null
"""


class SqlTokens(Repository, Tokens):
    def add(
        self, digest: bytes, name: str, actor: str, grants: Grants, issue: Issue | None = None
    ) -> Token | None:
        terms = _patterns(grants), *_issue_columns(issue)
        self.tx.execute(_INSERT, [digest, name, actor, *terms, None, None, False])
        return self._one(f"{_IN_FORCE} and name = %s", digest, name)

    def find_live(self, digest: bytes) -> Token | None:
        rows = self.tx.look_up(f"{_IN_FORCE} and (expires_at is null or expires_at > now())", [digest])
        return _token(*rows[0]) if rows else None

    def find_expired(self, digest: bytes) -> Token | None:
        return self._one(f"{_IN_FORCE} and expires_at <= now()", digest)

    def hold(self, digest: bytes) -> Token | None:
        return self._one(f"{_IN_FORCE} for share", digest)

    def note_use(self, digest: bytes) -> None:
        if self.scalar("select 1 from api_token where digest = %s for update skip locked", [digest]):
            self.tx.execute("update api_token set last_used_at = now() where digest = %s", [digest])

    def read_all(self) -> list[Token]:
        query = f"select {_COLUMNS} from api_token order by created_at"
        return [_token(*row) for row in self.tx.execute(query)]

    def revoke(self, name: str) -> Token | None:
        named = self._digests("name = %s", name)
        if not self.tx.execute(_REVOKE, [named]).rowcount:
            return None
        # A statement for each generation, which sees the children that the one before had to wait for.
        revoked = named
        while revoked := self._digests("parent = any(%s::bytea[])", revoked):
            self.tx.execute(_REVOKE, [revoked])
        return self._one(f"select {_COLUMNS} from api_token where digest = %s", named[0])

    def confirm(self, name: str | None) -> list[Token]:
        digests = self._digests("is_suspended and name = coalesce(%s, name)", name)
        those = "digest = any(%s::bytea[]) and revoked_at is null"
        self.tx.execute(
            f"update api_token set is_suspended = false, is_published = false where {those}", [digests]
        )
        return [
            _token(*row)
            for row in self.tx.execute(f"select {_COLUMNS} from api_token where {those}", [digests])
        ]

    def merge(self, digest: bytes, token: Token) -> None:
        terms = _patterns(token.grants), *_issue_columns(token.issue)
        times = token.created_at, token.revoked_at
        self.tx.execute(_INSERT, [digest, token.name, token.actor, *terms, *times, True])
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
        self.tx.execute_many(query, sorted((digest, not it.revoked_at) for digest, it in tokens))

    def mark_all_unpublished(self) -> None:
        self.tx.execute("update api_token set is_published = false")

    def _digests(self, condition: str, parameter: object) -> list[bytes]:
        """Finds tokens that are not revoked."""
        query = f"select digest from api_token where revoked_at is null and {condition}"
        return [digest for (digest,) in self.tx.execute(query, [parameter])]

    def _one(self, query: str, *parameters: object) -> Token | None:
        row = self.tx.execute(query, parameters).fetchone()
        return None if row is None else _token(*row)


def _patterns(grants: Grants) -> str:
    return orjson.dumps({str(privilege): each for privilege, each in grants.items()}).decode()


def _issue_columns(issue: Issue | None) -> tuple[Any, ...]:
    return astuple(issue) if issue else (None,) * len(Issue.__struct_fields__)


def _token(name: str, actor: str, stored: dict[str, list[str]], *rest: Any) -> Token:
    created_at, revoked_at, is_suspended, last_used_at, *terms = rest
    owner, label, description, expires_at, parent, is_personal = terms
    issue = label and Issue(owner, label, description, expires_at, parent, bool(is_personal))
    grants = {Privilege(key): tuple(patterns) for key, patterns in stored.items()}
    return Token(name, actor, grants, created_at, revoked_at, is_suspended, issue, last_used_at)
