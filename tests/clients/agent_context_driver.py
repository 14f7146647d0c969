"""Runs beside `datahub-agent-context`, and calls its tools: a line of JSON in, and one out."""

import json
import sys

from datahub.sdk import DataHubClient
from datahub_agent_context import mcp_tools
from datahub_agent_context.context import DataHubContext
from datahub_agent_context.mcp_tools.owners import OwnershipType

with DataHubContext(DataHubClient.from_env()):
    print(json.dumps(mcp_tools.__all__), flush=True)
    for line in sys.stdin:
        tool, arguments = json.loads(line)
        if "ownership_type" in arguments:
            arguments["ownership_type"] = OwnershipType[arguments["ownership_type"]]
        try:
            reply = {"result": getattr(mcp_tools, tool)(**arguments)}
        except Exception as error:
            reply = {"error": repr(error)}
        print(json.dumps(reply), flush=True)
