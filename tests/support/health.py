"""Assertions, their runs and incidents, each as the arguments of `propose`."""

from tests.support.samples import STAMP, unique


def new_assertion():
    return f"urn:li:assertion:{unique()}"


def new_incident():
    return f"urn:li:incident:{unique()}"


def check(urn, table, *columns):
    definition = {"dataset": table, "scope": "DATASET_ROWS", "operator": "NOT_NULL", "fields": list(columns)}
    return urn, "assertionInfo", {"type": "DATASET", "datasetAssertion": definition}


def run(urn, time, result, **fields):
    """Its `asserteeUrn` is on purpose not the assertion's table. A `result` of None leaves that out."""
    value = {"timestampMillis": time, "runId": "r", "assertionUrn": urn, "status": "COMPLETE"}
    value |= {"asserteeUrn": "urn:li:dataset:(urn:li:dataPlatform:hive,elsewhere,PROD)", **fields}
    return urn, "assertionRunEvent", value | ({"result": {"type": result}} if result else {})


def incident(urn, *entities, state="ACTIVE", **fields):
    status = {"state": state, "lastUpdated": STAMP | {"time": 7}}
    info = {"type": "OPERATIONAL", "entities": list(entities), "status": status, "created": STAMP}
    return urn, "incidentInfo", info | fields
