"""The people who sign in through the identity provider, and their sessions."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from streams.storage.ports.people import Account, People, Person, Sessions
from streams.storage.sql.transaction import Repository, json_array

_COLUMNS = 'actor, provider, subject, "groups", signed_in_at, changed_at'
_PRESENT = f"select {_COLUMNS} from person where subject is not null"
_NEXT_CHANGE = "greatest(now(), changed_at + make_interval(secs => 0.000001))"
_TAKE_ACCOUNT = 'provider = %s, subject = %s, "groups" = %s::jsonb'
_ADD = f"""
    insert into person ({_COLUMNS}, is_published)
    values (%s, %s, %s, %s::jsonb, coalesce(%s, now()), coalesce(%s, now()), %s) on conflict do nothing
"""
_END_EXPIRED = "delete from web_session where actor = %s and expires_at <= now()"
_LIVE = "from web_session where expires_at > now()"


class SqlPeople(Repository, People):
    def note_sign_in(self, actor: str, account: Account) -> bool:
        self.tx.execute(_ADD, [actor, *_columns_of(account), None, None, False])
        [row] = self.tx.execute(f"select {_COLUMNS} from person where actor = %s for update", [actor])
        stored = _person(*row).account
        if stored.provider == account.provider and stored.subject not in (None, account.subject):
            return False
        if stored != account:
            query = f"""
                update person set {_TAKE_ACCOUNT}, changed_at = {_NEXT_CHANGE}, is_published = false
                where actor = %s
            """
            self.tx.execute(query, [*_columns_of(account), actor])
        self.tx.execute("update person set signed_in_at = now() where actor = %s", [actor])
        return True

    def find(self, actor: str) -> Person | None:
        rows = self.tx.look_up(f"{_PRESENT} and actor = %s", [actor])
        return _person(*rows[0]) if rows else None

    def read_all(self) -> list[Person]:
        return [_person(*row) for row in self.tx.execute(f"{_PRESENT} order by actor")]

    def remove(self, actor: str) -> bool:
        query = f"""
            update person
            set subject = null, "groups" = '[]', changed_at = {_NEXT_CHANGE}, is_published = false
            where actor = %s and subject is not null
        """
        return self.tx.execute(query, [actor]).rowcount > 0

    def merge(self, person: Person) -> None:
        columns = *_columns_of(person.account), person.signed_in_at, person.changed_at
        self.tx.execute(_ADD, [person.actor, *columns, True])
        query = f"""
            update person set {_TAKE_ACCOUNT}, signed_in_at = %s, changed_at = %s, is_published = true
            where actor = %s and changed_at < %s
        """
        self.tx.execute(query, [*columns, person.actor, person.changed_at])

    def unpublished(self) -> list[Person]:
        return [
            _person(*row) for row in self.tx.execute(f"select {_COLUMNS} from person where not is_published")
        ]

    def mark_published(self, people: Iterable[Person]) -> None:
        query = "update person set is_published = true where actor = %s and changed_at = %s"
        self.tx.execute_many(query, sorted((it.actor, it.changed_at) for it in people))

    def mark_all_unpublished(self) -> None:
        self.tx.execute("update person set is_published = false")


class SqlSessions(Repository, Sessions):
    def add(self, digest: bytes, actor: str, lifetime: timedelta) -> None:
        self.tx.execute(_END_EXPIRED, [actor])
        query = """
            insert into web_session (digest, actor, expires_at)
            values (%s, %s, now() + make_interval(secs => %s))
        """
        self.tx.execute(query, [digest, actor, lifetime.total_seconds()])

    def find_person(self, digest: bytes) -> Person | None:
        rows = self.tx.look_up(f"{_PRESENT} and actor = (select actor {_LIVE} and digest = %s)", [digest])
        return _person(*rows[0]) if rows else None

    def hold(self, digest: bytes) -> bool:
        return bool(self.scalar(f"select true {_LIVE} and digest = %s for share", [digest]))

    def count_by_actor(self) -> dict[str, int]:
        return dict(self.tx.execute(f"select actor, count(*) {_LIVE} group by actor").fetchall())

    def end(self, digest: bytes) -> None:
        self.tx.execute("delete from web_session where digest = %s", [digest])

    def end_those_of(self, actor: str) -> int:
        self.tx.execute(_END_EXPIRED, [actor])
        return self.tx.execute("delete from web_session where actor = %s", [actor]).rowcount

    def end_all(self) -> None:
        self.tx.execute("delete from web_session")


def _columns_of(account: Account) -> tuple[str, str | None, str]:
    return account.provider, account.subject, json_array(account.groups)


def _person(actor: str, provider: str, subject: str | None, groups: list[str], *times: datetime) -> Person:
    return Person(actor, Account(provider, subject, tuple(groups)), *times)
