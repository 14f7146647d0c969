"""A copy of the dbt project in `shop`, built by dbt on DuckDB and read by DataHub's dbt connector."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.clients.programs import installed

INGEST = Path(__file__).parents[1] / "support" / "datahub.py"
SOURCE = {
    "manifest_path": "target/manifest.json",
    "catalog_path": "target/catalog.json",
    "run_results_paths": ["results.json"],
    "target_platform": "duckdb",
}


class Shop:
    def __init__(self, folder, env):
        self._programs = installed("dbt", "dbt-duckdb", "acryl-datahub[dbt,datahub-rest]")
        self._project, self._env = shutil.copytree(Path(__file__).parent / "shop", folder / "shop"), env
        (self._project / "seeds").mkdir(exist_ok=True)

    def edit(self, name, old, new):
        file = self._project / "models" / name
        file.write_text(file.read_text().replace(old, new))

    def build(self, orders, **recipe):
        """Builds the project from these orders, runs its tests, and runs the recipe, which gives the sink."""
        project = self._project
        (project / "seeds" / "raw_orders.csv").write_text(f"id,buyer,amount\n{orders}")
        (project / "recipe.yml").write_text(
            json.dumps({"source": {"type": "dbt", "config": SOURCE}, **recipe})
        )
        self._run("dbt", "build", "--no-fail-fast", check=False)
        shutil.copy(project / "target" / "run_results.json", project / "results.json")
        self._run("dbt", "docs", "generate")
        self._run("python", "-P", INGEST, "ingest", "-c", "recipe.yml")

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, cwd=self._project, env=self._env, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
