"""The pipeline with TLS and a password on every connection, an outside registry, and names of its own."""

import json
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest

from streams.model.pipeline.records import Origin, propose
from streams.service.write.proposals import write
from tests.faults.checker import check
from tests.faults.load import proposal_schema
from tests.faults.rig import logged, metric, open_load, site_of, wait_until_consuming
from tests.support.databases import is_mysql
from tests.support.kafka import read_changes
from tests.support.proxy import Proxy
from tests.support.samples import dataset
from tests.support.stack import Stack, drain, eventually, namespace

SEARCH_LOGIN, REGISTRY_LOGIN = ("indexer", "search-secret"), ("reader", "registry-secret")
WRONG_PASSWORD = "mistyped-secret"
MECHANISMS = {"writer": "SCRAM-SHA-512", "graph": "SCRAM-SHA-256", "search": "PLAIN"}
NAMES = {
    "topic_proposals": "catalogue.in",
    "topic_changes": "catalogue.changes",
    "topic_failed_proposals": "catalogue.refused",
    "group_prefix": "catalogue-",
    "search_index": "catalogue",
    "group_timeout_seconds": 4,
}


@pytest.fixture(scope="module")
def running(servers, tmp_path_factory):
    """The test's own backend uses the plain ports. The outside registry is the API of another database."""
    with ExitStack() as held:
        outside, backend = (held.enter_context(namespace(servers.settings, **it)) for it in ({}, NAMES))
        api, stack = (
            held.enter_context(Stack(it, tmp_path_factory.mktemp("stack"))) for it in (outside, backend)
        )
        api.launch("api")
        registry = held.enter_context(Proxy(api.url, pem=servers.pem, login=REGISTRY_LOGIN))
        engine = held.enter_context(Proxy(servers.search.url, pem=servers.pem, login=SEARCH_LOGIN))
        stack.env |= secured_settings(servers, stack.env["STREAMS_DATABASE_URL"], registry, engine)
        workers = {
            role: stack.launch(role, STREAMS_KAFKA_SASL_MECHANISM=it) for role, it in MECHANISMS.items()
        }
        wait_until_consuming(backend, *workers.values())
        yield SimpleNamespace(stack=stack, backend=backend, outside=outside, engine=engine, **workers)


def secured_settings(servers, database_url, registry, engine):
    verified = (
        "?ssl-mode=VERIFY_IDENTITY&ssl-ca=" if is_mysql(database_url) else " sslmode=verify-full sslrootcert="
    )
    settings = {
        "kafka_bootstrap": servers.sasl_bootstrap,
        "kafka_security_protocol": "SASL_SSL",
        "database_url": f"{database_url}{verified}{servers.ca_file}",
        "registry_url": f"{registry.url}/schema-registry/api/",
        "search_url": engine.url,
        "log_level": "DEBUG",
    }
    logins = {"kafka": servers.kafka_login, "search": SEARCH_LOGIN, "registry": REGISTRY_LOGIN}
    for name, (user, password) in logins.items():
        settings |= {
            f"{name}_username": user,
            f"{name}_password": password,
            f"{name}_ca_file": servers.ca_file,
        }
    return {f"STREAMS_{name.upper()}": str(value) for name, value in settings.items()}


def test_a_load_passes_through_whole(running):
    backend = running.backend
    with open_load(backend) as load:
        load.schema_id = running.outside.registry.register(
            "catalogue.in-value", json.dumps(proposal_schema(1))
        )
        assert backend.registry.schema(load.schema_id) is None
        load.send(300)
        running.stack.wait()
        drain(backend, "events")
        assert check(site_of(backend), load) == []

    assert running.outside.registry.versions("catalogue.changes-value")
    eventually(
        lambda: ("catalogue.in", 0) in backend.admin.group_offsets("catalogue-writer"), "the group's offsets"
    )


def test_a_change_committed_while_kafka_and_the_index_are_down_reaches_both(running, servers):
    backend, urn = running.backend, dataset("stranded")

    def is_indexed():
        query = {"query": {"term": {"urn": urn}}}
        return httpx.post(f"{site_of(backend).index_url}/_count", json=query, timeout=60).json()["count"]

    servers.kafka.kill()
    running.engine.down = True
    try:
        write(backend, [propose(urn, "datasetProperties", {"name": "stranded"})], Origin())
        eventually(lambda: metric(backend, running.writer, "streams_outbox_age_seconds"), "the outbox to age")
    finally:
        servers.kafka.start()
    eventually(lambda: running.engine.dropped, "the search worker to try")
    assert "datasetProperties" in [it.aspect for it in read_changes(backend, urn)]
    assert not is_indexed()

    running.engine.down = False
    eventually(is_indexed, "the document")


def test_a_wrong_password_is_named_and_no_secret_is_ever_shown(running, servers):
    stack = running.stack
    mistaken = stack.launch("events", STREAMS_KAFKA_PASSWORD=WRONG_PASSWORD)
    shown = [stack.cli("status", *flags, check=False).stdout for flags in ([], ["--json"])]
    assert all("writer" in it for it in shown)
    eventually(
        lambda: logged(mistaken, "check STREAMS_KAFKA_USERNAME and STREAMS_KAFKA_PASSWORD"), "the cause"
    )
    shown += [json.dumps(logged(it)) for it in stack.processes]

    database_password = urlsplit(servers.database.url).password
    secrets = [servers.kafka_login[1], SEARCH_LOGIN[1], REGISTRY_LOGIN[1], WRONG_PASSWORD, database_password]
    assert servers.sasl_bootstrap in shown[0]
    assert [secret for secret in secrets if secret in "".join(shown)] == []
