"""One Apache Kafka node, both broker and controller."""

import base64
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from streams.local.installer.install import Programs
from streams.local.processes.ports import LOOPBACK, free_port
from streams.local.servers import account
from streams.local.servers.server import LOG4J_CONSOLE, JavaServer

_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    # Fifty partitions each, the default, spread load over a cluster; here they only slow the start.
    "offsets.topic.num.partitions": "2",
    "transaction.state.log.num.partitions": "2",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "broker.heartbeat.interval.ms": "500",
    # Otherwise a running worker brings a deleted topic back with default settings.
    "auto.create.topics.enable": "false",
    # With no replica, only the disk makes an acknowledged record survive a power cut.
    "log.flush.interval.messages": "1",
    "message.max.bytes": str(16 * 1024 * 1024),
    "num.network.threads": "2",
    "num.io.threads": "4",
    "socket.send.buffer.bytes": "-1",  # let the system size them
    "socket.receive.buffer.bytes": "-1",
    "log.cleaner.dedupe.buffer.size": str(16 * 1024 * 1024),
}

_LOGGING = f"""{LOG4J_CONSOLE}\
rootLogger.level=WARN
logger.life.name=kafka.server.KafkaRaftServer
logger.life.level=INFO
"""


class Kafka(JavaServer):
    """A Kafka node whose one listener for clients speaks `protocol`, and is named after it.

    `properties` override the broker's, and `format_arguments` go to the tool that creates its data.
    """

    def __init__(
        self,
        programs: Programs,
        folder: Path,
        port: int,
        *,
        log: Path | None = None,
        protocol: str = "PLAINTEXT",
        properties: Mapping[str, str] | None = None,
        format_arguments: Sequence[str] = (),
    ) -> None:
        super().__init__("Kafka", programs, folder, port, log)
        self.bootstrap = f"{LOOPBACK}:{port}"
        controller = f"{LOOPBACK}:{free_port()}"
        self.properties = {
            **_ONE_NODE,
            "log.dirs": "data",
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{protocol}://{self.bootstrap},CONTROLLER://{controller}",
            "listener.security.protocol.map": f"{protocol}:{protocol},CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": protocol,
            **(properties or {}),
        }
        self._format_arguments = format_arguments

    def is_ready(self) -> bool:
        return "Kafka Server started" in self.output()

    def _prepare(self) -> list[str]:
        lines = (f"{name}={value}".replace("\n", "\\n") for name, value in self.properties.items())
        account.write_file(self.folder / "server.properties", "\n".join(lines))
        account.write_file(self.folder / "log4j2.properties", _LOGGING)
        common = ("-Dlog4j2.configurationFile=log4j2.properties", "-cp", f"{self.programs.kafka_jars}/*")
        if not (self.folder / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            tool = ("kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", "server.properties")
            self._run_tool(self._java("-XX:TieredStopAtLevel=1", *common, *tool, *self._format_arguments))
        return self._java_server("-Xms256m", "-Xmx512m", *common, "kafka.Kafka", "server.properties")
