"""Arrays that are sent to PostgreSQL as text."""

import pytest

from streams.storage.postgres.transaction import array_of

pytestmark = pytest.mark.postgres


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("text", ["NULL", "null", "", " a ", "{b,c}", "é␟😀", "\x7f", None]),
        ("text", ['say "a"', "back\\slash", "tab\t", "plain"]),
        ("text", []),
        ("bigint", [0, -(2**63), 2**63 - 1, None]),
        ("boolean", [True, False]),
    ],
)
def test_an_array_arrives_as_it_was(backend, kind, values):
    with backend.storage.database.transaction() as tx:
        assert tx.execute(f"select %s::{kind}[]", [array_of(values)]).fetchone() == (values,)
