import json
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from streams.cli.main import build_app
from streams.search.index.bulk import document_id
from tests.support.samples import dataset
from tests.support.search import put
from tests.support.stack import drain

pytestmark = pytest.mark.search_engine

ORDERS, OTHER = dataset("orders", "postgres"), dataset("orders_old")


@pytest.fixture(scope="module", autouse=True)
def catalogue(backend):
    aspects = {
        "ownership": {"owners": [{"owner": "urn:li:corpGroup:sales", "type": "DATAOWNER"}]},
        "globalTags": {"tags": [{"tag": "urn:li:tag:PII"}]},
        "domains": {"domains": ["urn:li:domain:d2"]},
    }
    domains = {
        "urn:li:domain:d1": {"domainProperties": {"name": "Commerce"}},
        "urn:li:domain:d2": {"domainProperties": {"name": "Shop", "parentDomain": "urn:li:domain:d1"}},
    }
    put(backend, domains | {ORDERS: aspects, OTHER: {"status": {"removed": False}}})
    drain(backend, "search", "graph")


@pytest.fixture
def run(backend, monkeypatch):
    monkeypatch.setattr("streams.bootstrap.open_backend", lambda: nullcontext(backend))
    return lambda line: CliRunner().invoke(build_app(), line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    "options",
    ["--platform postgres --env prod --type dataset", "--owner sales", "--tag pii", "--domain commerce"],
)
def test_search_filters_by_id_or_name(run, options):
    printed = json.loads(run(f"search orders --json {options}").stdout)
    assert (printed["total"], [it["urn"] for it in printed["results"]]) == (1, [ORDERS])


def test_search_says_when_there_are_more_results(run):
    printed = run("search orders --limit 1")
    assert ORDERS in printed.stdout
    assert "1 of 2 results" in printed.stderr


def test_verify_exits_with_1_until_the_drift_is_mended(run, backend):
    for mend in ("verify --repair", "reindex --json"):
        backend.search.request("DELETE", f"/{backend.search.alias}/_doc/{document_id(ORDERS)}")
        printed = run("verify --json")
        assert (printed.exit_code, json.loads(printed.stdout)["counts"]) == (1, {"search missing": 1})
        assert run(mend).exit_code == run("verify").exit_code == 0
