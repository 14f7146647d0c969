"""The demo's bad night: the shop renames a column, the job that filters by it fails, and then a test does."""

from collections.abc import Iterator

from streams.local.demo.aspects import Entity, Record
from streams.local.demo.shop import DAILY_REVENUE, JOBS, ORDERS

_DAY = 86_400_000
_GOOD_NIGHTS = range(3, 0, -1)
_LOAD_ORDERS = JOBS[0]

TEST = "urn:li:assertion:revenue-has-yesterday"
FAILED_RUN = "urn:li:dataProcessInstance:nightly-0-0"


def good_nights(now: int) -> Iterator[Record]:
    definition = {"type": "Freshness", "entity": DAILY_REVENUE.urn}
    info = {"type": "CUSTOM", "customAssertion": definition, "description": "Yesterday has revenue"}
    yield from Entity(TEST, {"assertionInfo": info}).records()
    for night in _GOOD_NIGHTS:
        for job in JOBS:
            yield from _run(job, night, now - night * _DAY, "SUCCESS")
        yield from _result(now - night * _DAY, "SUCCESS")


def rename() -> Iterator[Record]:
    """The shop's orders get a new schema, while the job still reads the old column."""
    schema, lineage = ORDERS.aspects["schemaMetadata"], _LOAD_ORDERS.aspects["dataJobInputOutput"]
    fields = [
        it | {"fieldPath": "order_status"} if it["fieldPath"] == "status" else it for it in schema["fields"]
    ]
    filtering = lineage | {"inputDatasetFields": [ORDERS.column("status")]}
    yield from Entity(_LOAD_ORDERS.urn, {"dataJobInputOutput": filtering}).records()
    yield from Entity(ORDERS.urn, {"schemaMetadata": schema | {"fields": fields}}).records()


def bad_night(now: int) -> Iterator[Record]:
    for job in JOBS:
        yield from _run(job, 0, now, "FAILURE" if job is _LOAD_ORDERS else "SUCCESS")
    yield from _result(now, "FAILURE")


def _run(job: Entity, night: int, time: int, result: str) -> Iterator[Record]:
    name = f"nightly-{night}-{JOBS.index(job)}"
    created = {"time": time - 90_000, "actor": "urn:li:corpuser:datahub"}
    ending = {"status": "COMPLETE", "result": {"type": result, "nativeResultType": "airflow"}}
    aspects: dict[str, Record] = {
        "dataProcessInstanceProperties": {"name": name, "type": "BATCH_SCHEDULED", "created": created},
        "dataProcessInstanceRelationships": {"parentTemplate": job.urn, "upstreamInstances": []},
        "dataProcessInstanceRunEvent": {"timestampMillis": time, **ending},
    }
    return Entity(f"urn:li:dataProcessInstance:{name}", aspects).records()


def _result(time: int, result: str) -> Iterator[Record]:
    event = {"timestampMillis": time, "runId": str(time), "status": "COMPLETE", "result": {"type": result}}
    event |= {"assertionUrn": TEST, "asserteeUrn": DAILY_REVENUE.urn}
    if result == "FAILURE":
        event["result"] = {"type": result, "nativeResults": {"message": "No row has yesterday's date."}}
    return Entity(TEST, {"assertionRunEvent": event}).records()
