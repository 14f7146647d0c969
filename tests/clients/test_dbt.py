"""A real dbt project, built by dbt on DuckDB and read by DataHub's dbt connector."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.clients.programs import installed
from tests.support.graphql import only, urns
from tests.support.samples import dataset

pytestmark = pytest.mark.clients

# The connector puts the tests on the model.
TABLE, MODEL = (dataset("warehouse.main.orders", platform) for platform in ("duckdb", "dbt"))
INGEST = Path(__file__).parents[1] / "support" / "datahub.py"
SOURCE = {
    "manifest_path": "target/manifest.json",
    "catalog_path": "target/catalog.json",
    "run_results_paths": ["results.json"],
    "target_platform": "duckdb",
}


@pytest.fixture
def build(secured, env, tmp_path):
    """Builds the project from these orders, runs its tests, and ingests it all."""
    programs = installed("dbt", "dbt-duckdb", "acryl-datahub[dbt,datahub-rest]")
    project = shutil.copytree(Path(__file__).parent / "shop", tmp_path / "shop")
    (project / "seeds").mkdir(exist_ok=True)
    sink = {"type": "datahub-rest", "config": {"server": secured.url, "token": env["DATAHUB_GMS_TOKEN"]}}
    (project / "recipe.yml").write_text(
        json.dumps({"source": {"type": "dbt", "config": SOURCE}, "sink": sink})
    )

    def run(program, *arguments, check=True):
        done = subprocess.run(
            [programs / program, *arguments], cwd=project, env=env, capture_output=True, text=True
        )
        assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    def build(orders):
        (project / "seeds" / "raw_orders.csv").write_text(f"id,buyer,amount\n{orders}")
        run("dbt", "build", "--no-fail-fast", check=False)
        shutil.copy(project / "target" / "run_results.json", project / "results.json")
        run("dbt", "docs", "generate")
        run("python", "-P", INGEST, "ingest", "-c", "recipe.yml")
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
