from datetime import datetime, timedelta, timezone

import pytest

from streams.config import Settings
from streams.errors import Fatal
from streams.storage.mysql.address import Address
from streams.storage.mysql.dialect import respelt
from streams.storage.mysql.server import refuse_version
from streams.storage.opening import open_storage

AN_HOUR_EAST = timezone(timedelta(hours=1))


@pytest.mark.parametrize(
    ("shared", "parameters", "sent"),
    [
        ("select %s, %b, %s::int8", ["it's \\", b"'\\", True], "select 'it''s \\', _binary'''\\', true"),
        ("select %(a)s, 5 %% 2, %(a)s", {"a": None}, "select null, 5 % 2, null"),
        (
            "select %s",
            [datetime(2020, 1, 1, tzinfo=AN_HOUR_EAST)],
            "select timestamp'2019-12-31 23:00:00.000000'",
        ),
        ("where a.b = any(%s::text[])", [["x", "y"]], "where a.b in ('x','y')"),
        ("where not a = any(%s) or b <> all(%s)", [[], []], "where not false or (not false)"),
        ("where coalesce(a = any(%s), true)", [None], "where coalesce(null, true)"),
        (
            "where a like any (%s)",
            [["x\\_%", "y"]],
            r"where ((a like 'x\_%' escape '\') or (a like 'y' escape '\'))",
        ),
        ("where a is distinct from %s", [1], "where (not a <=> 1)"),
        ("select a / 1000, a / 1e6", [], "select a div 1000, a / 1e6"),
        (
            "insert into t (k, v) values (1, 2) on conflict do nothing",
            [],
            "insert into t (k, v) values (1, 2) on duplicate key update k = t.k",
        ),
        (
            "insert into t (k, v) values (1, 2) on conflict (k) do update set v = excluded.v",
            [],
            "insert into t (k, v) values (1, 2) as excluded on duplicate key update v = excluded.v",
        ),
    ],
)
def test_a_shared_statement_is_respelt(shared, parameters, sent):
    assert respelt(shared).bind(parameters).decode() == sent


def test_a_value_is_never_respelt():
    text = "now()  offset 0 %s %b \0x:\0 = any(%s) / 10"

    assert respelt("select %s").bind([text]).decode() == f"select '{text}'"
    assert text.replace("\0", "\\u0000") in respelt("unnest(%s::text[]) as t (c)").bind([[text]]).decode()


def test_a_url_is_decoded_and_shown_without_its_login():
    address = Address.parse("mysql://me%40corp:p%2Fw@[::1]/meta?ssl_ca=/ca.pem")

    assert (address.user, address.password, address.ssl_mode) == ("me@corp", "p/w", "VERIFY_IDENTITY")
    assert (str(address), "p/w" in repr(address)) == ("mysql://[::1]:3306/meta", False)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://me:secret@host", "USER:PASSWORD@HOST:PORT/DATABASE"),
        ("mysql://me:secret/x@host/db", "percent-encode"),
        ("mysql://me:1/secret@host/db", "percent-encode"),
        ("mysql://me:x#secret@host/db", "percent-encode"),
        ("mysql+pymysql://me:secret@host/db", "write it as mysql://"),
        ("jdbc:mysql://host/db?password=secret", "write it as mysql://"),
        ("mysql://me@host/db?secret=1", "only options are ssl-mode"),
        ("mysql://me@host/db?ssl-mode=secret", "one of DISABLED"),
        ("mysql://me:secret@host/db?ssl-mode=required&ssl-ca=/ca.pem", "would not be used"),
        ("mysql://me:secret@host/db?ssl-ca=/no/such.pem", "cannot all be read"),
    ],
)
def test_a_wrong_url_is_refused_without_being_shown(url, cause):
    with pytest.raises(Fatal, match=cause) as refusal:
        open_storage(Settings(database_url=url))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("version", "cause"), [("8.0.36-log", "8.0.36-log, and 8.4"), ("11.4.2-MariaDB", "is MariaDB")]
)
def test_another_server_is_refused_by_name(version, cause):
    refuse_version("8.4.0"), refuse_version("10.1.0-cloud")
    with pytest.raises(Fatal, match=cause):
        refuse_version(version)
