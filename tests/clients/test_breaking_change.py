"""A column of a real dbt project is renamed: `plan` warns of it, and `diagnose` later finds it."""

import json
import os
import subprocess
import sys

import pytest

from streams.model.urns.urn import column_urn
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.pipeline.roles import DEFAULT_WORKERS
from tests.clients.dbt_project import Shop
from tests.clients.programs import environment
from tests.support.aspects import column, owners
from tests.support.lineage import store
from tests.support.samples import STAMP, dataset

pytestmark = pytest.mark.clients

TABLE, MODEL = (dataset("warehouse.main.orders", platform) for platform in ("duckdb", "dbt"))
CHART, DASHBOARD = "urn:li:chart:(looker,buyers)", "urn:li:dashboard:(looker,sales)"
INFO = {"description": "", "lastModified": {"created": STAMP, "lastModified": STAMP}}
BUYER = {"schemaFieldUrn": column_urn(TABLE, "buyer"), "schemaField": column("buyer")}
REPORTS = (
    (CHART, "chartInfo", INFO | {"title": "Orders by buyer", "inputs": [{"string": TABLE}]}),
    (CHART, "inputFields", {"fields": [BUYER]}),
    (DASHBOARD, "dashboardInfo", INFO | {"title": "Sales", "charts": [CHART]}),
    (DASHBOARD, "ownership", owners("finance")),
)


def test_a_renamed_column_is_foreseen_and_then_found_as_the_cause(new_stack, tmp_path):
    stack = new_stack((*DEFAULT_WORKERS, "api"), api_tokens=True)
    in_ci = environment(stack, create_token(stack.backend, "ci", "ci", parse_grants(["read"]))[1])
    in_ci |= {"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    shop, output = Shop(tmp_path, in_ci), tmp_path / "dbt.json"

    def build(orders):
        api = {"server": stack.url, "token": in_ci["DATAHUB_GMS_TOKEN"]}
        shop.build(orders, sink={"type": "file", "config": {"filename": str(output)}}, datahub_api=api)

    def plan(*options):
        command = [sys.executable, "-m", "streams", "plan", output, "--fail-on", "breaking", *options]
        return subprocess.run(command, env=in_ci, cwd=tmp_path, capture_output=True, text=True)

    build("1,ada,10\n2,bo,25\n")
    assert plan().returncode == 0
    store(stack.backend, *REPORTS)
    stack.cli("ingest", output, "--wait")

    # The model that reads the column follows the rename. The dashboard does not.
    shop.edit("orders.sql", "buyer", "buyer as customer")
    shop.edit("revenue.sql", "buyer", "customer")
    shop.edit("revenue.sql", "select customer", "select customer as buyer")
    shop.edit("models.yml", "buyer", "customer")
    build("1,ada,10\n2,bo,25\n")
    comment = plan("--format", "markdown")
    assert comment.returncode == 2, comment.stderr
    assert "dashboard `Sales`, owned by `finance`" in comment.stdout
    [found] = json.loads(plan("--json").stdout)["findings"]
    assert (found["kind"], found["asset"]["urn"], found["columns"]) == ("column-dropped", MODEL, ["buyer"])
    assert [(it["asset"]["urn"], it["certainty"]) for it in found["affected"]] == [
        (CHART, "certain"),
        (DASHBOARD, "possible"),
    ]

    stack.cli("ingest", output, "--wait")
    assert "Nothing would change." in plan().stdout
    build("1,ada,10\n2,,25\n")
    stack.cli("ingest", output, "--wait")
    first = stack.cli("diagnose", DASHBOARD, "--json").json()["findings"][0]
    assert (first["kind"], first["entity"], first["column"]) == ("COLUMN_RENAMED", MODEL, "buyer")
    assert [(it["kind"], it["column"]) for it in first["consequences"]] == [("FAILING_ASSERTION", "customer")]
