"""Requests as a person would write them by hand."""

import json
import re

from streams.api.app import all_routes

_SAMPLES = {"entity_type": "tag", "urn": "urn%3Ali%3Atag%3Asample", "log": "mcp"}


def restli_proposal(urn, aspect, value, change_type="UPSERT", **fields):
    payload = (
        {} if value is None else {"aspect": {"value": json.dumps(value), "contentType": "application/json"}}
    )
    named = {"entityType": urn.split(":")[2], "entityUrn": urn, "aspectName": aspect}
    return {**named, "changeType": change_type, **payload, **fields}


def ingest(http, *proposals, asynchronous=False, **options):
    body = {"proposals": proposals, "async": str(asynchronous).lower()}
    return http.post("/aspects?action=ingestProposalBatch", json=body, **options)


def every_request():
    """A method and a path for each route of the app, with the route."""
    for route in all_routes():
        path = re.sub(r"\{(\w+)[^}]*}", lambda name: _SAMPLES.get(name[1], "1"), route.path)
        for method in sorted(route.methods):
            yield method, path, route
