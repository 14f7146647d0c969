"""Asking GraphQL questions, and a small catalogue to ask them of."""

import socket
import threading
from contextlib import closing, contextmanager

import uvicorn
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.model.urns.urn import column_urn
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.backend import Backend
from tests.support.aspects import column, owners, schema, tags
from tests.support.lineage import column_entry, job_io
from tests.support.samples import STAMP, dataset, unique, upstreams

RAW, ORDERS, REPORT = (dataset(f"shop.{name}", "postgres") for name in ("raw", "orders", "report"))
EXPORT = dataset("lake.export", "s3")
FLOW = "urn:li:dataFlow:(airflow,nightly,prod)"
JOB = f"urn:li:dataJob:({FLOW},build_report)"
DATABASE, SCHEMA = "urn:li:container:database", "urn:li:container:schema"
PII, REVENUE, SALES = "urn:li:tag:pii", "urn:li:glossaryTerm:revenue", "urn:li:domain:sales"
STEWARD, TEAM = "urn:li:corpuser:steward", "urn:li:corpGroup:platform"
RAW_ID = column_urn(RAW, "id")


def _copied(source, target, *names):
    return [column_entry([(source, "id")], [(target, name)]) for name in names]


# RAW -> ORDERS -> JOB -> REPORT -> EXPORT
SHOP = {
    PII: {"tagProperties": {"name": "Personal data"}},
    REVENUE: {"glossaryTermInfo": {"name": "Revenue", "definition": "Money in", "termSource": "INTERNAL"}},
    SALES: {"domainProperties": {"name": "Sales"}},
    STEWARD: {"corpUserInfo": {"active": True, "displayName": "Data steward"}},
    TEAM: {"corpGroupInfo": {"displayName": "Platform team", "admins": [], "members": [], "groups": []}},
    DATABASE: {"containerProperties": {"name": "shop"}},
    SCHEMA: {"containerProperties": {"name": "public"}, "container": {"container": DATABASE}},
    RAW: {"datasetProperties": {"name": "raw"}, "schemaMetadata": schema(column("id"))},
    ORDERS: {
        "datasetProperties": {
            "name": "orders",
            "description": "Every order",
            "customProperties": {"tier": "1"},
        },
        "schemaMetadata": schema(column("id", globalTags=tags("pii")), column("buyer")),
        "globalTags": tags("pii"),
        "ownership": owners("steward"),
        "glossaryTerms": {"terms": [{"urn": REVENUE}], "auditStamp": STAMP},
        "domains": {"domains": [SALES]},
        "container": {"container": SCHEMA},
        "upstreamLineage": upstreams(RAW) | {"fineGrainedLineages": _copied(RAW, ORDERS, "id", "buyer")},
        "datasetProfile": {"timestampMillis": 5, "rowCount": 3_000_000_000},
    },
    FLOW: {"dataFlowInfo": {"name": "Nightly"}},
    JOB: {
        "dataJobInfo": {"name": "Build report", "type": {"string": "SQL"}},
        "dataJobInputOutput": job_io([ORDERS], [REPORT], fineGrainedLineages=_copied(ORDERS, REPORT, "id")),
    },
    REPORT: {"datasetProperties": {"name": "report"}, "schemaMetadata": schema(column("id"))},
    EXPORT: {"upstreamLineage": upstreams(REPORT)},
}


class GraphQL:
    def __init__(self, http, headers=None):
        self.http, self.headers = http, headers

    def post(self, query, **variables):
        return self.http.post(
            "/api/graphql", json={"query": query, "variables": variables}, headers=self.headers
        )

    def __call__(self, query, **variables):
        """The value of the query's one root field."""
        reply = self.post(query, **variables).json()
        assert "errors" not in reply and "data" in reply, reply
        (value,) = reply["data"].values()
        return value

    def error(self, query, **variables):
        """The first error's code and message."""
        error = self.post(query, **variables).json()["errors"][0]
        return error["extensions"]["code"], error["message"]

    def entity(self, urn, selection):
        return self(f"query ($urn: String!) {{ entity(urn: $urn) {{ {selection} }} }}", urn=urn)

    def with_input(self, field, selection, **given):
        input_type = f"{field[0].upper()}{field[1:]}Input"
        return self(
            f"query ($in: {input_type}!) {{ {field}(input: $in) {{ {selection} }} }}", **{"in": given}
        )


def urns(results):
    return [each["entity"]["urn"] for each in results["searchResults"]]


def only(field, *values, **more):
    return [{"and": [{"field": field, "values": values, **more}]}]


@contextmanager
def api_of(backend, **settings):
    """A client of another API over the same catalogue, with other settings."""
    with (
        closing(Backend(backend.settings.model_copy(update=settings))) as other,
        TestClient(create_app(other), base_url="http://localhost") as http,
    ):
        yield http


@contextmanager
def token_holders(backend, actor="curator"):
    """Gives a function that makes a `GraphQL` whose token has the privileges passed to it."""
    with api_of(backend, api_tokens=True) as http:

        def make(*privileges):
            secret = create_token(backend, unique(), actor, parse_grants(privileges))[1]
            return GraphQL(http, {"Authorization": f"Bearer {secret}"})

        yield make


@contextmanager
def served(backend):
    """The API on a thread of this process; gives its address."""
    server = uvicorn.Server(uvicorn.Config(create_app(backend), log_config=None, lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
