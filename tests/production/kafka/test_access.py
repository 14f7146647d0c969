"""Logins and ACLs on a real broker. Tokens last eight seconds, and sessions three."""

import asyncio
import json
import time
from types import SimpleNamespace

import aiokafka.conn
import httpx
import pytest
from aiokafka.protocol.metadata import MetadataRequest

from streams.errors import Unavailable
from streams.kafka import propagation
from streams.kafka.aiokafka_login import replace_aiokafka_connection
from streams.kafka.log_dirs import _client
from streams.kafka.login.tokens import token_source
from streams.kafka.messages.message import Message
from streams.service.admin.doctor import servers
from tests.faults.rig import logged
from tests.production.kafka.grants import Grant, grant, revoke
from tests.production.kafka.installation import installation, readiness, wait_until_ready
from tests.production.kafka.secured_broker import SECRET, SESSION_SECONDS
from tests.production.kafka.traffic import can_queue, is_applied, send_everything, wait_until_through
from tests.support.operations import ends_of, named, publish
from tests.support.samples import dataset
from tests.support.stack import eventually

OTHER_AUDIENCE = {"audiences": dict.fromkeys(["serve", "graph", "migrate"], "api://elsewhere")}
MISTYPED = "mistyped-secret"


@pytest.fixture(scope="module")
def shared(broker, services, tmp_path_factory):
    with installation(broker, services, tmp_path_factory.mktemp("site"), create=False) as site:
        site.run("migrate", env=site.env("migrate"))
        yield site


@pytest.fixture(scope="module")
def idle(shared):
    """A producer and an admin client that have been used once, and the token that they had then."""
    with shared.backend_of("operator") as backend:
        publish(backend, named(dataset("before"), "before"))
        backend.admin.describe([backend.topics.proposals])
        yield SimpleNamespace(backend=backend, token=token_source(backend.settings).current())


@pytest.fixture
def restored_aiokafka(monkeypatch):
    monkeypatch.setattr(aiokafka.conn, "AIOKafkaConnection", aiokafka.conn.AIOKafkaConnection)


@pytest.fixture(scope="class")
def running(shared, idle):
    """Each way to log in is used by some process. Meanwhile the idle clients' token grows old."""
    processes = {it: shared.launch(it) for it in ("serve", "writer")}
    processes["followers"] = shared.launch("followers", "AWS_MSK_IAM", STREAMS_LOG_LEVEL="DEBUG")
    processes["openlineage"] = shared.launch("openlineage", "PLAIN")
    wait_until_ready(*processes.values())
    yield SimpleNamespace(**processes)
    for it in processes.values():
        it.kill()


class TestARunningPipeline:
    def test_the_documented_grants_carry_every_kind_of_record_through(self, shared, running):
        wait_until_through(shared.backend, send_everything(shared, running.serve))

        findings = shared.run("doctor", "--json").json()["results"]
        assert {it["verdict"] for it in findings if "Kafka" in it["check"] or "newest" in it["check"]} == {
            "ok"
        }

    def test_a_grant_that_is_taken_away_is_named_and_waited_for(self, shared, running):
        backend, urn = shared.backend, dataset("denied")
        revoke(
            backend, grants := [Grant("writer", "Read", "proposals"), Grant("followers", "Read", "its group")]
        )

        topic, group = backend.topics.proposals, backend.group("followers")
        shared.wait_until_named(
            running.writer, f"OAuth client writer is not authorised for the topic {topic}"
        )
        shared.wait_until_named(running.followers, f"for the group {group}; grant it Read")
        publish(backend, named(urn, "denied"))
        assert httpx.get(f"{running.writer.url}/live").is_success
        assert not is_applied(backend, urn)

        grant(backend, grants)
        wait_until_through(backend, [urn])
        wait_until_ready(running.writer, running.followers)
        assert logged(running.writer, "starting again") + logged(running.followers, "starting again") == []

    @pytest.mark.slow
    def test_an_outage_of_the_token_endpoint_is_waited_out(self, shared, running):
        urn = dataset("no_token")
        with shared.broker.provider.changed(outage="error"):
            shared.wait_until_named(running.writer, "answered 502", "STREAMS_KAFKA_OAUTH_TOKEN_URL")
            assert logged(running.writer, "was not renewed, and is still in use")
            publish(shared.backend, named(urn, "no_token"))

        eventually(lambda: can_queue(running.serve), "the API to ask the endpoint again")
        wait_until_through(shared.backend, [urn, *send_everything(shared, running.serve)])
        wait_until_ready(*vars(running).values())

    def test_processes_that_hold_tokens_stop_cleanly(self, running):
        for it in vars(running).values():
            it.terminate()
        assert [it.wait(120) for it in vars(running).values()] == [0] * 4

    def test_no_log_holds_a_secret_or_a_token(self, running):
        text = json.dumps([logged(it) for it in vars(running).values()])
        assert [it for it in (SECRET, "made-up-session", "Signature", "eyJ", "aHR0cH") if it in text] == []


def test_clients_that_nobody_polls_outlive_their_token(idle):
    eventually(lambda: time.time() > idle.token.expires_at + SESSION_SECONDS, "the token to expire")
    backend = idle.backend
    (producer,) = backend.publisher._idle
    before = ends_of(backend, backend.topics.proposals)

    publish(backend, named(dataset("after"), "after"))

    assert sum(ends_of(backend, backend.topics.proposals).values()) == sum(before.values()) + 1
    assert backend.publisher._idle == [producer]


def test_the_wait_for_each_broker_logs_in(shared, monkeypatch):
    """It passes over a broker that gives no answer, so only this error shows that it got one."""
    monkeypatch.setattr(propagation, "_WAIT_SECONDS", 0)
    with shared.backend_of("search") as backend:
        brokers, topic = backend.admin._nodes(), backend.topics.journal
        propagation.wait_for_each(backend.settings, brokers, {topic: 1})
        with pytest.raises(Unavailable, match="broker 1 has not learnt"):
            propagation.wait_for_each(backend.settings, brokers, {topic: 2})


def test_aiokafka_leaves_a_connection_before_its_session_ends(shared, restored_aiokafka):
    async def ask_twice(settings):
        replace_aiokafka_connection(settings, pytest.fail)
        await (client := _client(settings)).bootstrap()
        await client.send(1, MetadataRequest([]))
        await asyncio.sleep(SESSION_SECONDS + 0.1)
        reply = await client.send(1, MetadataRequest([]))
        await client.close()
        return reply

    assert asyncio.run(ask_twice(shared.settings("search"))).controller_id == 1


def test_a_connection_that_outlives_its_loop_and_its_session_is_finalised_quietly(shared, restored_aiokafka):
    async def connect(settings):
        replace_aiokafka_connection(settings, pytest.fail)
        await (client := _client(settings)).bootstrap()
        return await client._get_conn(1)

    connection = asyncio.run(connect(shared.settings("search")))
    time.sleep(SESSION_SECONDS)

    connection.__del__()

    assert not connection.connected()


@pytest.mark.parametrize(
    ("change", "cause", "setting"),
    [
        ({"CLIENT_SECRET": MISTYPED}, "endpoint refuses the client", "CLIENT_ID"),
        ({"CA_FILE": ""}, "endpoint is not trusted", "CA_FILE"),
        ({"EXTENSIONS": "logicalCluster=lkc-9"}, "no such cluster", "SCOPE"),
    ],
)
def test_doctor_tells_the_faults_of_oauth_apart(shared, change, cause, setting):
    changes = {f"STREAMS_KAFKA_OAUTH_{name}": it for name, it in change.items()}
    with shared.backend_of("operator", **changes) as backend:
        finding = servers.check_kafka(backend)
    assert cause in finding.detail and MISTYPED not in finding.detail
    assert finding.settings[0] == f"STREAMS_KAFKA_OAUTH_{setting}"


def test_aiokafka_reports_a_token_that_the_broker_refuses(shared, restored_aiokafka):
    """A worker's other clients may still be logged in, and then only this shows the refusal."""
    refusals = []

    async def connect(settings):
        replace_aiokafka_connection(settings, refusals.append)
        await _client(settings).bootstrap()

    with shared.broker.provider.changed(**OTHER_AUDIENCE), pytest.raises(aiokafka.errors.KafkaError):
        asyncio.run(connect(shared.settings("graph")))
    assert ["refuses the token" in str(it) and "invalid_token" in str(it) for it in refusals] == [True]


def slow(*values, **options):
    return pytest.param(*values, marks=pytest.mark.slow, **options)


@pytest.mark.parametrize(
    ("mechanism", "change", "words"),
    [
        pytest.param("OAUTHBEARER", {}, ("refuses the token", "STREAMS_KAFKA_OAUTH_SCOPE"), id="audience"),
        slow(
            "OAUTHBEARER",
            {"STREAMS_KAFKA_OAUTH_CLIENT_SECRET": MISTYPED},
            ("refuses the client", "STREAMS_KAFKA_OAUTH_CLIENT_SECRET"),
            id="client secret",
        ),
        slow("PLAIN", {"STREAMS_KAFKA_PASSWORD": MISTYPED}, ("wrong user", "_KAFKA_PASSWORD"), id="PLAIN"),
        slow("SCRAM-SHA-512", {}, ("wrong user", "STREAMS_KAFKA_PASSWORD"), id="SCRAM"),
        slow("SCRAM-SHA-256", {}, ("does not offer", "STREAMS_KAFKA_SASL_MECHANISM"), id="mechanism"),
        slow("PLAIN", {"STREAMS_KAFKA_CA_FILE": ""}, ("TLS failed", "STREAMS_KAFKA_CA_FILE"), id="authority"),
        slow(
            "AWS_MSK_IAM",
            {"AWS_SECRET_ACCESS_KEY": MISTYPED},
            ("refuses the AWS credentials", "STREAMS_KAFKA_AWS_REGION"),
            id="AWS key",
        ),
        slow("AWS_MSK_IAM", {"STREAMS_KAFKA_AWS_REGION": "us-east-1"}, ("its region",), id="AWS region"),
        slow("AWS_MSK_IAM", {"AWS_SECRET_ACCESS_KEY": ""}, ("no AWS credentials",), id="half an AWS key"),
    ],
)
def test_a_refused_login_is_named_by_every_kind_of_process(shared, mechanism, change, words):
    env = shared.env("migrate", mechanism, **change)
    with shared.broker.provider.changed(**OTHER_AUDIENCE):
        processes = [shared.launch(it, mechanism, **change) for it in ("graph", "serve")]
        said = [shared.run(it, env=env, check=False) for it in ("status", "doctor")]
        for process in processes:
            shared.wait_until_named(process, *words)
        assert "127.0.0.1" not in readiness(processes[1])
        for process in processes:
            process.kill()

    for done in said:
        text = " ".join((done.stdout + done.stderr).split())
        assert done.returncode == 1 and all(it in text for it in words), text
        assert MISTYPED not in text


@pytest.mark.slow
def test_processes_start_once_the_provider_gives_the_right_audience(site):
    with site.broker.provider.changed(**OTHER_AUDIENCE):
        processes = [site.launch(it) for it in ("graph", "serve")]
        for process in processes:
            site.wait_until_named(process, "refuses the token")

    wait_until_ready(*processes)
    assert httpx.get(f"{processes[1].url}/config").is_success
    assert "worker on" not in site.run("status", check=False).stdout


def test_a_producer_may_not_write_the_change_log(shared):
    with (
        shared.backend_of("producer", "PLAIN") as backend,
        pytest.raises(Unavailable, match="grant it Write"),
    ):
        backend.publisher.publish([Message(backend.topics.changes, b"key", b"value")])
