import pytest

from streams.api.http.hosts import check_host_and_origin
from streams.config.api import ApiSettings
from streams.errors import Forbidden

OPEN = ApiSettings(api_host="0.0.0.0", api_allow_open=True)


def is_let_in(settings, host, origin=None):
    try:
        check_host_and_origin(settings, host, origin)
    except Forbidden:
        return False
    return True


@pytest.mark.parametrize(
    ("host", "on_loopback", "when_open"),
    [
        ("localhost:8080", True, True),
        ("127.0.0.1:9002", True, True),
        ("[::1]:8080", True, True),
        ("api:8080", False, True),
        ("192.0.2.7:8080", False, True),
        ("other.example:8080", False, False),
        ("localhost.other.example", False, False),
        ("[::1", False, False),
        ("", False, False),
    ],
)
def test_a_foreign_host_is_refused(host, on_loopback, when_open):
    assert (is_let_in(ApiSettings(), host), is_let_in(OPEN, host)) == (on_loopback, when_open)


def test_a_listed_host_is_let_in():
    settings = ApiSettings(api_allowed_hosts="Catalogue.example, gms.example")
    assert is_let_in(settings, "catalogue.example:8080", "https://catalogue.example:8080")


@pytest.mark.parametrize("origin", ["https://other.example", "http://localhost:3000", "null"])
def test_only_the_apis_own_pages_may_call_it(origin):
    assert is_let_in(OPEN, "localhost:8080", "http://localhost:8080")
    assert not is_let_in(OPEN, "localhost:8080", origin)
