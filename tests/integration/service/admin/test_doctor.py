"""Checking outside services."""

from urllib.parse import urlsplit

import pytest
from psycopg.conninfo import make_conninfo

from streams.kafka.avro.primitives import frame
from streams.kafka.messages.message import Message
from streams.local.installer.install import install
from streams.local.processes.ports import free_port
from streams.local.servers.kafka import Kafka
from streams.local.servers.postgres import Postgres
from streams.model.pipeline import disk
from streams.search.index import indexes
from streams.service.admin.doctor import Verdict, disks, examine, servers, topics
from tests.faults.disks import mounted
from tests.support.databases import outside_client, table_names, url_of
from tests.support.operations import between_records, command, named, publish, restarted
from tests.support.proxy import Proxy
from tests.support.samples import dataset
from tests.support.services import server_folder
from tests.support.stack import namespace
from tests.support.tls import self_signed

KAFKA_PASSWORD = "the-right-one"
LOGIN = ("STREAMS_KAFKA_USERNAME", "STREAMS_KAFKA_PASSWORD")


def faults(findings):
    return {it.check: it.settings for it in findings if it.verdict is Verdict.FAILED}


@pytest.fixture(scope="module")
def sasl_broker():
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    users = f'username="streams" password="{KAFKA_PASSWORD}" user_streams="{KAFKA_PASSWORD}"'
    properties = {
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": f"{module} required {users};",
    }
    with server_folder() as folder:
        kafka = Kafka(
            install(), folder / "kafka", free_port(), protocol="SASL_PLAINTEXT", properties=properties
        )
        try:
            kafka.start()
            yield {
                "kafka_bootstrap": kafka.bootstrap,
                "kafka_security_protocol": "SASL_PLAINTEXT",
                "kafka_username": "streams",
                "kafka_password": KAFKA_PASSWORD,
            }
        finally:
            kafka.kill()


def test_the_newest_record_must_decode(backend):
    topic = backend.topics.proposals
    publish(backend, named(dataset("a"), "a"))
    healthy = command(backend, "doctor", "--json")
    assert (healthy.exit_code, healthy.json()["ok"]) == (0, True)
    assert [it["verdict"] for it in healthy.json()["results"] if it["check"] == f"newest in {topic}"] == [
        "ok"
    ]

    between_records()
    backend.publisher.publish([Message(topic, b"elsewhere", frame(7) + b"\0", [])])
    sick = command(backend, "doctor")

    assert sick.exit_code == 1
    assert "the schema id 7 is not in the registry\n        Check STREAMS_REGISTRY_URL" in sick.stdout


def test_before_a_first_start_it_names_the_missing_topics_and_makes_nothing(services):
    with namespace(services, create=False) as backend:
        found = faults(examine(backend))

        assert found.keys() == {f"topic {name}" for name in backend.topics.all()}
        assert found[f"topic {backend.topics.events}"] == ("STREAMS_TOPIC_EVENTS",)
        assert not backend.admin.find(backend.topics.all())
        assert table_names(backend) == []
        assert backend.search.request("GET", f"/{backend.settings.search_index}*") == {}


def test_topics_whose_messages_are_too_small_are_named(backend):
    with restarted(backend, max_message_bytes=8 * 1024 * 1024) as greedy:
        found = faults(topics.check_topics(greedy))
    assert found == {f"topic {name}": ("STREAMS_MAX_MESSAGE_BYTES",) for name in backend.topics.all()}


def test_every_server_that_is_down_is_reported_with_its_setting(backend, dead_port):
    address = f"127.0.0.1:{dead_port}"
    urls = {"search_url": f"http://{address}", "registry_url": f"http://user:hush@{address}"}
    with restarted(
        backend, kafka_bootstrap=address, database_url=f"postgresql://u:hush@{address}/d", **urls
    ) as it:
        findings = list(examine(it))
    assert faults(findings) == {
        "Kafka": ("STREAMS_KAFKA_BOOTSTRAP",),
        "PostgreSQL": ("STREAMS_DATABASE_URL",),
        "search": ("STREAMS_SEARCH_URL",),
        "registry": ("STREAMS_REGISTRY_URL",),
    }
    assert "hush" not in str(findings)


def test_a_wrong_database_password_is_reported_as_one(backend, database_kind):
    url = url_of(backend)
    if database_kind == "mysql":
        wrong, cause = url.replace(f":{urlsplit(url).password}@", ":mistyped@"), "Access denied"
    else:
        wrong, cause = make_conninfo(url, password="mistyped"), "password authentication failed"
    with restarted(backend, database_url=wrong) as it:
        finding = servers.check_database(it)
    assert cause in finding.detail and "mistyped" not in finding.detail


@pytest.mark.parametrize("service", ["search", "registry"])
def test_logins_and_certificates_over_http_name_their_settings(stack, service, tmp_path):
    identity, backend = self_signed(), stack.backend
    for name, text in {"pem": "".join(identity), "ca": identity.certificate, "junk": "junk"}.items():
        (tmp_path / name).write_text(text)
    target = backend.settings.search_url if service == "search" else stack.registry_url

    with Proxy(target, pem=tmp_path / "pem", login=("streams", "right")) as proxy:

        def blamed(**change):
            given = {"url": proxy.url, "username": "streams", "password": "right", "ca_file": tmp_path / "ca"}
            with restarted(backend, **{f"{service}_{key}": it for key, it in (given | change).items()}) as it:
                database = servers.check_database(it)
                found = (
                    servers.check_search(it) if service == "search" else servers.check_registry(it, database)
                )
            return [name.removeprefix(f"STREAMS_{service.upper()}_") for name in found.settings]

        assert blamed() == []
        assert blamed(password="mistyped")[:2] == ["USERNAME", "PASSWORD"]
        assert blamed(ca_file=None) == blamed(ca_file=tmp_path / "junk") == ["CA_FILE"]
        assert blamed(url=f"{proxy.url}/elsewhere") == blamed(url="no address") == ["URL"]


@pytest.mark.postgres
def test_a_database_that_cannot_be_written_to_is_reported(backend):
    url = backend.settings.database_url.get_secret_value()
    for options, reason in {
        "-c default_transaction_read_only=on": "read-only",
        "-c role=pg_read_all_data": "may not write",
        "-c search_path=nowhere": "may not create",
    }.items():
        with restarted(backend, database_url=make_conninfo(url, options=options)) as it:
            assert reason in servers.check_database(it).detail


@pytest.mark.parametrize("block", ["read_only_allow_delete", "read_only", "write"])
def test_a_read_only_index_is_reported(backend, block):
    (index,) = indexes.existing(backend.search)
    backend.search.request("PUT", f"/{index}/_settings", {f"index.blocks.{block}": True})
    try:
        found = {it.check: it.detail for it in examine(backend) if it.verdict is Verdict.FAILED}
    finally:
        backend.search.request("PUT", f"/{index}/_settings", {f"index.blocks.{block}": None})

    assert f"read-only: index.blocks.{block} is set on {index}." in found["search index"]
    assert servers.check_index_is_writable(backend).verdict is Verdict.OK


def test_kafka_the_search_engine_and_the_home_tell_their_free_space(backend, monkeypatch, tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    monkeypatch.setenv("STREAMS_HOME", str(tmp_path))
    checks = {"Kafka's disks", "search's disks", "the local stack's disk"}
    assert checks <= {it.check for it in examine(backend) if it.verdict is Verdict.OK}

    monkeypatch.setattr(disk, "_FULL_SHARE", 1)  # so that the real disks count as full
    monkeypatch.setattr(disk, "_PLENTY_BYTES", 2**62)
    assert checks <= faults(examine(backend)).keys()


def test_a_broker_that_asks_for_a_login_tells_its_free_space(backend, sasl_broker):
    with restarted(backend, **sasl_broker) as it:
        assert "MB free" in disks.check_kafka_disks(it).detail


@pytest.mark.postgres
def test_a_full_disk_under_the_database_and_the_home_is_reported(backend, monkeypatch):
    with server_folder() as folder, mounted(folder / "small") as small:
        if small.refusal:
            pytest.skip(small.refusal)
        monkeypatch.setenv("STREAMS_HOME", str(small.folder))
        postgres = Postgres(install(), small.folder / "postgres", free_port(), log=folder / "log")
        try:
            postgres.start()
            with restarted(backend, database_url=postgres.url) as it:
                assert faults([servers.check_database(it), *disks.check_home()]) == {}
                small.fill()
                assert "its disk is full" in servers.check_database(it).detail
                assert "0 MB free" in next(disks.check_home()).detail
                assert faults(disks.check_home()).keys() == {"the local stack's disk"}
        finally:
            small.enlarge()
            postgres.stop()


def test_a_database_from_a_later_release_is_reported(backend):
    with outside_client(url_of(backend)) as connection:
        connection.execute("insert into migration (name) values ('store/999_later.sql')")
        finding = servers.check_database(backend)
        connection.execute("delete from migration where name = 'store/999_later.sql'")
    assert finding.verdict is Verdict.FAILED and "newer than this program" in finding.detail


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        ({}, ()),
        ({"kafka_password": "mistyped"}, LOGIN),
        ({"kafka_password": None}, LOGIN),
        ({"kafka_sasl_mechanism": "SCRAM-SHA-512"}, ("STREAMS_KAFKA_SASL_MECHANISM",)),
        (
            {"kafka_security_protocol": "PLAINTEXT"},
            ("STREAMS_KAFKA_SECURITY_PROTOCOL", "STREAMS_KAFKA_BOOTSTRAP"),
        ),
        (
            {"kafka_security_protocol": "SASL_SSL"},
            ("STREAMS_KAFKA_SECURITY_PROTOCOL", "STREAMS_KAFKA_BOOTSTRAP"),
        ),
    ],
    ids=["right", "wrong password", "no password", "mechanism", "no login", "TLS"],
)
def test_a_kafka_login_fault_is_reported_as_what_it_is(backend, sasl_broker, change, settings):
    with restarted(backend, **sasl_broker | change) as it:
        finding = servers.check_kafka(it)
    assert finding.settings == settings, finding.detail
    assert ("wrong user name or password" in finding.detail) == (settings == LOGIN)
    assert "mistyped" not in finding.detail


def test_a_login_offered_to_a_broker_that_asks_for_none_names_the_protocol(backend):
    login = {"kafka_security_protocol": "SASL_PLAINTEXT", "kafka_username": "a", "kafka_password": "b"}
    with restarted(backend, **login) as it:
        assert servers.check_kafka(it).settings == ("STREAMS_KAFKA_SECURITY_PROTOCOL",)


def test_a_kafka_certificate_file_that_cannot_be_read_is_named(backend, tmp_path):
    (tmp_path / "junk").write_text("junk")
    with restarted(backend, kafka_security_protocol="SSL", kafka_ca_file=tmp_path / "junk") as it:
        assert servers.check_kafka(it).settings[0] == "STREAMS_KAFKA_CA_FILE"
