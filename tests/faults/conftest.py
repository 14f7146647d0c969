"""Servers that these tests may kill. Tests that harm no server use the shared ones."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from streams.local.installer.install import install
from streams.local.processes.ports import free_port
from streams.local.servers import account
from streams.local.servers.kafka import Kafka
from streams.local.servers.postgres import Postgres
from streams.local.servers.search import OpenSearch
from streams.local.servers.services import Services
from tests.support.services import server_folder
from tests.support.tls import self_signed


@dataclass(frozen=True)
class SecuredServices(Services):
    """PostgreSQL also takes TLS, and Kafka has a second listener for SASL over TLS."""

    sasl_bootstrap: str
    kafka_login: tuple[str, str]
    pem: Path
    ca_file: Path


@pytest.fixture(scope="package")
def servers():
    programs, identity = install(), self_signed()
    bootstrap, login = f"127.0.0.1:{free_port()}", ("pipeline", "kafka-secret")
    with server_folder() as folder:
        pem, ca_file = folder / "server.pem", folder / "ca.pem"
        account.write_file(pem, identity.key + identity.certificate)
        ca_file.write_text(identity.certificate)
        tls = {"ssl": "on", "ssl_cert_file": str(pem), "ssl_key_file": str(pem)}
        servers = SecuredServices(
            _kafka(programs, folder / "kafka", identity, bootstrap, *login),
            Postgres(programs, folder / "postgres", free_port(), settings=tls),
            OpenSearch(programs, folder / "search", free_port()),
            *(bootstrap, login, pem, ca_file),
        )
        try:
            servers.start()
            yield servers
        finally:
            for server in servers.servers:
                server.kill()


def _kafka(programs, folder, identity, bootstrap, user, password):
    scram = ("SCRAM-SHA-256", "SCRAM-SHA-512")
    users = [f"--add-scram={mechanism}=[name={user},password={password}]" for mechanism in scram]
    kafka = Kafka(programs, folder, free_port(), format_arguments=users)
    kafka.properties["listeners"] += f",SASL_SSL://{bootstrap}"
    kafka.properties["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL"
    modules = dict.fromkeys(scram, "scram.ScramLoginModule required;")
    modules["PLAIN"] = f'plain.PlainLoginModule required user_{user}="{password}";'
    kafka.properties |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": identity.key,
        "ssl.keystore.certificate.chain": identity.certificate,
        "sasl.enabled.mechanisms": ",".join(modules),
    }
    for mechanism, module in modules.items():
        name = f"listener.name.sasl_ssl.{mechanism.lower()}.sasl.jaas.config"
        kafka.properties[name] = f"org.apache.kafka.common.security.{module}"
    return kafka
