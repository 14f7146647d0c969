"""One OpenSearch node."""

import json
from pathlib import Path

from streams.local.installer.install import Programs
from streams.local.processes.ports import LOOPBACK, answers
from streams.local.servers import account
from streams.local.servers.server import LOG4J_CONSOLE, JavaServer

HEAP = ("-Xms1g", "-Xmx1g")

_ONE_NODE = {
    "discovery.type": "single-node",
    "node.name": "local",
    "network.host": LOOPBACK,
    "transport.port": 0,
    # The watermarks make indexes read-only on a laptop whose large disk is nine tenths full.
    "cluster.routing.allocation.disk.threshold_enabled": False,
    # This breaker counts garbage, and relies on G1 to collect it first.
    "indices.breaker.total.use_real_memory": False,
}

_LOGGING = f"{LOG4J_CONSOLE}rootLogger.level=INFO\n"


class OpenSearch(JavaServer):
    """An OpenSearch node, run from a home folder that holds only the HTTP module, as we use no other."""

    def __init__(self, programs: Programs, folder: Path, port: int, *, log: Path | None = None) -> None:
        super().__init__("OpenSearch", programs, folder, port, log)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def is_ready(self) -> bool:
        return answers(self.port, "/_cluster/health?wait_for_status=yellow&timeout=1s")

    def _configure(self, file_name: str, extra: dict[str, object]) -> None:
        for name in ("config", "data", "logs", "tmp"):
            account.make_folder(self.folder / name)
        paths = {f"path.{name}": str(self.folder / name) for name in ("data", "logs")}
        settings = {**_ONE_NODE, **paths, "http.port": self.port, **extra}
        lines = (f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in settings.items())
        account.write_file(self.folder / "config" / file_name, "".join(lines))
        account.write_file(self.folder / "config" / "log4j2.properties", _LOGGING)

    def _prepare(self) -> list[str]:
        package = self.programs.prefix / "libexec" / "opensearch"
        self._configure("opensearch.yml", {})
        for name in ("modules", "plugins"):
            account.make_folder(self.folder / name)
        for name in ("bin", "lib", "modules/transport-netty4"):
            (self.folder / name).unlink(missing_ok=True)
            (self.folder / name).symlink_to(package / name)
        # Its Java agent confines plug-ins and scripts, and this node has neither. The agent inspects each
        # class that loads, which doubles the work of a start, so we give only the jar that the node calls.
        [agent_api] = (package / "agent").glob("opensearch-agent-bootstrap-*.jar")
        # Its start script runs three other JVMs to arrive at these options.
        return self._java_server(
            *HEAP,
            "-XX:MaxDirectMemorySize=512m",
            "--add-modules=jdk.incubator.vector",
            "-Dfile.encoding=UTF-8",
            "-Dio.netty.noUnsafe=true",
            "-Dio.netty.noKeySetOptimization=true",
            "-Dio.netty.recycler.maxCapacityPerThread=0",
            "-Dio.netty.allocator.numDirectArenas=0",
            "-Dlog4j.shutdownHookEnabled=false",
            "-Dlog4j2.disable.jmx=true",
            "-Dorg.apache.lucene.store.MMapDirectory.sharedArenaMaxPermits=1",
            f"-Djava.io.tmpdir={self.folder / 'tmp'}",
            f"-Dopensearch.path.home={self.folder}",
            f"-Dopensearch.path.conf={self.folder / 'config'}",
            "-Dopensearch.distribution.type=tar",
            "-cp",
            f"{package}/lib/*:{agent_api}",
            "org.opensearch.bootstrap.OpenSearch",
        )
