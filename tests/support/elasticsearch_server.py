"""A real Elasticsearch server, which the tests can run in place of the local stack's OpenSearch."""

import zipfile

from streams.local.installer import maven
from streams.local.installer.install import cached
from streams.local.servers import account
from streams.local.servers.search import HEAP, OpenSearch
from streams.local.servers.server import JAVA_OPTIONS

ARTIFACTS = ("org.elasticsearch.distribution.integ-test-zip:elasticsearch:8.19.21:zip",)


class Elasticsearch(OpenSearch):
    def __init__(self, programs, folder, port):
        super().__init__(programs, folder, port)
        self.name = "Elasticsearch"
        self._package = _install(programs)
        self.env |= {
            "ES_JAVA_HOME": str(programs.java_home),
            "ES_PATH_CONF": str(folder / "config"),
            "ES_TMPDIR": str(folder / "tmp"),
        }

    def _prepare(self):
        self._configure("elasticsearch.yml", {"xpack.security.enabled": False})
        options = (*HEAP, *JAVA_OPTIONS, "-Djava.io.tmpdir=${ES_TMPDIR}")
        account.write_file(self.folder / "config" / "jvm.options", "\n".join(options))
        return [str(self._package / "bin" / "elasticsearch")]


def _install(programs):
    """Returns the home folder of the distribution, which is fetched once into the servers' cache."""

    def fetch(folder):
        maven.fetch(programs.prefix, ARTIFACTS, folder)
        archive = next(folder.glob("*.zip"))
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder)
        archive.unlink()
        for script in folder.glob("*/bin/*"):
            script.chmod(0o755)

    return next(cached("Elasticsearch", ARTIFACTS, fetch, lambda step: None).glob("elasticsearch-*"))
