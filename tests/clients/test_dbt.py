"""A real dbt project, built by dbt on DuckDB and read by DataHub's dbt connector."""

import pytest

from tests.clients.dbt_project import Shop
from tests.support.graphql import only, urns
from tests.support.samples import dataset

pytestmark = pytest.mark.clients

# The connector puts the tests on the model.
TABLE, MODEL = (dataset("warehouse.main.orders", platform) for platform in ("duckdb", "dbt"))


@pytest.fixture
def build(secured, env, tmp_path):
    shop = Shop(tmp_path, env)
    sink = {"type": "datahub-rest", "config": {"server": secured.url, "token": env["DATAHUB_GMS_TOKEN"]}}

    def build(orders):
        shop.build(orders, sink=sink)
        secured.wait()

    return build


def test_a_failing_test_shows_on_its_table_until_it_passes(build, ask, secured):
    selection = """... on Dataset { health { type status }
      assertions { assertions { info { customAssertion { field { path } } }
                                runEvents(limit: 1) { runEvents { result { type } } } } } }"""

    def seen():
        table = ask.entity(TABLE, selection)
        latest = {
            each["info"]["customAssertion"]["field"]["path"]: each["runEvents"]["runEvents"][0]["result"][
                "type"
            ]
            for each in table["assertions"]["assertions"]
        }
        failing = only("hasFailingAssertions", "true")
        found = ask.with_input("scrollAcrossEntities", "searchResults { entity { urn } }", orFilters=failing)
        return (
            {it["type"]: it["status"] for it in table["health"]}["ASSERTIONS"],
            latest,
            MODEL in urns(found),
        )

    build("1,ada,10\n2,,25\n")
    assert seen() == ("FAIL", {"id": "SUCCESS", "buyer": "FAILURE"}, True)
    build("1,ada,10\n2,bo,25\n")
    assert seen() == ("PASS", {"id": "SUCCESS", "buyer": "SUCCESS"}, False)
    assert secured.cli("failed", "list", "--json").json()["results"] == []
