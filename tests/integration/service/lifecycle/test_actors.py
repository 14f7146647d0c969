"""Commands that change the database record who ran them."""

import getpass

import pytest

from streams.model.urns.urn import SYSTEM_ACTOR
from streams.service.read.entities import get_versions
from tests.support.aspects import tags
from tests.support.events import read_events
from tests.support.samples import unique


def last_actor(backend, urn, aspect):
    return get_versions(backend, urn)[aspect][-1].actor


@pytest.mark.parametrize(
    ("options", "actor"),
    [
        ((), "urn:li:corpuser:operator"),
        (("--actor", "steward"), "urn:li:corpuser:steward"),
        (("--actor", "urn:li:corpGroup:sales"), "urn:li:corpGroup:sales"),
    ],
)
def test_a_delete_and_a_rollback_record_the_actor(backend, put, cli, urn, monkeypatch, options, actor):
    monkeypatch.setenv("LOGNAME", "operator")
    run = unique("run")
    put(urn, globalTags=tags("a"))
    put(urn, run, globalTags=tags("b"))
    assert cli("rollback", run, *options).exit_code == 0
    assert cli("delete", urn, *options).exit_code == 0
    assert last_actor(backend, urn, "status") == actor
    *_, restored, deleted = (it.payload for it in read_events(backend, urn) if it.name == "entityChangeEvent")
    assert (restored["category"], restored["auditStamp"]["actor"]) == ("TAG", actor)
    assert (deleted["operation"], deleted["auditStamp"]["actor"]) == ("SOFT_DELETE", actor)


def test_a_user_with_no_login_name_acts_as_the_system(backend, put, cli, urn, monkeypatch):
    def no_name():
        raise KeyError("getpwuid(): uid not found")

    monkeypatch.setattr(getpass, "getuser", no_name)
    put(urn, globalTags=tags("a"))
    assert cli("delete", urn).exit_code == 0
    assert last_actor(backend, urn, "status") == SYSTEM_ACTOR
