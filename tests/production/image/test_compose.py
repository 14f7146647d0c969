"""The Compose files, as the real Compose reads them. That needs no engine."""

import json
import subprocess

from streams.service.pipeline.roles import DEFAULT_WORKERS, WORKERS
from tests.production.chart.cluster import conda_programs
from tests.support.services import REPOSITORY, mysql_prefix

WITH_MYSQL = "docker-compose.yml:docker-compose.mysql.yml"


def project(*options, **env):
    compose = conda_programs("Compose", ("docker-compose=5",)) / "docker-compose"
    command = [compose, *options, "config", "--format=json"]
    done = subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def composed(*options, **env):
    return project(*options, **env)["services"]


def test_compose_takes_the_file_and_starts_only_the_default_workers():
    services = composed()
    started = {name for name, it in services.items() if name in WORKERS and it.get("scale", 1)}
    assert started == set(DEFAULT_WORKERS)
    assert services["search"]["scale"] == 0
    assert ("neo4j-server" in services, services["api"]["environment"]["STREAMS_NEO4J_URL"]) == (False, "")


def test_the_neo4j_profile_gives_every_process_the_servers_address_and_password():
    services = composed("--profile=neo4j", NEO4J_PASSWORD="chosen-one")
    assert services["neo4j-server"]["environment"]["NEO4J_AUTH"] == "neo4j/chosen-one"
    for name in ("api", "neo4j"):
        settings = [services[name]["environment"][f"STREAMS_NEO4J_{it}"] for it in ("URL", "PASSWORD")]
        assert settings == ["bolt://neo4j-server:7687", "chosen-one"]


def test_the_mysql_file_moves_every_process_to_mysql_and_changes_nothing_else():
    usual = composed("--profile=*")
    services = composed("--profile=*", COMPOSE_FILE=WITH_MYSQL, MYSQL_PASSWORD="chosen")
    assert (usual.keys() - services.keys(), services.keys() - usual.keys()) == ({"postgres"}, {"mysql"})
    assert services["mysql"]["environment"]["MYSQL_PASSWORD"] == "chosen"
    assert services["migrate"]["depends_on"]["mysql"]["condition"] == "service_healthy"
    url = {"STREAMS_DATABASE_URL": "mysql://streams:chosen@mysql:3306/streams"}
    for name in ("migrate", "api", *WORKERS):
        assert usual[name]["environment"]["STREAMS_DATABASE_URL"].startswith("postgresql://")
        assert services[name]["environment"] == usual[name]["environment"] | url


def test_the_two_databases_share_no_volume():
    def volumes(**env):
        return {it["name"] for it in project(**env)["volumes"].values()}

    assert volumes().isdisjoint(volumes(COMPOSE_FILE=WITH_MYSQL))


def test_mysql_takes_the_services_options():
    program, *options = composed(COMPOSE_FILE=WITH_MYSQL)["mysql"]["command"]
    command = [mysql_prefix() / "bin" / program, "--no-defaults", "--validate-config", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
