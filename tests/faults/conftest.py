"""Servers that these tests may kill. Tests that harm no server use the shared ones."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from streams.local.processes.ports import free_port
from streams.local.servers import account
from tests.faults.servers import Servers, unstarted_servers
from tests.support.services import server_folder
from tests.support.tls import self_signed

_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True, kw_only=True)
class SecuredServers(Servers):
    """The database also takes TLS, and Kafka has another listener for SASL over TLS."""

    sasl_bootstrap: str
    kafka_login: tuple[str, str]
    pem: Path
    ca_file: Path


@pytest.fixture(scope="package")
def servers(tmp_path_factory, database_kind):
    identity, bootstrap, login = self_signed(), f"127.0.0.1:{free_port()}", ("pipeline", "kafka-secret")
    users = ["--add-scram={}=[name={},password={}]".format(mechanism, *login) for mechanism in _SCRAM]
    logs = tmp_path_factory.mktemp("servers")
    with server_folder() as folder, unstarted_servers(logs, database_kind, format_arguments=users) as servers:
        pem, ca_file = folder / "server.pem", folder / "ca.pem"
        account.write_file(pem, identity.key + identity.certificate)
        ca_file.write_text(identity.certificate)
        servers.database.settings |= {
            "postgres": {"ssl": "on", "ssl_cert_file": str(pem), "ssl_key_file": str(pem)},
            "mysql": {"tls_version": "TLSv1.2,TLSv1.3", "ssl_cert": str(pem), "ssl_key": str(pem)},
        }[database_kind]
        _add_sasl_listener(servers.kafka, identity, bootstrap, *login)
        servers.start()
        yield SecuredServers(
            **vars(servers), sasl_bootstrap=bootstrap, kafka_login=login, pem=pem, ca_file=ca_file
        )


def _add_sasl_listener(kafka, identity, bootstrap, user, password):
    for name in ("listeners", "advertised.listeners"):
        kafka.properties[name] += f",SASL_SSL://{bootstrap}"
    kafka.properties["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL"
    modules = dict.fromkeys(_SCRAM, "scram.ScramLoginModule required;")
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
