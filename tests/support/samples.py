"""Small proposals for tests."""

import secrets

STAMP = {"time": 1, "actor": "urn:li:corpuser:ingestion"}


def dataset(name, platform="hive"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},PROD)"


def unique(prefix="t"):
    """A name that no other test uses."""
    return f"{prefix}{secrets.token_hex(4)}"


def upstreams(*urns):
    return {"upstreams": [{"dataset": urn, "type": "TRANSFORMED"} for urn in urns]}


def copies(*urns):
    """The edge that the dbt connector sends between a node and its table."""
    return {"upstreams": [{"dataset": urn, "type": "COPY"} for urn in urns]}


def schema(*columns):
    fields = [
        {
            "fieldPath": name,
            "nativeDataType": "text",
            "type": {"type": {"com.linkedin.schema.StringType": {}}},
        }
        for name in columns
    ]
    return {
        "schemaName": "sample",
        "platform": "urn:li:dataPlatform:hive",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": fields,
    }
