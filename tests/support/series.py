"""Points of any timeseries aspect that hold only their time."""

from streams.model.pipeline.records import propose
from streams.model.queries.timeseries import Selection
from streams.service.read.timeseries import read_points


def point(urn, aspect, at):
    more = {"operationType": "INSERT", "lastUpdatedTimestamp": at} if aspect == "operation" else {}
    return propose(urn, aspect, {"timestampMillis": at, **more})


def times(backend, urn, aspect):
    found = read_points(backend, Selection(aspect=aspect, entity_type=urn.split(":")[2], urns=[urn]))
    return [each.time for each in found.get(urn, ())]
