"""Built-in entities that a database lacks arrive at the next start, and disturb nothing."""

import pytest

from streams.model.urns.urn import ROOT_USER
from streams.rules.builtins.entities import builtin_proposals
from streams.service.admin import setup
from streams.service.read.entities import get_entities
from tests.support.search import found, put
from tests.support.stack import drain, namespace

CUBE, TIDB, ODCS = (f"urn:li:dataPlatform:{name}" for name in ("cube", "tidb", "odcs"))
OWN_CUBE = {"name": "cube", "displayName": "Our cubes", "type": "OTHERS", "datasetNameDelimiter": "/"}
ANN = "urn:li:corpuser:ann"


@pytest.fixture(scope="module")
def backend(services):
    """Began without some of the built-in entities, was written to, and was started again."""
    with namespace(services, create=False) as backend:
        with pytest.MonkeyPatch.context() as earlier:
            fewer = [
                it for it in builtin_proposals(backend.model) if it.urn not in (CUBE, TIDB, ODCS, ROOT_USER)
            ]
            earlier.setattr(setup, "builtin_proposals", lambda model: fewer)
            setup.set_up(backend)
        put(backend, {CUBE: {"dataPlatformInfo": OWN_CUBE}, ANN: {"corpUserInfo": {"active": True}}})
        setup.set_up(backend)
        yield backend


def values(backend, urn, aspect):
    return get_entities(backend, [urn])[urn].aspects[aspect].value()


def test_the_missing_ones_are_added_and_a_users_own_stays(backend):
    assert values(backend, TIDB, "dataPlatformInfo") == {
        "name": "tidb",
        "displayName": "TiDB",
        "type": "RELATIONAL_DB",
        "datasetNameDelimiter": ".",
    }
    assert values(backend, ODCS, "dataPlatformInfo")["logical"]
    assert values(backend, ROOT_USER, "corpUserInfo")["displayName"] == "DataHub"
    assert values(backend, CUBE, "dataPlatformInfo") == OWN_CUBE


def test_a_search_for_everything_lists_none_of_them_and_one_by_name_finds_them(backend):
    drain(backend, "search")
    assert found(backend) == found(backend, types=["corpuser"]) == [ANN]
    assert found(backend, "datahub") == [ROOT_USER]
    assert found(backend, "TiDB", types=["dataPlatform"]) == [TIDB]
