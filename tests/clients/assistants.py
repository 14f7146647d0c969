"""DataHub's two sets of tools for AI assistants, each as a process whose tools a test can call."""

import json
import subprocess
from itertools import count
from pathlib import Path

from tests.clients.programs import installed


class Assistant:
    def __init__(self, command, env, log):
        self.called = set()
        self._log = log
        with log.open("wb") as errors:
            self._process = subprocess.Popen(
                command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
            )

    def close(self):
        self._process.kill()
        self._process.communicate()

    def __call__(self, tool, **arguments):
        self.called.add(tool)
        return self._call(tool, arguments)

    def _send(self, message):
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def _receive(self):
        line = self._process.stdout.readline()
        assert line, self._log.read_text()[-3000:]
        return json.loads(line)


class McpServer(Assistant):
    """`mcp-server-datahub`, over the Model Context Protocol on its standard streams."""

    def __init__(self, env, log):
        switches = ("TOOLS_IS_MUTATION_ENABLED", "TOOLS_IS_USER_ENABLED", "DATA_QUALITY_TOOLS_ENABLED")
        program = installed("mcp-server", "mcp-server-datahub") / "mcp-server-datahub"
        super().__init__([program], env | dict.fromkeys(switches, "true"), log)
        self._ids = count()
        client = {"name": "tests", "version": "1"}
        self._request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        self.tools = {tool["name"] for tool in self._request("tools/list")["tools"]}

    def _call(self, tool, arguments):
        result = self._request("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result["content"]
        return json.loads(result["content"][0]["text"])

    def _request(self, method, **parameters):
        self._send({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": parameters})
        while "id" not in (reply := self._receive()):
            pass
        assert "error" not in reply, reply
        return reply["result"]


class AgentContext(Assistant):
    """`datahub-agent-context`, under the names that the server gives the same tools."""

    _OWN_NAMES = (("add_terms", "add_glossary_terms"), ("remove_terms", "remove_glossary_terms"))

    def __init__(self, env, log):
        python = installed("agent-context", "datahub-agent-context") / "python"
        super().__init__([python, "-P", Path(__file__).parent / "agent_context_driver.py"], env, log)
        usual = {own: name for name, own in self._OWN_NAMES}
        self.tools = {usual.get(name, name) for name in self._receive()}

    def _call(self, tool, arguments):
        self._send([dict(self._OWN_NAMES).get(tool, tool), arguments])
        reply = self._receive()
        assert "error" not in reply, reply
        return reply["result"]
