"""Counts the statements that the product sends to either database."""

import psycopg

from streams.storage.mysql.connection import Connection as MysqlConnection
from streams.storage.postgres.connection import Connection as PostgresConnection


def note_statements(monkeypatch, sent):
    """Has each statement that is not deferred add an item to the list."""
    for owner, name in (
        (psycopg.Cursor, "execute"),
        (psycopg.ServerCursor, "execute"),
        (PostgresConnection, "look_up"),
        (MysqlConnection, "send"),
    ):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, call=original, **k: sent.append(call) or call(*a, **k))
