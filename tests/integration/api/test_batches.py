"""The reply to a batch agrees with its effect: a 4xx means that nothing was applied."""

import httpx
import pytest

from tests.support.clients import encoded, mcp

# isort: split
from datahub.configuration.common import TraceValidationError
from datahub.emitter.rest_emitter import DatahubRestEmitter, EmitMode
from datahub.ingestion.api.common import PipelineContext, RecordEnvelope
from datahub.ingestion.api.sink import NoopWriteCallback
from datahub.ingestion.sink.datahub_rest import DatahubRestSink
from datahub.metadata import schema_classes as models

from streams.model.urns.urn import ROOT_USER
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.pipeline.failures import Selection, find_failure, list_failures
from streams.service.read.entities import existing_urns, get_entities
from tests.support.http import ingest, restli_proposal
from tests.support.samples import dataset, unique
from tests.support.stack import drain

BATCH = "/aspects?action=ingestProposalBatch"


@pytest.fixture
def backend(guarded_api):
    return guarded_api.backend


def bearer(backend, *privileges):
    secret = create_token(backend, unique(), "tester", parse_grants(privileges))[1]
    return {"Authorization": f"Bearer {secret}"}


@pytest.fixture
def http(guarded_api, backend):
    with httpx.Client(base_url=guarded_api.url, headers=bearer(backend, "admin"), timeout=120) as client:
        yield client


@pytest.fixture
def urns():
    return [dataset(f"sales.{unique()}") for _ in range(3)]


def restli(statuses, asynchronous):
    proposals = [restli_proposal(urn, "status", value) for urn, value in statuses.items()]
    return BATCH, {"proposals": proposals, "async": str(asynchronous).lower()}


def openapi(statuses, asynchronous):
    entities = [{"urn": urn, "status": {"value": value}} for urn, value in statuses.items()]
    return f"/openapi/v3/entity/dataset?async={asynchronous}", entities


def generic(statuses, asynchronous):
    return f"/openapi/v3/entity/generic?async={asynchronous}", {"dataset": openapi(statuses, None)[1]}


def snapshots(statuses, asynchronous):
    values = (
        {"urn": urn, "aspects": [{"com.linkedin.common.Status": value}]} for urn, value in statuses.items()
    )
    entities = [{"value": {"com.linkedin.metadata.snapshot.DatasetSnapshot": each}} for each in values]
    return "/entities?action=batchIngest", {"entities": entities}


def post(http, request, **options):
    return http.post(request[0], json=request[1], **options)


def second_is_wrong(urns):
    return dict(zip(urns, ({"removed": False}, {"removed": "maybe"}, {"removed": False}), strict=True))


def applied(backend, urns):
    drain(backend, "writer")
    present = existing_urns(backend, urns)
    return [urn in present for urn in urns]


def failures(backend, urn):
    return list_failures(backend, Selection(urn=urn)).results


def trace(http, reply, asked):
    traces = http.post(f"/openapi/v1/trace/write/{reply.headers['traceparent']}", json=asked).json()
    return [traces[urn][aspect]["primaryStorage"] for urn, aspects in asked.items() for aspect in aspects]


@pytest.mark.parametrize("form", [restli, openapi, generic])
def test_an_asynchronous_batch_is_accepted_and_a_bad_value_fails_alone(backend, http, urns, form):
    """Case 41."""
    reply = post(http, form(second_is_wrong(urns), True))

    assert reply.is_success
    assert applied(backend, urns) == [True, False, True]
    [failure] = failures(backend, urns[1])
    assert "removed: expected" in failure.reason
    assert trace(http, reply, {urn: ["status"] for urn in urns}) == [
        {"writeStatus": "ACTIVE_STATE"},
        {"writeStatus": "ERROR", "writeMessage": failure.reason},
        {"writeStatus": "ACTIVE_STATE"},
    ]


@pytest.mark.parametrize("form", [restli, openapi, generic, snapshots])
def test_a_synchronous_batch_with_a_bad_value_applies_nothing(backend, http, urns, form):
    reply = post(http, form(second_is_wrong(urns), False))

    assert reply.is_client_error
    assert "removed: expected" in reply.json()["message"]
    assert applied(backend, urns) == [False] * 3


def test_an_unknown_aspect_or_a_bad_urn_fails_alone_too(backend, http, urns):
    asked = {urns[0]: ["statsu"], "urn:li:dataset:nul\0": ["status"], urns[1]: ["status"]}
    proposals = (restli_proposal(urn, aspect, {}) for urn, [aspect] in asked.items())
    reply = ingest(http, *proposals, asynchronous=True)

    assert applied(backend, urns[:2]) == [False, True]
    assert [each["writeStatus"] for each in trace(http, reply, asked)] == ["ERROR", "ERROR", "ACTIVE_STATE"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_refused_batch_names_each_of_its_faults_and_leaves_nothing(backend, http, urns, asynchronous):
    """An asynchronous one is refused only if nothing in it is valid."""
    urn = urns[0]
    wrong = [restli_proposal(urn, "statsu", {}), restli_proposal(urn, "status", {"removed": "no"})]
    valid = [] if asynchronous else [restli_proposal(urn, "datasetProperties", {})]
    reply = ingest(http, *wrong, *valid, asynchronous=asynchronous)

    assert reply.status_code == 422
    assert all(part in reply.json()["message"] for part in ("2 of ", '"statsu" is not', "removed: expected"))
    assert (applied(backend, [urn]), failures(backend, urn)) == ([False], [])


def test_a_malformed_proposal_refuses_an_asynchronous_batch_whole(backend, http, urns):
    batch = restli_proposal(urns[0], "status", {}), restli_proposal(urns[1], "status", {}, "INSERT")
    assert ingest(http, *batch, asynchronous=True).status_code == 422
    assert applied(backend, urns[:2]) == [False, False]


def test_a_proposal_over_the_limit_fails_alone_and_is_kept_whole(backend, http, urns):
    large, small = urns[:2]
    value = {"description": "x" * backend.settings.max_aspect_bytes}
    batch = restli_proposal(large, "datasetProperties", value), restli_proposal(small, "status", {})

    reply = ingest(http, *batch, asynchronous=True)

    assert (reply.status_code, applied(backend, [large, small])) == (200, [False, True])
    refused, stored = trace(http, reply, {large: ["datasetProperties"], small: ["status"]})
    assert "the limit is" in refused["writeMessage"]
    assert stored["writeStatus"] == "ACTIVE_STATE"
    [failure] = failures(backend, large)
    assert find_failure(backend, failure.id)["proposal"]["aspect"]["json"] == value


@pytest.mark.parametrize("form", [restli, openapi, generic, snapshots])
def test_a_batch_that_a_token_covers_in_part_applies_nothing(backend, http, urns, form):
    urns[2] = dataset(f"hr.{unique()}")
    headers = bearer(backend, "write=urn:li:dataset:*,sales.*")

    assert post(http, form(second_is_wrong(urns), True), headers=headers).status_code == 403
    assert (applied(backend, urns), failures(backend, urns[1])) == ([False] * 3, [])


def test_with_a_limited_token_a_bad_value_for_an_entity_named_by_its_key_fails_alone(backend, http):
    good, bad = (f"urn:li:tag:{unique()}" for _ in range(2))
    key = restli_proposal(bad, "tagKey", {"name": bad.removeprefix("urn:li:tag:")})["aspect"]
    by_key = restli_proposal(bad, "status", {"removed": "maybe"}, entityUrn=None, entityKeyAspect=key)
    headers = bearer(backend, "write=urn:li:tag:*")

    reply = ingest(http, by_key, restli_proposal(good, "status", {}), asynchronous=True, headers=headers)

    assert (reply.status_code, applied(backend, [good, bad])) == (200, [True, False])


def test_a_refused_delete_of_several_aspects_deletes_none(backend, http):
    reply = http.delete(f"/openapi/v3/entity/corpuser/{encoded(ROOT_USER)}?aspects=corpUserInfo,corpUserKey")

    assert reply.status_code == 403
    assert "corpUserInfo" in get_entities(backend, [ROOT_USER])[ROOT_USER].aspects


def tagged(urns):
    """The second has a tag that is no URN, which the client does not notice."""
    names = ("urn:li:tag:pii", "pii", "urn:li:tag:pii")
    values = (models.GlobalTagsClass([models.TagAssociationClass(name)]) for name in names)
    return list(map(mcp, urns, values))


@pytest.mark.parametrize("endpoint", ["RESTLI", "OPENAPI"])
def test_the_rest_sink_reports_no_failure_for_a_bad_values_neighbours(stack, urns, endpoint):
    config = {"server": stack.url, "endpoint": endpoint, "retry_max_times": 0}
    sink = DatahubRestSink.create(config, PipelineContext(unique()))
    for record in tagged(urns):
        sink.write_record_async(RecordEnvelope(record, {}), NoopWriteCallback())
    sink.close()
    stack.wait()

    assert (sink.report.total_records_written, list(sink.report.failures)) == (3, [])
    assert existing_urns(stack.backend, urns) == {urns[0], urns[2]}
    assert "tags[0].tag" in stack.cli("failed", "list", "--urn", urns[1], "--json").stdout


def test_an_emitter_that_waits_learns_which_proposal_failed(stack, urns):
    emitter = DatahubRestEmitter(stack.url, openapi_ingestion=True, retry_max_times=0)
    emitter.test_connection()

    with pytest.raises(TraceValidationError, match=r"tags\[0\]\.tag"):
        emitter.emit_mcps(tagged(urns), emit_mode=EmitMode.ASYNC_WAIT)

    stack.wait()
    assert existing_urns(stack.backend, urns) == {urns[0], urns[2]}
