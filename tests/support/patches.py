"""Writing patches, and applying them with no services."""

import copy
import json

from streams.model.patching import apply_patch
from streams.model.validation.validator import validate
from tests.support.samples import dataset as table

NOW = {"time": 7, "actor": "urn:li:corpuser:patcher"}
SOURCE = "attribution␟source"


def field(name, column):
    return f"urn:li:schemaField:({table(name)},{column})"


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path}


def attributed(element, source):
    return element | {"attribution": NOW | {"source": source}}


def patched(model, aspect, stored, *operations, keys=None, urn=None):
    """The validated result. Also checks that the stored value is left as it was."""
    body = operations if keys is None else {"arrayPrimaryKeys": keys, "patch": operations}
    before, spec = copy.deepcopy(stored), model.aspects[aspect]
    try:
        result = apply_patch(model, spec, urn or table("t"), stored, json.dumps(body).encode(), NOW)
    finally:
        assert stored == before
    return validate(model, spec, result).value
