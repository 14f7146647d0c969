"""Servers that a test may kill, fill or cut off: a database, OpenSearch, and one Kafka broker or three."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from streams.local.installer.install import install
from streams.local.processes.ports import LOOPBACK, free_port
from streams.local.servers.kafka import Kafka
from streams.local.servers.search import OpenSearch
from streams.local.servers.services import Services
from tests.faults.disks import Disk, mounted
from tests.support.services import database_server, server_folder

DATABASE = "the database"
BROKER_TIMEOUT_SECONDS = 4
_CLUSTER_ID = "ZmF1bHQtc3VpdGUtbm9kZQ"

_DATABASE_SETTINGS = {
    "postgres": {"max_wal_size": "512MB"},
    "mysql": {
        # These two are MySQL's defaults. The binary log takes part in each commit.
        "max_allowed_packet": "64M",
        "log_bin": "binlog",
        "max_binlog_size": "64M",
        "binlog_expire_logs_seconds": "30",
        "innodb_redo_log_capacity": "256M",
        "innodb_print_all_deadlocks": "ON",
    },
}
_REPLICATED = {
    "default.replication.factor": "3",
    "min.insync.replicas": "2",
    "offsets.topic.replication.factor": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "broker.session.timeout.ms": str(1000 * BROKER_TIMEOUT_SECONDS),
    # A broker that was killed reads its last segments again before it serves.
    "log.segment.bytes": str(32 * 1024 * 1024),
}


@dataclass(frozen=True, kw_only=True)
class Servers(Services):
    """`kafka` is the first of the brokers."""

    brokers: list[Kafka]
    # A broker's second listener tells clients to come through a relay. This gives its port for the relay's.
    relayed_ports: dict[int, int]
    disks: dict[str, Disk]

    @property
    def servers(self):
        return [self.search, self.database, *self.brokers]

    def named(self, service):
        return {"Kafka": self.brokers, DATABASE: [self.database], "OpenSearch": [self.search]}[service]

    @property
    def settings(self):
        return super().settings | {"kafka_bootstrap": ",".join(it.bootstrap for it in self.brokers)}


@contextmanager
def unstarted_servers(logs, database="postgres", *, brokers=1, format_arguments=()):
    programs = install()
    with ExitStack() as held:
        folder = held.enter_context(server_folder())
        disks = {it: held.enter_context(mounted(folder / it)) for it in ("Kafka", DATABASE, "OpenSearch")}

        def make(kind, disk, name, **options):
            return kind(programs, disks[disk].folder / name, free_port(), log=logs / f"{name}.log", **options)

        arguments = [f"--cluster-id={_CLUSTER_ID}", *format_arguments]
        nodes = [make(Kafka, "Kafka", f"kafka{it + 1}", format_arguments=arguments) for it in range(brokers)]
        options = {"log": logs / f"{database}.log", "settings": _DATABASE_SETTINGS[database]}
        store = database_server(database, disks[DATABASE].folder / database, **options)
        search = make(OpenSearch, "OpenSearch", "search")
        servers = Servers(nodes[0], store, search, brokers=nodes, relayed_ports=_join(nodes), disks=disks)
        for server in servers.servers:
            held.callback(server.kill)
        yield servers


def _join(nodes):
    """Makes the nodes one cluster, with ids from 1, and returns their relayed ports."""
    controllers, relayed = [f"{LOOPBACK}:{free_port()}" for _ in nodes], {}
    for number, (node, controller) in enumerate(zip(nodes, controllers, strict=True), 1):
        relay, listener, direct = free_port(), free_port(), f"PLAINTEXT://{node.bootstrap}"
        relayed[relay] = listener
        node.properties |= (_REPLICATED if len(nodes) > 1 else {}) | {
            "node.id": str(number),
            "controller.quorum.voters": ",".join(f"{n}@{it}" for n, it in enumerate(controllers, 1)),
            "listeners": f"{direct},RELAYED://{LOOPBACK}:{listener},CONTROLLER://{controller}",
            "advertised.listeners": f"{direct},RELAYED://{LOOPBACK}:{relay}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT",
        }
        # Java's optimising compiler costs a broker that is killed every few minutes more than it saves.
        node.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
    return relayed
