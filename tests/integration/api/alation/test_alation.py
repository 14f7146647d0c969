"""The real allie-sdk against an API that requires tokens."""

import json

import allie_sdk as allie
import httpx
import pytest
import requests

from streams.model.pipeline.records import Origin, propose
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from tests.support.openlineage import column_urn, dataset_urn, lineage_in, upstream_of
from tests.support.stack import Stack, drain, namespace

BY_EXTERNAL_ID = allie.DataflowParams(keyField="external_id")
SOURCES = {
    "alation_sources": {7: {"platform": "postgres"}},
    "alation_filesystems": {1: {"platform": "s3", "case": "keep"}},
}


@pytest.fixture(scope="module")
def stack(services, tmp_path_factory):
    with (
        namespace(services, api_tokens=True) as backend,
        Stack(backend, tmp_path_factory.mktemp("api")) as stack,
    ):
        stack.env |= {f"STREAMS_{name.upper()}": json.dumps(value) for name, value in SOURCES.items()}
        stack.start("api")
        yield stack


@pytest.fixture(scope="module")
def token(stack):
    return create_token(stack.backend, "alation", "urn:li:corpuser:alation", parse_grants(["read", "write"]))[
        1
    ]


@pytest.fixture
def dataflows(stack, token, monkeypatch):
    monkeypatch.setattr(
        "allie_sdk.methods.job.sleep", lambda seconds: None
    )  # it rests a second after each job
    return allie.Alation(host=stack.url, user_id=1, refresh_token=token).dataflow


def path(*segments):
    """A segment is `otype:key` items, joined by ` + `."""
    items = [[item.split(":", 1) for item in segment.split(" + ")] for segment in segments]
    return [[allie.DataflowPathObject(otype=otype, key=key) for otype, key in segment] for segment in items]


def post(dataflows, objects, *paths):
    objects = [allie.Dataflow(external_id=each) if isinstance(each, str) else each for each in objects]
    [report] = dataflows.create_or_replace_dataflows(
        allie.DataflowPayload(dataflow_objects=objects, paths=list(paths))
    )
    return report


def job(name):
    return f"urn:li:dataJob:(urn:li:dataFlow:(alation,dataflows,PROD),{name})"


def aspects_of(stack, urn):
    return get_entities(stack.backend, [urn])[urn].values()


def upstream(stack, urn):
    drain(stack.backend, "graph")
    return upstream_of(stack.backend, urn)


def test_a_dataflow_is_created_read_updated_replaced_and_deleted(stack, dataflows):
    sent = allie.Dataflow(
        external_id="API/Load", title="Load", description="Größe", content="select 1", group_name="Nightly"
    )
    first = path(
        "table:7.Sales.Orders + file:1./Bucket/rates.csv", "dataflow:api/load", "table:7.mart.revenue"
    )
    report = post(dataflows, [sent], first)
    [created] = report.result[0].mapping
    assert (report.status, created.external_id, created.replaced) == ("successful", "API/Load", False)
    sent.id = created.id
    for read in (dataflows.get_dataflows([sent.id]), dataflows.get_dataflows(["api/LOAD"], BY_EXTERNAL_ID)):
        assert (read.dataflow_objects, read.paths) == ([sent], [first])
    assert sent in dataflows.get_dataflows().dataflow_objects
    revenue, load = dataset_urn("mart.revenue"), job("api/load")
    assert upstream(stack, revenue) == {
        load: 1,
        dataset_urn("sales.orders"): 2,
        dataset_urn("Bucket/rates.csv", "s3"): 2,
    }

    [report] = dataflows.update_dataflows(
        [allie.DataflowPatchItem(id=str(sent.id), title="Reload", group_name="Hourly")]
    )
    sent.title, sent.group_name = "Reload", "Hourly"
    read, aspects = dataflows.get_dataflows([sent.id]), aspects_of(stack, load)
    assert (report.status, read.dataflow_objects, read.paths) == ("successful", [sent], [first])
    assert (aspects["dataJobInfo"]["name"], aspects["dataJobInfo"]["description"]) == ("Reload", "Größe")
    assert aspects["dataTransformLogic"]["transforms"][0]["queryStatement"]["value"] == "select 1"
    assert aspects_of(stack, aspects["container"]["container"])["containerProperties"]["name"] == "Hourly"

    second = path("external:Feed (v2)", "dataflow:api/load", "table:7.mart.revenue")
    [replaced] = post(dataflows, ["api/load"], second).result[0].mapping
    assert (replaced.id, replaced.replaced, dataflows.get_dataflows([sent.id]).paths) == (
        sent.id,
        True,
        [second],
    )
    assert upstream(stack, revenue) == {load: 1, dataset_urn("external.feed %28v2%29", "alation"): 2}
    assert not {"container", "dataTransformLogic"} & aspects_of(stack, load).keys()

    [report] = dataflows.delete_dataflows(["api/load", "api/never"], BY_EXTERNAL_ID)
    assert (report.status, report.result[0].mapping[0].id, report.result[0].failed) == (
        "successful",
        sent.id,
        ["api/never"],
    )
    assert dataflows.get_dataflows([sent.id]) == allie.DataflowPayload()
    assert (aspects_of(stack, load)["status"], upstream(stack, revenue)) == ({"removed": True}, {})
    assert post(dataflows, ["api/load"]).result[0].mapping[0].id == sent.id


def test_columns_flow_through_a_chain_of_dataflows_and_a_delete_takes_the_whole_path(stack, dataflows):
    chain = path(
        'column:9."HR.2017".People.Name', "dataflow:api/one", "dataflow:api/two", "attribute:7.hr.staff.name"
    )
    one, placeholder = post(dataflows, ["api/one"], chain).result[0].mapping
    people, staff = dataset_urn('table.9."hr.2017".people', "alation"), dataset_urn("hr.staff")
    assert placeholder.external_id == "api/two"
    assert upstream(stack, staff) == {job("api/two"): 1, job("api/one"): 2, people: 3}
    assert column_urn(people, "name") in upstream_of(stack.backend, column_urn(staff, "name"))
    assert aspects_of(stack, people)["subTypes"] == {"typeNames": ["Table"]}

    [report] = dataflows.delete_dataflows([one.id])
    assert report.result[0].mapping[0].impacted_dfos == ["api/two"]
    assert lineage_in(aspects_of(stack, job("api/two"))) == {
        "inputs": set(),
        "outputs": set(),
        "columns": set(),
    }


def test_links_with_no_dataflow_between_come_and_go_beside_other_writers_lineage(stack, dataflows):
    view, base, other = (dataset_urn(f"direct.{name}") for name in ("view", "base", "other"))
    write(
        stack.backend,
        [propose(view, "upstreamLineage", {"upstreams": [{"dataset": other, "type": "VIEW"}]})],
        Origin(),
    )
    through = path(
        "external:x",
        "dataflow:api/direct",
        "column:7.direct.base.a + table:7.direct.other",
        "column:7.direct.view.b",
    )
    post(dataflows, ["api/direct"], through)
    assert {urn for urn, degree in upstream(stack, view).items() if degree == 1} == {base, other}
    assert upstream_of(stack.backend, column_urn(view, "b")) == {column_urn(base, "a"): 1}

    dataflows.delete_dataflows(["api/direct"], BY_EXTERNAL_ID)
    assert upstream(stack, view) == {other: 1}
    assert upstream_of(stack.backend, column_urn(view, "b")) == {}
    assert post(dataflows, [], path("table:7.direct.base", "table:7.direct.view")).status == "successful"
    assert upstream(stack, view) == {other: 1, base: 1}


@pytest.mark.parametrize(
    ("external_id", "bad", "reason"),
    [
        ("api/bad", path("dataflow:api/bad", "table:7.a.b"), 'begins with the dataflow "api/bad"'),
        (
            "api/bad",
            path("table:7.a.b", "table:7.a.c + dataflow:api/bad"),
            'ends with the dataflow "api/bad"',
        ),
        ("bad", path("table:7.a.b", "table:7.a.c"), '"bad" must be "api/"'),
        ("api/bad", path("table:7.a.b", "dataflow:worse", "table:7.a.c"), '"worse" must be "api/"'),
        ("API/GOOD", path("table:7.a.b", "table:7.a.c"), "given twice"),
        ("api/bad", path("table:7.a.b"), "at least two segments"),
        ("api/bad", [[], []], "segment is empty"),
        ("api/bad", path("sheet:x", "table:7.a.c"), 'otype "sheet"'),
        ("api/bad", path("column:7.b", "table:7.a.c"), "<table>.<column>"),
    ],
)
def test_a_wrong_submission_gets_a_failed_job_that_says_why_and_changes_nothing(
    dataflows, external_id, bad, reason
):
    before = dataflows.get_dataflows()
    report = post(
        dataflows, ["api/good", external_id], path("external:a", "dataflow:api/good", "external:b"), bad
    )
    assert report.status == "failed"
    assert reason in report.msg
    assert reason in report.result[0]
    assert dataflows.get_dataflows() == before


def test_updating_an_unknown_dataflow_fails_the_job(dataflows):
    [report] = dataflows.update_dataflows([allie.DataflowPatchItem(id=2**63, title="x")])
    assert (report.status, report.result) == ("failed", [f"there is no dataflow with the id {2**63}"])


@pytest.mark.parametrize("credential", ["refresh_token", "access_token", "client_secret"])
def test_each_kind_of_credential_is_one_of_our_tokens(stack, token, credential):
    identity = {"client_id": "any"} if credential == "client_secret" else {"user_id": 1}
    client = allie.Alation(host=stack.url, **identity, **{credential: token})
    assert client.dataflow.get_dataflows(["api/none"], BY_EXTERNAL_ID).dataflow_objects == []
    with pytest.raises(requests.HTTPError, match="401"):
        allie.Alation(host=stack.url, **identity, **{credential: "wrong"})


def test_a_reader_cannot_write_and_an_unknown_job_is_not_found(stack):
    secret = create_token(stack.backend, "reader", "urn:li:corpuser:reader", parse_grants(["read"]))[1]
    with httpx.Client(base_url=stack.url, headers={"Token": secret}, timeout=60) as http:
        assert http.post("/integration/v2/dataflow/", json={}).status_code == 403
        assert http.get("/api/v1/bulk_metadata/job/?id=999999").status_code == 404
