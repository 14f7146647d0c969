"""Small valid values of common aspects."""

from tests.support import samples


def tags(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def owners(*names, kind="TECHNICAL_OWNER"):
    return {"owners": [{"owner": f"urn:li:corpuser:{name}", "type": kind} for name in names]}


def column(path, native="INT", **more):
    kind = {"type": {"com.linkedin.schema.NumberType": {}}}
    return {"fieldPath": path, "type": kind, "nativeDataType": native, **more}


def schema(*columns, **more):
    return samples.schema() | {"fields": list(columns), **more}


def typed(kind, name="amount", key=False):
    """A field path with type marks, as the connectors of Avro, Hive and JSON schemas write it."""
    return f"[version=2.0].{'[key=True].' if key else ''}[type=struct].[type={kind}].{name}"
